import { address, thumbnail } from "../api.js";
import { fill, h, icon } from "../dom.js";
import { WorldMap } from "../map.js";
import { empty, growing, header, iconButton, landmarkLink, picture, tile } from "../parts.js";
import { reload } from "../router.js";
import { count, facts, landmarkName, metres, number, numbersIn } from "../text.js";

const STREET = 18; // the zoom at which a lone photo is shown

export default async function places(context) {
  context.title = "Places";
  const [{ bounds }, { tiles }] = await Promise.all([
    context.get("/places", { limit: 1 }),
    context.get("/settings"),
  ]);
  if (!bounds) {
    context.on("commit", reload);
    const advice = "Photos with GPS appear here, and so do those without it that show the same things.";
    return h("div", {}, header("Places"), empty("pin", "No photo has a position", advice));
  }
  const panel = h("aside", { "data-sequence": true });
  const map = new WorldMap(context, survey);
  let [latest, listed] = [0, null];

  async function survey() {
    if (location.pathname !== "/places") return;
    const [own, window, [latitude, longitude, zoom]] = [++latest, map.window, map.view];
    const at = [latitude.toFixed(6), longitude.toFixed(6), zoom.toFixed(2)];
    history.replaceState(history.state, "", `/places?at=${at}`);
    const seen = await context.get("/places", { ...window, zoom });
    if (own !== latest) return;
    map.marks = [
      ...seen.piles.map((own) => pile(own, closer)),
      ...seen.landmarks.slice(0, zoom > 11 ? 12 : 0).map(flag),
    ];
    const more = async (offset) => (await context.get("/places", { ...window, offset })).photos.map(pin);
    const now = JSON.stringify([seen.total, seen.photos, seen.landmarks]);
    if (now !== listed) fill(panel, list(context, seen, more));
    listed = now;
    context.filled();
  }

  function closer(area, deepest) {
    history.pushState({ inner: true }, "", address("/places", { at: map.view }));
    map.fit(area, deepest);
  }

  context.shown.push(() => {
    const at = numbersIn(context.query.at, 3);
    if (at) map.view = at;
    else map.fit(bounds, STREET);
  });
  context.on("commit", survey);
  const zoom = (steps) => () => map.zoomBy(steps);
  Object.assign(context.keys, { "+": zoom(1), "=": zoom(1), "-": zoom(-1) });
  const controls = [
    iconButton("plus", "Zoom in", zoom(1)),
    iconButton("minus", "Zoom out", zoom(-1)),
    iconButton("fit", "Show all", () => closer(bounds, STREET)),
  ];
  return h(
    "div.places",
    {},
    h("div.chart", {}, map.element, h("div.controls", {}, controls), tileSwitch(map, tiles)),
    panel,
  );
}

/** The choice is remembered for that host alone. */
function tileSwitch(map, template) {
  const { host } = new URL(template);
  const [note, box] = [
    h("small.muted"),
    h("input", { type: "checkbox", checked: localStorage.tiles === host }),
  ];
  const credit = host.endsWith("openstreetmap.org")
    ? h(
        "a",
        { href: "https://www.openstreetmap.org/copyright", rel: "noreferrer" },
        "© OpenStreetMap contributors",
      )
    : `Tiles from ${host}`;
  function apply() {
    localStorage.tiles = box.checked ? host : "";
    map.tiles = box.checked ? template : null;
    fill(note, box.checked ? credit : `It is off, since it tells ${host} which places you look at.`);
  }
  box.addEventListener("change", apply);
  apply();
  return h("div.switch", {}, h("label", {}, box, "Street map"), note);
}

function pile({ latitude, longitude, photos, estimated, cover, bounds }, closer) {
  const label = facts(count(photos, "photo"), estimated && `${number(estimated)} estimated`);
  const attributes = photos > 1 ? { onclick: () => closer(bounds) } : { href: `/photos/${cover}` };
  const element = h(
    `${photos > 1 ? "button" : "a"}.pile${estimated === photos ? ".estimated" : ""}`,
    { title: label, "aria-label": label, ...attributes },
    picture(thumbnail(cover)),
    photos > estimated && photos > 1 && h("span.tally", {}, number(photos - estimated)),
    estimated > 0 && h("span.tally.guess", {}, `≈${number(estimated)}`),
  );
  return { latitude, longitude, element };
}

const flag = (mark) => ({
  ...mark.place,
  element: h(
    "a.flag",
    { href: `/landmarks/${mark.id}` },
    icon("landmark"),
    h("span.name", {}, landmarkName(mark)),
  ),
});

function pin({ id, uncertainty }) {
  if (uncertainty == null) return tile(id, `/photos/${id}`, "Placed by its GPS");
  const label = `Estimated from matching photos, to within about ${metres(uncertainty)}`;
  return tile(id, `/photos/${id}`, label, h("span.badge.warn", {}, `≈ ${metres(uncertainty)}`));
}

function list(context, { total, estimated, photos, landmarks }, more) {
  const row = (mark) => landmarkLink("row", mark, number(mark.photos));
  const guessed = `${number(estimated)} without GPS, marked ≈, ${estimated > 1 ? "are" : "is"} placed by matching photos.`;
  return [
    h("h1", {}, "Places"),
    h(
      "p.muted",
      {},
      total ? `${count(total, "photo")} here. ` : "No photos here. ",
      estimated > 0 && guessed,
    ),
    h("div.marked", {}, landmarks.map(row)),
    growing(context, h("div.tiles"), photos.map(pin), total, more),
  ];
}
