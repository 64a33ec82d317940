// How things stand, as the pages show it: the job, what it could not do, and offline folders.

import { isShown, now, startJob } from "./activity.js";
import { fill, h } from "./dom.js";
import { confirmed } from "./overlays.js";
import { button, notice } from "./parts.js";
import { progress } from "./progress.js";
import { count, number, sentence } from "./text.js";

/** An element that shows `draw(read())`, anew whenever the activity makes `read` give something else. */
export function live(context, read, draw) {
  const view = h("div.live");
  let known;
  function renew() {
    const value = read();
    if (JSON.stringify([value]) === known) return;
    known = JSON.stringify([value]);
    const before = view.getBoundingClientRect();
    fill(view, draw(value));
    // What the user is looking at further down stays where it is.
    if (before.top < 0) scrollBy(0, view.getBoundingClientRect().height - before.height);
  }
  context.on("activity", renew);
  renew();
  return view;
}

export const firstPassView = (context) =>
  live(
    context,
    () => now.first_pass,
    (pass) =>
      pass &&
      notice(
        `The first indexing has not ended. ${count(pass.photos, "photo")} can be searched, ` +
          `and ${number(pass.detailed)} of them have been read in detail. ` +
          "Until all have, there are no landmarks, and a search may miss a small detail.",
      ),
  );

export const jobView = (context) => [
  live(
    context,
    () => isShown(now.job) && now.job,
    (job) => job && h("div.job", {}, progress(job)),
  ),
  firstPassView(context),
  live(
    context,
    () => [now.losses, !now.losses.length && now.job?.error, now.job?.task === "mine", now.warnings],
    ([losses, error, mining, warnings]) => [
      losses.length > 0 && lossNotice(losses),
      error && notice(`${mining ? "Mining" : "Indexing"} stopped. ${sentence(error)}`),
      warnings.map((warning) => notice(sentence(warning))),
    ],
  ),
];

export const offlineView = (context) =>
  live(
    context,
    () => now.offline,
    (folders) =>
      folders.map((folder) =>
        notice(
          `${folder} is offline. Its photos can be browsed and found, but not opened in full or saved.`,
          h("a", { href: "/library" }, "Gone for good?"),
        ),
      ),
  );

function lossNotice(losses) {
  const gone = losses.reduce((sum, loss) => sum + loss.gone, 0);
  const each = losses.map(
    (loss) => `${number(loss.gone)} of the ${count(loss.had, "photo")} in ${loss.folder}`,
  );
  async function remove() {
    const question = `Remove ${count(gone, "photo")} from the collection?`;
    const why = [
      h("p", {}, `${each.join(" and ")} are gone.`),
      h("p", {}, "No file is touched, and names are kept. If the photos come back, they are read again."),
    ];
    if (await confirmed(question, why, "Remove")) await startJob("prune", { gone });
  }
  return notice(
    `${each.join(" and ")} are gone. Nothing there is added or removed until they are back, or you give them up.`,
    button(null, "Remove them…", remove),
  );
}
