import { job, jobView, reloadOnChange } from "../activity.js";
import { address } from "../api.js";
import { fill, h, icon } from "../dom.js";
import { Grid, photosFrom } from "../grid.js";
import { button, empty, header, linkButton, notice } from "../parts.js";
import { go, reload } from "../router.js";
import { count, landmarkName, number } from "../text.js";
import { pick } from "../upload.js";

export const filterOf = ({ folder, since, until, landmark }) => ({ folder, since, until, landmark });

export default async function collection(context) {
  const filter = filterOf(context.query);
  const filtered = Object.values(filter).some(Boolean);
  const read = () => context.get("/months", filter);
  const [listed, firstPhotos] = await Promise.all([read(), photosFrom(context, filter, 0)]);
  const total = listed.months.reduce((sum, { photos }) => sum + photos, 0);
  const grid = total > 0 && new Grid(context, filter, listed.months, firstPhotos);
  if (grid) reloadOnChange(context, listed, read);
  else context.on("commit", reload);
  context.title = "Collection";
  return h(
    "div.collection",
    {},
    header("Collection", count(total, "photo"), button("search", "Search with a photo", pick, ".primary")),
    (grid || filtered) && filters(context, filter, filtered),
    jobView(context),
    troubles(context),
    grid ? [grid.element, grid.rail] : nothing(filtered),
  );
}

function nothing(filtered) {
  if (filtered)
    return empty("search", "No photo fits these filters", null, linkButton("close", "Clear them", "/"));
  if (job?.running)
    return empty("grid", "Reading your photos", "The first of them will appear here shortly.");
  const advice = [
    job?.task === "index" && "None was found in the folders that were read. ",
    "To add some, start the server with their folder, as in ",
    h("code", {}, "photolode serve ~/Pictures"),
  ];
  return empty(
    "grid",
    "There are no photos yet",
    advice,
    linkButton("folder", "See what was read", "/library"),
  );
}

let lastStatus; // drawn at once, so that the grid does not jump when one comes back to it

function troubles(context) {
  const view = h("div");
  const draw = ({ offline, skipped_count: skipped } = { offline: [] }) =>
    fill(
      view,
      offline.map((folder) => notice(`${folder} is offline. Its photos can still be found, but not opened.`)),
      skipped > 0 && h("a.aside", { href: "/library" }, `${count(skipped, "file")} skipped`),
    );
  const renew = async () => draw((lastStatus = await context.get("/status")));
  draw(lastStatus);
  context.shown.push(renew);
  context.on("commit", renew);
  return view;
}

function filters(context, filter, filtered) {
  const set = (name, value) => go(address("/", { ...filter, [name]: value }));
  const day = (name, label) => {
    const input = h("input", { type: "date", name, value: filter[name], max: "9999-12-31" });
    // While a date is typed, each digit makes a change.
    let typing = false;
    const apply = () =>
      input.value !== (filter[name] ?? "") && !context.signal.aborted && set(name, input.value);
    input.addEventListener("keydown", ({ key }) => (key === "Enter" ? apply() : (typing = true)));
    input.addEventListener("pointerdown", () => (typing = false));
    input.addEventListener("change", () => typing || apply());
    input.addEventListener("blur", apply);
    return h("label.field", {}, h("span.muted", {}, label), input);
  };
  const choice = (name, label) =>
    h(
      "select",
      { name, "aria-label": label, onchange: ({ target }) => set(name, target.value) },
      option("", label),
    );
  const [folder, landmark] = [choice("folder", "All folders"), choice("landmark", "All landmarks")];
  context.shown.push(() =>
    Promise.all([listFolders(context, folder, filter), listLandmarks(context, landmark, filter)]),
  );
  return h(
    "div.filters",
    {},
    h("label.field", {}, icon("folder"), folder),
    h("label.field", {}, icon("landmark"), landmark),
    day("since", "From"),
    day("until", "To"),
    filtered && linkButton("close", "Clear", "/", ".quiet"),
  );
}

const option = (value, label) => h("option", { value }, label);

/** The tree, unfolded down to the chosen folder and one step beyond; a lone root is always unfolded. */
async function listFolders(context, select, { folder: chosen = "" }) {
  async function add(parent, depth) {
    const { folders } = await context.get("/folders", { parent });
    for (const { path, name, photos } of folders) {
      select.append(option(path, `${"\u2003".repeat(depth)}${name} (${number(photos)})`));
      const onTheWay = chosen.startsWith(path) && /^($|[/\\])/.test(chosen.slice(path.length));
      if (onTheWay || (!parent && folders.length === 1)) await add(path, depth + 1);
    }
  }
  await add(null, 0);
  select.value = chosen;
}

async function listLandmarks(context, select, { landmark: chosen = "" }) {
  const { landmarks } = await context.get("/landmarks");
  if (chosen && !landmarks.some(({ id }) => id === +chosen))
    landmarks.push(await context.get(`/landmarks/${chosen}`));
  landmarks.sort((a, b) => !a.name - !b.name);
  select.append(
    ...landmarks.map((mark) => option(mark.id, `${landmarkName(mark)} (${number(mark.photos)})`)),
  );
  select.value = chosen;
}
