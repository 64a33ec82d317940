// A photo that is dropped, pasted or picked, on any page, starts a search.

import { address, ask } from "./api.js";
import { toast } from "./parts.js";
import { go } from "./router.js";
import { bytes } from "./text.js";

const [input, curtain] = ["pick", "drop"].map((id) => document.getElementById(id));

export const pick = () => input.click();

async function search(files) {
  const [file] = files;
  if (!file) return;
  toast(`searching with ${file.name}…`, true);
  await file
    .slice(0, 1)
    .arrayBuffer()
    .catch(() => {
      throw new Error(`cannot read ${file.name}; give one photo, not a folder`);
    });
  const { max_upload } = await ask("/settings");
  if (file.size > max_upload) {
    throw new Error(`the file ${file.name} has ${bytes(file.size)}, above the limit of ${bytes(max_upload)}`);
  }
  const { id } = await ask("/uploads", { name: file.name }, { method: "POST", body: file });
  toast(files.length > 1 ? "a search takes one photo; this is the first" : null);
  await go(address("/search", { upload: id }));
}

export function acceptPhotos() {
  input.addEventListener("change", () => {
    search([...input.files]);
    input.value = "";
  });
  addEventListener("paste", ({ clipboardData }) => search([...clipboardData.files]));
  addEventListener("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    curtain.hidden = false;
  });
  curtain.addEventListener("dragleave", () => (curtain.hidden = true));
  addEventListener("drop", (event) => {
    event.preventDefault();
    curtain.hidden = true;
    search([...event.dataTransfer.files]);
  });
}
