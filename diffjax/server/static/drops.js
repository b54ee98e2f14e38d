// The two places for images on the service's page, and what dropping, pasting and choosing do.

import { byId, element, fill, icon, notice } from "./dom.js";

export const SIDES = ["before", "after"];
const NAMES = [/before|expected|baseline|\bold\b/i, /after|actual|current|\bnew\b/i];

export class Drops {
  files = {};
  #turn = 0;

  /** `convert` gives the address of a picture for a file that the browser cannot show. */
  constructor(onChange, convert) {
    Object.assign(this, { onChange, convert });
    for (const side of SIDES) {
      const [input, zone] = [byId(side), byId(side).parentNode];
      input.onchange = () => {
        this.#give(input.files, side);
        input.value = ""; // so that the same file can be chosen again
      };
      zone.ondragover = () => zone.classList.add("over");
      zone.ondragleave = zone.ondrop = () => zone.classList.remove("over");
    }
    document.ondragover = (event) => event.preventDefault();
    document.ondrop = (event) => {
      event.preventDefault();
      this.#give(event.dataTransfer.files, event.target.closest?.(".drop")?.querySelector("input").id);
    };
    document.onpaste = (event) => event.target.id !== "token" && this.#give(event.clipboardData.files);
    byId("swap").onclick = () => this.#set({ before: this.files.after, after: this.files.before });
    byId("clear").onclick = () => this.#set({});
    this.#show();
  }

  /** In the order in which they were given, however long each takes to read. */
  #give(list, side) {
    const files = [...list];
    this.#turn = Promise.resolve(this.#turn).then(() => this.#take(files, side));
  }

  async #take(given, side) {
    if (given.length < 1 || given.length > 2) return this.#say(`Give one or two image files; that ${given.length ? `were ${given.length}` : "held none"}.`);
    const files = await Promise.all(given.map(inMemory)).catch(() => null);
    if (!files) return this.#say("That cannot be read. Give an image file, and not a folder.");
    if (files.length === 2) {
      const says = (order) => order.every(({ name }, index) => NAMES[index].test(name) && !NAMES[1 - index].test(name));
      const named = [files, files.toReversed()].find(says);
      const [before, after] = named ?? files;
      return this.#set({ before, after }, !named && "The names do not say which image came first. If it is the other way round, swap them.");
    }
    // Unless it is put in a place, a file after a whole pair begins the next pair.
    const kept = side || !(this.files.before && this.files.after) ? this.files : {};
    this.#set({ ...kept, [side ?? (kept.before ? "after" : "before")]: files[0] });
  }

  #set(files, remark) {
    this.files = files;
    const missing = SIDES.filter((side) => !files[side]);
    this.#say(missing.length === 1 ? `Now give the ${missing[0]} image.` : remark, "plain");
    this.#show();
    this.onChange();
  }

  #say(text, kind = "caution") {
    fill(byId("given"), text && notice(text, kind));
  }

  #show() {
    for (const side of SIDES) {
      const [zone, file] = [byId(side).parentNode, this.files[side]];
      zone.classList.toggle("filled", Boolean(file));
      zone.lastElementChild.textContent = file?.name ?? "Drop, paste or choose an image";
      fill(zone.querySelector(".preview"), file ? (file.preview ??= this.#preview(file)) : icon("image"));
    }
    byId("swap").disabled = byId("clear").disabled = !(this.files.before || this.files.after);
  }

  #preview(file) {
    const image = element("img", { src: URL.createObjectURL(file), alt: "" });
    const own = image.src;
    image
      .decode()
      .catch(async () => (image.src = await this.convert(file)))
      .catch(() => (image.hidden = true))
      .finally(() => URL.revokeObjectURL(own));
    return image;
  }
}

/** A browser refuses to send a file that has changed on disk since it was chosen. */
async function inMemory(file) {
  return new File([await file.arrayBuffer()], file.name, { type: file.type });
}
