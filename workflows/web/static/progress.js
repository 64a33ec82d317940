// A job's progress and outcome, in words.

import { h } from "./dom.js";
import { count, facts, number } from "./text.js";

const STAGES = {
  Scanning: "Looking through the folders",
  Describing: "Reading photos",
  "Describing in detail": "Reading photos in detail",
  "Training the vocabulary": "Learning what to search by",
  Matching: "Matching photos",
  "Describing for words": "Reading photos for words",
};
const IN_STEPS = ["Training the vocabulary", "Matching"]; // of their own, not in photos

export function progress({ stage, done, total, seconds_left: left }) {
  const share = () =>
    IN_STEPS.includes(stage) ? `${Math.floor((100 * done) / total)}%` : `${number(done)} of ${number(total)}`;
  const title = STAGES[stage] ?? stage;
  return h(
    "div.progress",
    {},
    h("span", {}, title),
    h(
      "span.muted",
      {},
      facts(total ? share() : done && number(done), left && `${time(left)} left in this step`),
    ),
    h("progress", { max: total || null, value: total ? done : null, "aria-label": title }),
  );
}

function time(seconds) {
  if (seconds < 55) return `about ${5 * Math.ceil(seconds / 5)} s`;
  const minutes = Math.round(seconds / 60);
  return minutes < 90 ? `about ${minutes} min` : `about ${number(+(minutes / 60).toFixed(1))} h`;
}

export function outcome({ task, outcome: { added, removed, skipped, landmarks } }) {
  const found = landmarks != null && `Found ${count(landmarks, "landmark")}.`;
  if (task === "mine") return found || "There are no photos to find landmarks in.";
  if (task === "words") return "Words now find what your photos show.";
  const changes = `Added ${count(added, "photo")}, removed ${number(removed)}, skipped ${count(skipped, "file")}.`;
  return [added + removed + skipped ? changes : "Nothing has changed in the folders.", found]
    .filter(Boolean)
    .join(" ");
}
