// What several pages show.

import { thumbnail } from "./api.js";
import { fill, h, icon, svg } from "./dom.js";
import { fileName, folderOf, landmarkName, number, position, sentence } from "./text.js";

export const header = (title, subtitle, ...actions) =>
  h(
    "header.top",
    {},
    h("div.titles", {}, h("h1", {}, title), subtitle && h("p.muted", {}, subtitle)),
    h("div.actions", {}, actions),
  );

export const heading = (title, note) => h("h2", {}, title, h("span.muted", {}, note));

export const filePath = (path) => h("span.path", {}, h("span.muted", {}, folderOf(path)), fileName(path));

export const placeLink = (at, zoom) =>
  h("a", { href: `/places?at=${at.latitude},${at.longitude},${zoom}` }, position(at));

export const button = (symbol, label, onclick, kind = "") =>
  h(`button.button${kind}`, { type: "button", onclick }, symbol && icon(symbol), label);

export const linkButton = (symbol, label, href, kind = "") =>
  h(`a.button${kind}`, { href }, icon(symbol), label);

export const iconButton = (symbol, label, onclick) =>
  h("button.button.round", { type: "button", title: label, "aria-label": label, onclick }, icon(symbol));

export const empty = (symbol, title, advice, ...actions) =>
  h(
    "div.empty",
    {},
    icon(symbol),
    h("h2", {}, title),
    advice && h("p", {}, advice),
    h("div.actions", {}, actions),
  );

export const homeButton = () => linkButton("grid", "Go to the collection", "/");

export function failure(error, retry) {
  const wrong = [400, 404, 422].includes(error.status); // and so will it be the next time
  const way = wrong ? homeButton() : button("again", "Try again", retry);
  const view = empty("warning", "That did not work", sentence(error.message), way);
  view.role = "alert";
  return view;
}

export const notice = (text, ...actions) => h("div.notice", {}, icon("warning"), h("p", {}, text), actions);

export const progress = ({ stage, done, total }) =>
  h(
    "div.progress",
    {},
    h("span", {}, stage),
    h("span.muted", {}, total ? `${number(done)} of ${number(total)}` : done ? number(done) : null),
    h("progress", { max: total || null, value: total ? done : null, "aria-label": stage }),
  );

/** One that cannot be had leaves its place marked. */
export const picture = (src, alt = "", loading = "lazy") =>
  h("img", {
    loading,
    src,
    alt,
    draggable: "false",
    onerror: ({ target }) => target.classList.add("missing"),
  });

export const tile = (id, href, label, ...more) =>
  h("a.tile", { href, "data-tile": id, title: label, "aria-label": label }, picture(thumbnail(id)), more);

/** A link to a landmark, with its iconic photo and its name. */
export const landmarkLink = (kind, mark, note, attributes) =>
  h(
    `a.${kind}`,
    { href: `/landmarks/${mark.id}`, ...attributes },
    h("span.tile", {}, picture(thumbnail(mark.iconic_id))),
    h("strong.name", {}, landmarkName(mark)),
    h("span.muted", {}, note),
  );

export const rectangle = (kind, [x1, y1, x2, y2]) =>
  svg(`rect.${kind}`, { x: x1, y: y1, width: x2 - x1, height: y2 - y1 });

/** Where a query lies in a hit: a box's own outline, or else the points' extent. */
export const found = (hit, boxed) =>
  hit.verified &&
  (boxed ? svg("polygon.found", { points: hit.outline.join(" ") }) : rectangle("found", hit.region));

/** A list that grows by a page, from `load(offset)`, whenever its end comes into view. */
export function growing(context, list, first, total, load) {
  let length = first.length;
  const end = h("div");
  const observer = new IntersectionObserver(
    async (entries) => {
      if (!entries.at(-1).isIntersecting || length >= total) return;
      observer.disconnect();
      const more = await load(length);
      list.append(...more);
      length += more.length;
      if (more.length) observer.observe(end);
    },
    { rootMargin: "600px" },
  );
  list.append(...first);
  observer.observe(end);
  context.signal.addEventListener("abort", () => observer.disconnect());
  return [list, end];
}

/** The links to the neighbours of this address among those that it was opened from, if it was. */
export function neighbours() {
  const sequence = history.state.sequence ?? [];
  const at = sequence.indexOf(location.pathname + location.search);
  return at < 0 ? null : [sequence[at - 1], sequence[at + 1]];
}

/** Arrows that step on without filling the history, and their keys. */
export function stepper(context, targets) {
  return ["Left", "Right"].map((side, n) => {
    const label = n ? "Next" : "Previous";
    const attributes = { href: targets[n], title: label, "aria-label": label, "data-replace": true };
    const link = h(`a.button.round.step.${side.toLowerCase()}`, attributes, icon(side.toLowerCase()));
    context.keys[`Arrow${side}`] = () => link.click();
    return link;
  });
}

let fading;

/** `lasting` text stays until the next. */
export function toast(text, lasting = false) {
  const box = document.getElementById("toast");
  fill(box, text && sentence(text));
  clearTimeout(fading);
  if (!lasting) fading = setTimeout(() => fill(box), 8000);
}
