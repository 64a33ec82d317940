// The keyboard: a page's own keys first, then those of the whole app, then arrows among the tiles.

import { ARROWS } from "./dom.js";
import { pageKeys } from "./router.js";

export function listen(appKeys) {
  addEventListener("keydown", (event) => {
    const typing = event.target.closest("input:not([type=checkbox]), select, dialog");
    if (typing || event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
    const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
    const act = pageKeys[key] ?? appKeys[key];
    if (act) act();
    if (act || (key in ARROWS && moveFocus(...ARROWS[key]))) event.preventDefault();
  });
}

/** Whether it moved. Sideways follows the order of reading; up and down take the nearest of the next row. */
function moveFocus(across, down) {
  const tiles = [...document.querySelectorAll("main [data-tile]")].filter(
    (tile) => tile.getClientRects().length,
  );
  const at = tiles.indexOf(document.activeElement);
  const box = (tile) => tile.getBoundingClientRect();
  let next;
  if (at < 0) next = tiles.find((tile) => box(tile).top >= 0 && box(tile).top < innerHeight);
  else if (across) next = tiles[at + across];
  else {
    const from = box(tiles[at]);
    const cost = (tile) => 4 * Math.abs(box(tile).top - from.top) + Math.abs(box(tile).left - from.left);
    const beyond = tiles.filter((tile) => (box(tile).top - from.top) * down > from.height / 2);
    next = beyond.reduce((best, tile) => (cost(tile) < cost(best) ? tile : best), beyond[0]);
  }
  next?.focus({ preventScroll: true });
  next?.scrollIntoView({ block: "nearest" });
  return Boolean(next);
}
