// Follows the server's background job. The window hears "job" at each look, and "commit" after a change.

import { ask, send } from "./api.js";
import { fill, h } from "./dom.js";
import { notice, progress, toast } from "./parts.js";
import { reload } from "./router.js";
import { sentence } from "./text.js";

export let job = null;
let version, timer;
let missed = 0; // looks in a row that got no answer

export async function watch() {
  const now = document.hidden && version ? null : await ask("/activity").catch(lost);
  if (now) {
    if (missed > 1) {
      toast(null);
      reload();
    }
    missed = 0;
    const ended = job?.running && !now.job?.running;
    const changed = version && version !== now.version;
    ({ job, version } = now);
    dispatchEvent(new Event("job"));
    if (changed || ended) dispatchEvent(new Event("commit"));
  }
  clearTimeout(timer);
  timer = setTimeout(watch, job?.running ? 1000 : 3000);
}

function lost(error) {
  if (++missed > 1) toast(error.message, true);
}

export async function startJob(task) {
  job = await send("POST", "/jobs", { task });
  await watch();
}

/** The job's progress while it runs, and its error if it fails. */
export function jobView(context) {
  const view = h("div.job");
  const draw = () =>
    fill(
      view,
      job?.running && progress(job),
      job?.error && notice(`${job.task === "index" ? "Indexing" : "Mining"} stopped. ${sentence(job.error)}`),
    );
  context.on("job", draw);
  draw();
  return view;
}

/** After a commit, show the page anew if what `read` gives is no longer `known`. */
export function reloadOnChange(context, known, read) {
  context.on("commit", async () => {
    const now = await read();
    if (JSON.stringify(now) === JSON.stringify(known)) return;
    known = now;
    reload();
  });
}
