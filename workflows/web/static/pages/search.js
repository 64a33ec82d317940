import { isIndexing, now } from "../activity.js";
import { address, pause, preview, resource } from "../api.js";
import { boxTool } from "../box.js";
import { fill, h, icon } from "../dom.js";
import { filterOf, foldedFilters, isFiltered } from "../filters.js";
import { hitSections, wordSections } from "../hits.js";
import { firstPassView, live } from "../notices.js";
import { button, empty, failure, header, linkButton, notice, tile } from "../parts.js";
import { progress } from "../progress.js";
import { go, reload } from "../router.js";
import { selectButton } from "../selection.js";
import { count, fileName, numbersIn } from "../text.js";
import { pick } from "../upload.js";
import { wordsView } from "../words.js";

const [FIRST_HITS, MOST_HITS] = [60, 960];

export const askedIn = ({ photo, upload, box }) => ({ photo, upload, box });

/** The picture that a search starts from, and the box in it. */
export async function queryOf(context, { photo, upload, box }) {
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
  const all = (name) => [...new Set(new URLSearchParams(location.search).getAll(name))];
  const { upload, box, text } = context.query;
  const question = { photo: all("photo"), upload, box, unlike: all("unlike"), text };
  const filter = filterOf(context.query);
  const asked = { ...question, ...filter };
  const wanted = asked.photo.length + Boolean(upload);
  if (!wanted && !text) return invitation(context);
  const results = h("div.results", { "data-sequence": true, "aria-busy": "true" }, h("div.spinner"));
  const searching = answer(context, asked, wanted > 0).then((view) => {
    fill(results, view);
    results.ariaBusy = "false";
  });
  const isReturn = context.again || history.state.scroll != null; // to a place among the hits
  const [[subtitle, first]] = await Promise.all([
    wanted ? example(context, asked) : [`“${text}”`],
    isReturn ? searching : Promise.race([searching, pause(300)]),
  ]);
  if (!wanted) context.title = `Search: ${text}`;
  const query = [
    first,
    further(asked, "photo", "And like these"),
    further(asked, "unlike", "Not like these"),
  ];
  const beside = query.some(Boolean) && h("div.query", {}, first && wordsBeside(asked), query);
  return h(
    "div",
    {},
    header(
      "Search",
      wanted > 1 ? `With ${count(wanted, "photo")}` : subtitle,
      selectButton(),
      button("upload", wanted ? "Another photo" : "With a photo", pick),
    ),
    foldedFilters(context, filter, (own) => address("/search", { ...question, ...own })),
    live(
      context,
      () => isIndexing() && !now.first_pass?.detailed,
      (on) => on && notice("Indexing goes on, so some photos cannot be found yet. The hits will follow."),
    ),
    firstPassView(context),
    h(beside ? "div.search" : "div.search.wide", {}, beside, results),
  );
}

/** The header's second line, and what stands beside the hits. */
async function example(context, asked) {
  const query = await queryOf(context, { ...asked, photo: !asked.upload && asked.photo[0] });
  const tool = boxTool(query, query.box, (box) => go(address("/search", { ...asked, box: box.join() })));
  context.keys.b = tool.begin;
  context.title = `Search: ${query.name}`;
  const advice = asked.box
    ? "Drag the box or its corners, or draw another."
    : "Drag a box to look for one part.";
  return [
    asked.upload ? query.name : h("a", { href: `/photos/${query.id}` }, query.name),
    [
      tool.element,
      h("p.muted", {}, advice),
      h(
        "div.actions",
        {},
        button("edit", asked.box ? "Change the box" : "Set a box", tool.begin),
        asked.box && linkButton("fit", "Whole photo", address("/search", { ...asked, box: null })),
      ),
    ],
  ];
}

/** The examples on one side but the first, each a link that takes it out. */
function further(asked, side, title) {
  const ids = asked[side].slice(side === "photo" && !asked.upload ? 1 : 0);
  const without = (id) => address("/search", { ...asked, [side]: asked[side].filter((own) => own !== id) });
  const tiles = ids.map((id) =>
    tile(id, without(id), "Take this example out", h("span.badge", {}, icon("close"))),
  );
  return ids.length > 0 && [h("h2", {}, title), h(`div.tiles.${side}`, {}, tiles)];
}

function wordsBeside(asked) {
  const label = "Add words, such as “at night”";
  const input = h("input", {
    type: "search",
    name: "text",
    value: asked.text,
    maxlength: 1000,
    placeholder: label,
    "aria-label": label,
  });
  function onsubmit(event) {
    event.preventDefault();
    go(address("/search", { ...asked, text: input.value.trim() }));
  }
  return h("form.lasting", { onsubmit }, input);
}

async function answer(context, asked, hasExample) {
  const k = context.query.k ?? FIRST_HITS;
  let found;
  try {
    found = await context.get("/search", { ...asked, k });
  } catch (error) {
    return failure(error, reload);
  }
  const { hits, text_model: model } = found;
  const offer = asked.text && (await wordsView(context, model));
  const draw = (job) => (job ? waiting(job.task !== "words" && job) : nothing(asked, hasExample));
  if (!hits.length) return [offer, live(context, () => isIndexing() && now.job, draw)];
  const state = () => ({ scroll: scrollY, doubtful: history.state.doubtful });
  const more = () => go(address("/search", { ...asked, k: 2 * k }), { replace: true, state: state() });
  const rest = hits.length >= k && k < MOST_HITS && h("p", {}, button("plus", "Show more", more));
  return [offer, (hasExample ? hitSections : wordSections)(hits, asked, rest)];
}

const waiting = (job) =>
  empty(
    "search",
    "No hits so far",
    "They appear here as soon as the photos are indexed.",
    job && progress(job),
  );

function nothing(asked, hasExample) {
  const advice = hasExample ? "Try another photo, or a box with more detail in it." : "Try other words.";
  const wider = isFiltered(filterOf(asked)) ? " Or clear the filters." : "";
  return empty("search", hasExample ? "Nothing matches" : "Nothing fits these words", advice + wider);
}

async function invitation(context) {
  const { landmarks } = await context.get("/landmarks", { limit: 12 });
  const ids = landmarks.length
    ? landmarks.map((mark) => mark.iconic_id)
    : (await context.get("/photos", { limit: 12 })).photos.map(({ id }) => id);
  const advice =
    "Drop or paste a photo anywhere in this window. It is not added to your collection. Or type words into the search box.";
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
