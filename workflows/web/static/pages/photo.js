import { address, preview, resource, thumbnail } from "../api.js";
import { h } from "../dom.js";
import { iconButton, linkButton, neighbours, notice, picture, placeLink, stepper } from "../parts.js";
import { go, leave } from "../router.js";
import * as text from "../text.js";
import { filterOf } from "./collection.js";

export default async function photo(context) {
  const filter = filterOf(context.query);
  const path = `/photos/${context.id}`;
  const shown = await context.get(path);
  const [name, search] = [text.fileName(shown.path), `/search?photo=${shown.id}`];
  const byDate = ({ previous, next }) => [previous, next].map((id) => id && address(`/photos/${id}`, filter));
  const beside = neighbours() ?? byDate(await context.get(`${path}/neighbours`, filter));
  const close = () => leave(address("/", filter));
  Object.assign(context.keys, { Escape: close, s: () => go(search) });
  context.title = name;
  const fact = (term, ...values) =>
    values[0] && [h("dt", {}, term), values.map((value) => h("dd", {}, value))];
  const landmark = { id: shown.landmark, name: shown.landmark_name };
  return h(
    "div.viewer",
    {},
    h(
      "div.stage",
      {},
      picture(thumbnail(shown.id), "", "eager"), // until the larger one has come
      picture(preview(shown.id), name, "eager"),
      stepper(context, beside),
      iconButton("close", "Close", close),
    ),
    h(
      "aside",
      {},
      h("h1", {}, name),
      h(
        "div.actions",
        {},
        linkButton("search", "Search with it", search, ".primary"),
        !shown.offline && linkButton("download", "Save", resource(`/photos/${shown.id}/file`)),
      ),
      shown.offline && notice("The file is offline, so only a small picture can be shown, if any."),
      h(
        "dl",
        {},
        fact("Taken", shown.taken && text.moment(shown.taken)),
        fact("Camera", shown.camera),
        fact("Size", text.facts(`${shown.width} × ${shown.height}`, shown.bytes && text.bytes(shown.bytes))),
        fact(
          "Landmark",
          landmark.id && h("a", { href: `/landmarks/${landmark.id}` }, text.landmarkName(landmark)),
        ),
        fact("Place", shown.latitude != null && placeLink(shown, 18)),
        fact(shown.paths.length > 1 ? "Files" : "File", ...shown.paths),
      ),
    ),
  );
}
