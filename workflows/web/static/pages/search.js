import { address, pause, preview, resource, thumbnail } from "../api.js";
import { boxTool } from "../box.js";
import { clamp, fill, h, icon, svg } from "../dom.js";
import { button, empty, failure, found, header, heading, linkButton, picture, tile } from "../parts.js";
import { go, reload } from "../router.js";
import { count, facts, fileName, number, numbersIn, percent } from "../text.js";
import { pick } from "../upload.js";

const [FIRST_HITS, MOST_HITS] = [60, 960];

export const askedIn = ({ photo, upload, box }) => ({ photo, upload, box });

/** The picture that a search starts from, and the box in it. */
export async function queryOf(context) {
  const { photo, upload, box } = context.query;
  const path = photo ? `/photos/${encodeURIComponent(photo)}` : `/uploads/${encodeURIComponent(upload)}`;
  const own = await context.get(path);
  const edges = numbersIn(box, 4);
  return {
    ...own,
    name: own.name ?? fileName(own.path),
    src: photo ? preview(own.id) : resource(`${path}/preview`),
    box: edges && edges[0] < edges[2] && edges[1] < edges[3] ? edges : null,
  };
}

export default async function search(context) {
  context.title = "Search";
  const asked = askedIn(context.query);
  if (!asked.photo && !asked.upload) return invitation(context);
  const results = h("div.results", { "data-sequence": true, "aria-busy": "true" }, h("div.spinner"));
  let restoreScroll;
  const searching = answer(context, asked).then((view) => {
    fill(results, view);
    results.ariaBusy = "false";
    restoreScroll?.();
  });
  const [query] = await Promise.all([queryOf(context), Promise.race([searching, pause(300)])]);
  const tool = boxTool(query, query.box, (box) => go(address("/search", { ...asked, box })));
  context.shown.push((restore) => (restoreScroll = restore));
  context.keys.b = tool.begin;
  context.title = `Search: ${query.name}`;
  return h(
    "div",
    {},
    header(
      "Search",
      asked.photo ? h("a", { href: `/photos/${query.id}` }, query.name) : query.name,
      button("upload", "Another photo", pick),
    ),
    h(
      "div.search",
      {},
      h(
        "div.query",
        {},
        tool.element,
        h(
          "p.muted",
          {},
          asked.box ? "Drag the box or its corners, or draw another." : "Drag a box to look for one part.",
        ),
        asked.box && linkButton("fit", "Whole photo", address("/search", { ...asked, box: null })),
      ),
      results,
    ),
  );
}

async function answer(context, asked) {
  const k = context.query.k ?? FIRST_HITS;
  let hits;
  try {
    ({ hits } = await context.get("/search", { ...asked, k }));
  } catch (error) {
    return failure(error, reload);
  }
  if (!hits.length)
    return empty("search", "Nothing matches", "Try another photo, or a box with more detail in it.");
  const [verified, similar] = [true, false].map((kind) => hits.filter((hit) => hit.verified === kind));
  const more = () =>
    go(address("/search", { ...asked, k: 2 * k }), { replace: true, state: { scroll: scrollY } });
  const section = (kind, title, own, note) =>
    h(
      `section.${kind}`,
      {},
      heading(title, number(own.length)),
      h("p.muted", {}, note),
      h(
        "div.hits",
        {},
        own.map((hit) => card(hit, asked)),
      ),
    );
  const sure = verified.length
    ? "These show the same thing. Open one to see why."
    : "No photo is verified to show this.";
  return [
    section("verified", "Verified", verified, sure),
    similar.length > 0 &&
      section("similar", "Only similar", similar, "They look alike, but that is not enough to be sure."),
    hits.length >= k && k < MOST_HITS && h("p", {}, button("plus", "Show more", more)),
  ];
}

function card(hit, asked) {
  const name = fileName(hit.path);
  const frame = { viewBox: `0 0 ${hit.width} ${hit.height}` };
  return h(
    "div.hit",
    { style: { "--aspect": clamp(hit.width / hit.height, 0.6, 2.4) } },
    h(
      "a.tile",
      { href: address("/match", { ...asked, hit: hit.id }), "data-tile": hit.id, title: name },
      picture(thumbnail(hit.id), name),
      svg("svg", { ...frame, preserveAspectRatio: "xMidYMid slice" }, found(hit, asked.box)),
      hit.verified &&
        h("span.badge", { title: count(hit.inliers, "point") }, icon("check"), percent(hit.confidence)),
    ),
    h("a.name", { href: `/photos/${hit.id}`, title: hit.path, tabindex: -1 }, name),
    h(
      "span.muted",
      {},
      facts(
        `score ${hit.score.toFixed(2)}`,
        hit.paths.length > 1 && count(hit.paths.length, "copy", "copies"),
        hit.offline && "offline",
      ),
    ),
  );
}

async function invitation(context) {
  const { landmarks } = await context.get("/landmarks", { limit: 12 });
  const ids = landmarks.length
    ? landmarks.map((mark) => mark.iconic_id)
    : (await context.get("/photos", { limit: 12 })).photos.map(({ id }) => id);
  const advice = "Drop or paste a photo anywhere in this window. It is not added to your collection.";
  return h(
    "div",
    {},
    header("Search", "Find every photo of a building, a painting, a place or a thing."),
    h(
      "div.dropzone",
      {},
      empty("upload", "Start with a photo", advice, button(null, "Choose a photo", pick, ".primary")),
    ),
    ids.length > 0 && [
      h("h2", {}, "Or with one of your own"),
      h(
        "div.tiles",
        {},
        ids.map((id) => tile(id, `/search?photo=${id}`, "Search with this photo")),
      ),
    ],
  );
}
