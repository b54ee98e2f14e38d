// Two images with one zoom and pan: side by side, under a divider, or in turn.

import { element, fill, icon } from "./dom.js";

const MODES = { side: "Side by side", swipe: "Swipe", blink: "Blink" };
const MARGIN = 8;
const TAG = 24; // the height of "Before" and "After", above the images
const LARGEST_PIXEL = 32;
const clamp = (value, low, high) => Math.min(high, Math.max(low, value));

function setPixels(node, lengths) {
  for (const name in lengths) node.style.setProperty(name, `${Math.round(lengths[name])}px`);
}

/** The server's pictures, ready to show without a flicker. */
export async function decoded(pictures) {
  const sides = ["before", "after"].map(async (side) => {
    const image = Object.assign(new Image(), { src: pictures[side].url, alt: `The ${side} image` });
    await image.decode();
    return { image, size: pictures[side].size };
  });
  return Promise.all(sides);
}

export class Viewer {
  #view = { zoom: 1, x: 0.5, y: 0.5 }; // x and y: the centre, in shares of the image
  #size = null;
  #regions = [];
  #visited = -1;
  #pointers = new Map();

  constructor(stage, tools) {
    Object.assign(this, { stage, tools });
    this.panes = ["before", "after"].map((side) =>
      element(`div.pane.${side}`, element("div.sheet"), element("span.tag")),
    );
    this.divider = element(
      "div.divider",
      { role: "slider", tabindex: 0, "aria-label": "Divider between before and after" },
      icon("swap"),
    );
    this.message = element("div.message", { role: "status" });
    fill(stage, this.panes, this.divider, this.message);
    this.#addTools(tools);
    this.#listen();
    this.setMode("side");
    this.moveDivider(0, 50);
    new ResizeObserver(() => this.#draw()).observe(stage);
  }

  show(sides) {
    this.#size = sides[1].size;
    this.#view = { zoom: 1, x: 0.5, y: 0.5 };
    const isStretched = String(sides[0].size) !== String(this.#size);
    sides.forEach(({ image, size }, index) => {
      fill(this.panes[index].firstChild, image);
      const name = ["Before", "After"][index];
      this.panes[index].lastChild.textContent = isStretched ? `${name}, ${size.join(" × ")}` : name;
    });
    this.message.hidden = true;
    this.tools.classList.remove("idle");
    this.stage.classList.remove("blank");
    this.setRegions([]);
    this.#draw();
  }

  /** In place of the images. `sign` is an icon's name, or "spinner". */
  say(sign, title, detail, ...more) {
    this.#size = null;
    this.setRegions([]);
    this.stage.classList.add("blank");
    this.message.hidden = false;
    this.tools.classList.toggle("idle", sign !== "spinner" || Boolean(detail));
    const mark = sign === "spinner" ? element("span.spinner") : icon(sign);
    fill(this.message, mark, title && element("h2", title), detail && element("p", detail), more);
  }

  setRegions(regions) {
    this.#regions = this.#size ? regions : [];
    this.#visited = -1;
    this.buttons.region.disabled = !this.#regions.length;
    for (const { firstChild: sheet } of this.panes) {
      fill(sheet, sheet.querySelector("img"), this.#regions.map((region) => this.#box(region)));
    }
  }

  setMode(mode) {
    this.stage.dataset.mode = mode;
    for (const name in MODES) this.buttons[name].setAttribute("aria-pressed", name === mode);
    this.#draw();
  }

  nextMode() {
    const modes = Object.keys(MODES);
    this.setMode(modes[(modes.indexOf(this.stage.dataset.mode) + 1) % modes.length]);
  }

  toggleBoxes() {
    this.buttons.boxes.setAttribute("aria-pressed", !this.stage.classList.toggle("unboxed"));
  }

  moveDivider(by, from = this.split) {
    this.split = clamp(from + by, 0, 100);
    this.stage.style.setProperty("--split", `${this.split}%`);
    this.divider.setAttribute("aria-valuenow", Math.round(this.split));
  }

  /** Zooms in on each region in turn, and then out again. */
  nextRegion() {
    if (!this.#regions.length) return;
    this.#visited = this.#visited + 1 < this.#regions.length ? this.#visited + 1 : -1;
    if (this.#visited < 0) return this.fit();
    const [x, y, width, height] = this.#regions[this.#visited].box;
    const [allWidth, allHeight] = this.#size;
    const zoom = Math.min(allWidth / width, allHeight / height) / 2;
    this.#view = { zoom, x: (x + width / 2) / allWidth, y: (y + height / 2) / allHeight };
    this.#draw();
  }

  fit() {
    this.#view.zoom = 1;
    this.#draw();
  }

  /** The point under the pointer, if one is given, stays where it is. */
  zoomBy(factor, pointer) {
    if (!this.#size) return;
    const [earlier, view] = [this.#view.zoom, this.#view];
    view.zoom = clamp(earlier * factor, 1, this.#mostZoom());
    if (pointer) {
      const [first, second] = this.panes.map((pane) => pane.getBoundingClientRect());
      const pane = pointer.x >= second.left && pointer.y >= second.top ? second : first;
      const pull = 1 - view.zoom / earlier;
      const offset = [pointer.x - pane.left - pane.width / 2, pointer.y - pane.top - pane.height / 2];
      return this.panBy(offset[0] * pull, offset[1] * pull);
    }
    this.#draw();
  }

  panBy(right, down) {
    if (!this.#size) return;
    const scale = this.#fitted() * this.#view.zoom;
    this.#view.x -= right / (this.#size[0] * scale);
    this.#view.y -= down / (this.#size[1] * scale);
    this.#draw();
  }

  #box({ box }) {
    const node = element("div.region");
    ["left", "top", "width", "height"].forEach((name, index) => {
      node.style[name] = `${(100 * box[index]) / this.#size[index % 2]}%`;
    });
    return node;
  }

  #fitted(width = this.panes[0].clientWidth, height = this.panes[0].clientHeight) {
    return Math.min((width - 2 * MARGIN) / this.#size[0], (height - 2 * MARGIN - TAG) / this.#size[1]);
  }

  #mostZoom() {
    return Math.max(4, LARGEST_PIXEL / this.#fitted());
  }

  #draw() {
    if (!this.#size) return;
    const { clientWidth: across, clientHeight: down, classList } = this.stage;
    classList.toggle("stacked", this.#fitted(across, down / 2) > this.#fitted(across / 2, down));
    const view = this.#view;
    view.zoom = clamp(view.zoom, 1, this.#mostZoom());
    const scale = this.#fitted() * view.zoom;
    const [width, height] = this.#size.map((side) => side * scale);
    const { clientWidth, clientHeight } = this.panes[0];
    const within = (centre, seen) => (seen >= 1 ? 0.5 : clamp(centre, seen / 2, 1 - seen / 2));
    view.x = within(view.x, clientWidth / width);
    view.y = within(view.y, clientHeight / height);
    const top = clientHeight / 2 - view.y * height + clamp(clientHeight - height, 0, TAG) / 2;
    const isBeside = this.stage.dataset.mode === "side" && !classList.contains("stacked");
    this.panes.forEach((pane, index) => {
      // Images that leave room move together, so that the eye has less far to go.
      const inwards = isBeside ? Math.max(0, (clientWidth - width) / 2 - MARGIN) * (1 - 2 * index) : 0;
      const left = clientWidth / 2 - view.x * width + inwards;
      setPixels(pane.firstChild, { left, top, width, height });
      setPixels(pane.lastChild, { top: Math.max(4, top - TAG), "--indent": Math.max(MARGIN, left) });
    });
    classList.toggle("zoomed", view.zoom > 1);
    classList.toggle("magnified", view.zoom > 1 && scale >= 4);
    this.buttons.fit.textContent = `${Math.round(100 * scale)}%`;
  }

  #addTools(tools) {
    const button = (kind, title, onclick, ...content) =>
      element(`button${kind}`, { type: "button", title, "aria-label": title, onclick }, ...content);
    const modes = Object.entries(MODES).map(([mode, name]) => [mode, button("", name, () => this.setMode(mode), name)]);
    this.buttons = {
      ...Object.fromEntries(modes),
      boxes: button(".plain", "Boxes", () => this.toggleBoxes(), icon("box"), element("span.wide-only", "Boxes")),
      region: button(".plain.square", "Zoom to the next box", () => this.nextRegion(), icon("target")),
      fit: button(".plain.scale", "Fit the images", () => this.fit(), "Fit"),
    };
    this.buttons.boxes.setAttribute("aria-pressed", true);
    fill(
      tools,
      element("div.modes", { role: "group", "aria-label": "View" }, modes.map(([, node]) => node)),
      this.buttons.boxes,
      this.buttons.region,
      button(".plain.square.wide-only", "Zoom out", () => this.zoomBy(1 / 1.5), icon("minus")),
      this.buttons.fit,
      button(".plain.square.wide-only", "Zoom in", () => this.zoomBy(1.5), icon("plus")),
    );
  }

  #listen() {
    const { stage, divider } = this;
    const at = (event) => ({ x: event.clientX, y: event.clientY });
    stage.addEventListener("wheel", (event) => {
      if (!this.#size) return;
      event.preventDefault();
      this.zoomBy(Math.exp(-event.deltaY * (event.deltaMode || event.ctrlKey ? 0.02 : 0.002)), at(event));
    });
    stage.ondblclick = (event) => (this.#view.zoom > 1 ? this.fit() : this.zoomBy(3, at(event)));
    stage.onpointerdown = (event) => {
      if (!this.#size || event.button) return;
      event.preventDefault(); // The caption keeps the focus.
      (divider.contains(event.target) ? divider : stage).setPointerCapture(event.pointerId);
      this.#pointers.set(event.pointerId, at(event));
    };
    stage.onpointerup = stage.onpointercancel = (event) => this.#pointers.delete(event.pointerId);
    stage.onpointermove = (event) => {
      const [last, now] = [this.#pointers.get(event.pointerId), at(event)];
      if (!last) return;
      this.#pointers.set(event.pointerId, now);
      const other = [...this.#pointers.values()].find((point) => point !== now);
      const gap = (point) => Math.hypot(point.x - other.x, point.y - other.y) || 1;
      if (event.target === divider) this.moveDivider((100 * (now.x - last.x)) / stage.clientWidth);
      else if (other) this.zoomBy(gap(now) / gap(last), other);
      else this.panBy(now.x - last.x, now.y - last.y);
    };
    divider.onkeydown = (event) => {
      const step = { ArrowLeft: -5, ArrowRight: 5 }[event.key];
      if (!step) return;
      event.stopPropagation();
      this.moveDivider(step);
    };
  }
}
