import { isIndexing } from "../activity.js";
import { address, pause, send } from "../api.js";
import { fill, h } from "../dom.js";
import { filterOf, foldedFilters, isFiltered } from "../filters.js";
import { movedView } from "../moving.js";
import { live } from "../notices.js";
import {
  button,
  empty,
  failure,
  filePath,
  growing,
  header,
  heading,
  linkButton,
  notice,
  tile,
  toast,
} from "../parts.js";
import { progress } from "../progress.js";
import { reload } from "../router.js";
import { bytes, count, facts, fileName, sentence } from "../text.js";

export const KINDS = {
  best: "Best",
  exact: "Exact copy",
  recompressed: "Saved again",
  resized: "Smaller",
  cropped: "Cropped",
  original: "Original",
  raw: "RAW",
  developed: "Developed",
  edited: "Edited",
  enlarged: "Enlarged",
  larger: "Larger",
  framed: "Framed",
  turned: "Turned",
  other: "Other",
};

export default async function duplicates(context) {
  context.title = "Duplicates";
  const filter = filterOf(context.query);
  const page = (offset) => context.get("/duplicates", { ...filter, offset, limit: 50 });
  let found = await page(0);
  const moved = await movedView(context);
  if (!found.ready && !context.again && !history.state.scroll)
    return waiting(context, found, header("Duplicates"), narrowing(context), moved.view);
  if (!found.ready) found = await renewed(context).then(() => page(0));
  const again = () => send("POST", address("/duplicates", filter)).then(reload);
  const listed = ({ groups }, offset) => groups.map((own, n) => group(own, reviewOf(filter, offset + n)));
  const more = async (offset) => listed(await page(offset), offset);
  const saving = found.spare_bytes
    ? `The spare files take ${bytes(found.spare_bytes)}.`
    : "No file is spare.";
  const spare = `${count(found.total, "group")}. ${saving}`;
  if (found.error) return failure(new Error(found.error), again);
  return h(
    "div",
    { "data-sequence": true },
    header(
      "Duplicates",
      found.total > 0 && `${spare} Photolode deletes nothing.`,
      button("again", "Look again", again),
      found.total > 0 && linkButton("copies", "Review and clear", reviewOf(filter, 0), ".primary"),
    ),
    narrowing(context),
    moved.view,
    live(context, isIndexing, (on) => on && notice("Indexing goes on, so some photos have not been compared.")),
    found.warnings.map((warning) => notice(sentence(warning))),
    found.total
      ? await growing(context, "groups", h("div.groups"), listed(found, 0), found.total, more)
      : found.warnings.length
        ? empty(
            "copies",
            "No duplicates among the files that can be read now",
            "Nothing is known of the others.",
          )
        : empty(
            "copies",
            "There are no duplicates",
            `No shot was found twice ${isFiltered(filter) ? "in this part" : "here"}.`,
          ),
  );
}

/** The address at which the group in this place is reviewed. */
export const reviewOf = (filter, place) => address("/review", { ...filter, group: place ? place + 1 : null });

const narrowing = (context) =>
  foldedFilters(context, filterOf(context.query), (own) => address("/duplicates", own));

async function whenReady(context, tell) {
  for (
    let state;
    !(state = await context.ask("/duplicates", { ...filterOf(context.query), limit: 1 })).ready;
    await pause(400)
  )
    tell(state);
}

/** The old groups keep their place on the screen meanwhile, but their advice no longer holds. */
async function renewed(context) {
  const old = document.querySelector("main .groups");
  if (old) old.inert = true;
  await whenReady(context, ({ stage }) =>
    toast(`comparing your photos again: ${stage.toLowerCase()}…`, true),
  ).finally(() => toast(null));
}

/** Until the search ends, below the parts `above`. */
export function waiting(context, state, ...above) {
  const bar = h("div.job");
  const draw = (now) => fill(bar, progress({ ...now, total: now.steps }));
  draw(state);
  context.shown.push(() => whenReady(context, draw).then(reload));
  const advice = "It goes on if you leave this page.";
  return h("div", {}, above, bar, empty("copies", "Comparing your photos", advice));
}

const group = ({ copies: [best, ...spare], versions, spare_bytes }, review) =>
  h(
    "section",
    {},
    heading(
      count(1 + spare.length + versions.length, "file"),
      spare.length ? `${bytes(spare_bytes)} to spare` : "none is spare",
    ),
    h("div.copies", {}, [
      kept(best),
      ...spare.map((file) => copy(file, "Spare", ".warn")),
      ...versions.map(kept),
    ]),
    h("a.compare", { href: review, "aria-label": `Compare the files of ${fileName(best.path)}` }, "Compare"),
  );

const kept = (file) => copy(file, "Keep", ".good");

const copy = ({ id, path, kind, width, height, bytes: size, reason }, advice, style) =>
  h(
    "div.copy",
    {},
    tile(id, `/photos/${id}`, fileName(path), h(`span.badge${style}`, {}, advice)),
    h("strong", {}, facts(KINDS[kind], `${width} × ${height}`, bytes(size))),
    filePath(path),
    h("span.reason", {}, reason),
  );
