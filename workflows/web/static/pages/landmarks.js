import { now, startJob } from "../activity.js";
import { address, send } from "../api.js";
import { fill, h } from "../dom.js";
import { jobView, live } from "../notices.js";
import { button, empty, growing, header, heading, landmarkLink, linkButton, notice } from "../parts.js";
import { go, reload } from "../router.js";
import { count, days, facts, number, sentence } from "../text.js";

const SIZES = [2, 3, 5, 10, 50];

export default async function landmarks(context) {
  const { min_size = "3" } = context.query;
  const page = (offset) => context.get("/landmarks", { min_size, offset });
  const [{ total, landmarks: first }, { mined, waiting_names: names }] = await Promise.all([
    page(0),
    context.get("/status"),
  ]);
  const waiting = names.filter((name) => !first.some(({ id }) => id === name.id));
  context.title = "Landmarks";
  const onchange = ({ target }) => go(address("/landmarks", { min_size: target.value }));
  const sizes = [...new Set([...SIZES, +min_size])].map((size) =>
    h("option", { value: size, selected: size === +min_size }, `${size} or more photos`),
  );
  const more = async (offset) => (await page(offset)).landmarks.map(card);
  return h(
    "div",
    {},
    header(
      "Landmarks",
      `${count(total, "thing")} that you have photographed again and again`,
      h("label.field", {}, h("select", { name: "size", "aria-label": "Smallest landmark", onchange }, sizes)),
      mined !== "never" && linkButton("check", "Suggestions", "/merges"),
      mined !== "never" && linkButton("edit", "Corrections", "/corrections"),
      mined === "current" && mine(),
    ),
    jobView(context),
    mined === "outdated" &&
      notice("The photos have changed since these were found. Names will be kept.", mine()),
    waiting.length > 0 && waitingNames(context, waiting),
    total
      ? await growing(context, "cards", h("div.cards"), first.map(card), total, more)
      : live(
          context,
          () => Boolean(now.job?.running || now.first_pass),
          (running) => nothing(mined, min_size, running),
        ),
  );
}

const mine = () => button("again", "Find landmarks again", () => startJob("mine"));

function waitingNames(context, names) {
  return h(
    "section.waiting",
    {},
    heading("Waiting names", number(names.length)),
    h("p.muted", {}, "Each is kept, and returns when its landmark does."),
    h(
      "ul.rows",
      {},
      names.map((name) => waitingRow(context, name)),
    ),
  );
}

/** A name cannot be had back, so removing one takes a second click. */
function waitingRow(context, { id, name, reason }) {
  const row = h("li");
  const draw = (note, ...buttons) => fill(row, h("strong", {}, name), h("span.muted", {}, note), buttons);
  const show = () => draw(sentence(reason), button("close", "Remove", confirm));
  async function remove() {
    await send("PATCH", `/landmarks/${id}`, { name: null });
    if (!context.signal.aborted) await reload();
  }
  function confirm() {
    const keep = button(null, "Keep", show);
    draw("It will not return with its photos.", button(null, "Remove for good", remove, ".primary"), keep);
    keep.focus();
  }
  show();
  return row;
}

function nothing(mined, size, running) {
  if (mined !== "never") {
    return empty(
      "landmark",
      `No landmark has ${size} or more photos`,
      "A landmark is anything that several photos show.",
    );
  }
  if (running)
    return empty("landmark", "Landmarks are on their way", "They are found once the photos are indexed.");
  return empty(
    "landmark",
    "There are no landmarks yet",
    null,
    button(null, "Find them", () => startJob("mine"), ".primary"),
  );
}

function card(mark) {
  const note = facts(count(mark.photos, "photo"), mark.place?.name, days(mark.first_taken, mark.last_taken));
  return landmarkLink("card", mark, note, { "data-tile": mark.iconic_id });
}
