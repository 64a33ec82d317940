import { job, jobView, startJob, reloadOnChange } from "../activity.js";
import { fill, h, icon } from "../dom.js";
import { button, filePath, growing, header, heading, notice } from "../parts.js";
import { reload } from "../router.js";
import { count, facts, number, sentence } from "../text.js";

export default async function library(context) {
  const read = () => context.get("/status");
  const rows = async (offset) => (await context.get("/skipped", { offset })).files.map(skippedRow);
  const [status, first] = await Promise.all([read(), rows(0)]);
  const warnings = h("div");
  const drawWarnings = () =>
    fill(
      warnings,
      job?.warnings.map((warning) => notice(sentence(warning))),
    );
  context.on("commit", drawWarnings);
  drawWarnings();
  reloadOnChange(context, status, read);
  context.title = "Library";
  const folders = [...new Set([...status.folders, ...status.offline])];
  return h(
    "div.narrow",
    {},
    header(
      "Library",
      facts(
        `${count(status.photos, "photo")} in ${count(status.files, "file")}`,
        status.model && `model: ${status.model}`,
      ),
      button("again", "Look for new photos", () => startJob("index")),
    ),
    jobView(context),
    warnings,
    h("h2", {}, "Folders"),
    h(
      "ul.rows",
      {},
      folders.map((folder) => folderRow(folder, status.offline.includes(folder))),
    ),
    h(
      "p.muted",
      {},
      "To add one, run ",
      h("code", {}, "photolode serve FOLDER"),
      ". Your photos are only ever read.",
    ),
    heading("Skipped files", number(status.skipped_count)),
    status.skipped_count
      ? growing(context, h("ul.rows"), first, status.skipped_count, rows)
      : h("p.muted", {}, "None."),
    h(
      "p.muted",
      {},
      "The index is kept in ",
      h("code", {}, status.collection),
      ". ",
      h("a", { href: "/openapi.json" }, "API"),
    ),
  );
}

const folderRow = (folder, offline) =>
  h("li", {}, icon("folder"), h("span.path", {}, folder), offline && h("span.badge.warn", {}, "Offline"));

const skippedRow = ({ path, reason }) => h("li", {}, filePath(path), h("span", {}, sentence(reason)));
