// Two images with one zoom and pan: side by side, under a divider, or in turn.

import { element, fill, icon } from "./dom.js";
import { boxesOf, listOf, marksOn, placed, regionsOf } from "./marks.js";

const MODES = { side: "Side by side", swipe: "Swipe", blink: "Blink" };
const MARGIN = 8;
const TAG = 24; // the height of "Before" and "After", above the images
const LARGEST_PIXEL = 32;
const TALL = 2.5; // From this height for its width, a page opens at its width, and not whole.
const clamp = (value, low, high) => Math.min(high, Math.max(low, value));

function setPixels(node, lengths) {
  for (const name in lengths) node.style.setProperty(name, `${lengths[name].toFixed(2)}px`);
}

const times = (a, b) => a.map((row) => b[0].map((_, j) => row.reduce((sum, value, k) => sum + value * b[k][j], 0)));
const scaling = (scale, x = 0, y = 0) => [[scale, 0, x], [0, scale, y], [0, 0, 1]];

/** The server's pictures, ready to show without a flicker. */
export async function decoded({ before, after, ...rest }) {
  const sides = Object.entries({ before, after }).map(async ([side, { url, ...place }]) => {
    const image = Object.assign(new Image(), { src: url, alt: `The ${side} image` });
    await image.decode();
    return { image, ...place };
  });
  return { sides: await Promise.all(sides), ...rest };
}

export class Viewer {
  #view = { zoom: 1, x: 0.5, y: 0.5 }; // x and y: the centre, in shares of `#size`
  #shift = [0, 0]; // of the before image, so that a change is in the middle of both
  #size = null; // around both images, in the after image's pixels
  #pictures = null;
  #regions = [];
  #visited = -1;
  #isUntouched = true;
  #pointers = new Map();

  constructor(stage, tools, list) {
    Object.assign(this, { stage, tools, list });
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

  /** `near` fetches the pictures around a region, for images that were shrunk. */
  show(pictures, near) {
    const { sides, zoom } = (this.#pictures = { ...pictures, near });
    this.#size = [2, 3].map((axis) => Math.max(zoom * sides[0].frame[axis], sides[1].frame[axis]));
    const differ = String(sides[0].size) !== String(sides[1].size);
    sides.forEach(({ image, size }, index) => {
      fill(this.panes[index].firstChild, image);
      const name = ["Before", "After"][index];
      this.panes[index].lastChild.textContent = differ ? `${name}, ${size.join(" × ")}` : name;
    });
    this.message.hidden = true;
    this.tools.classList.remove("idle");
    this.stage.classList.remove("blank");
    this.fit();
    this.#isUntouched = true;
    this.setAnswer(null);
  }

  /** In place of the images. `sign` is an icon's name, or "spinner". */
  say(sign, title, detail, ...more) {
    this.#size = null;
    this.setAnswer(null);
    this.stage.classList.add("blank");
    this.message.hidden = false;
    this.tools.classList.toggle("idle", sign !== "spinner" || Boolean(detail));
    const mark = sign === "spinner" ? element("span.spinner") : icon(sign);
    fill(this.message, mark, title && element("h2", title), detail && element("p", detail), more);
  }

  setAnswer(answer) {
    if (!this.#size) answer = null;
    [this.#regions, this.#visited] = [regionsOf(answer), -1];
    this.buttons.region.disabled = !this.#regions.length;
    fill(this.list, listOf(answer, (index) => this.#visit(index)));
    if (!this.#size) return;
    this.#pictures.sides.forEach(({ image, frame }, side) => fill(this.panes[side].firstChild, image, marksOn(side, frame, answer)));
    if (this.#isUntouched && this.#size[1] > TALL * this.#size[0]) {
      const scale = Math.min(1, (this.panes[0].clientWidth - 2 * MARGIN) / this.#size[0]);
      this.#look(this.#regions[0] ?? { box: [0, 0, 1, 1] }, scale);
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
    if (this.#visited + 1 < this.#regions.length) this.#visit(this.#visited + 1);
    else this.fit();
  }

  fit() {
    [this.#view.zoom, this.#shift, this.#visited, this.#isUntouched] = [1, [0, 0], -1, false];
    this.#draw();
  }

  /** The point under the pointer, if one is given, stays where it is. */
  zoomBy(factor, pointer) {
    if (!this.#size) return;
    const second = this.panes[1].getBoundingClientRect();
    const { firstChild: sheet } = this.panes[Number(!pointer || (pointer.x >= second.left && pointer.y >= second.top))];
    const earlier = sheet.getBoundingClientRect();
    this.#view.zoom *= factor;
    this.panBy(0, 0);
    if (!pointer) return;
    const now = sheet.getBoundingClientRect();
    const drift = (axis, side) => pointer[axis] - now[axis] - ((pointer[axis] - earlier[axis]) * now[side]) / earlier[side];
    this.panBy(drift("x", "width"), drift("y", "height"));
  }

  panBy(right, down) {
    if (!this.#size) return;
    const scale = this.#fitted() * this.#view.zoom;
    this.#view.x -= right / (this.#size[0] * scale);
    this.#view.y -= down / (this.#size[1] * scale);
    this.#isUntouched = false;
    this.#draw();
  }

  async #visit(index) {
    const [region, pictures, pane] = [this.#regions[index], this.#pictures, this.panes[0]];
    const room = Math.min(pane.clientWidth / region.box[2], pane.clientHeight / region.box[3]);
    [this.#visited, this.#isUntouched] = [index, false];
    this.#look(region, Math.min(0.8 * room, Math.max(3, 3 * this.#fitted())));
    if (pictures.sides.every(({ image, frame }) => image.naturalWidth >= frame[2])) return;
    const query = boxesOf(region).flat().map((value) => `near=${Math.round(value)}`).join("&");
    const close = await pictures.near(query).then(decoded).catch(() => null);
    if (pictures !== this.#pictures) return;
    close?.sides.forEach(({ image, frame }, side) => pictures.sides[side].image.after(placed(image, frame, pictures.sides[side].frame)));
  }

  #look(region, scale) {
    const { sides, zoom } = this.#pictures;
    const [was, is] = boxesOf(region).map((box, side) => [0, 1].map((axis) => box[axis] + box[axis + 2] / 2 - sides[side].frame[axis]));
    const { clientWidth, clientHeight } = this.panes[0];
    const inside = (centre, seen) => (seen >= 1 ? 0.5 : clamp(centre, seen / 2, 1 - seen / 2));
    const [x, y] = [clientWidth - 2 * MARGIN, clientHeight - 2 * TAG].map((room, axis) => inside(is[axis] / this.#size[axis], room / scale / this.#size[axis]));
    this.#view = { zoom: scale / this.#fitted(), x, y };
    this.#shift = is.map((centre, axis) => centre - zoom * was[axis]);
    this.#draw();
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
    // Zoomed in, an image may nearly leave, or no point at its edge could stay under the pointer.
    const within = (centre, seen) => (view.zoom > 1 ? clamp(centre, -0.48 * seen, 1 + 0.48 * seen) : 0.5);
    view.x = within(view.x, clientWidth / width);
    view.y = within(view.y, clientHeight / height);
    const isApart = this.stage.dataset.mode === "side";
    const { sides, zoom, laid } = this.#pictures;
    this.panes.forEach((pane, index) => {
      // Images that leave room move together, so that the eye has less far to go.
      const isBeside = isApart && !classList.contains("stacked");
      const inwards = isBeside ? Math.max(0, (clientWidth - width) / 2 - MARGIN) * (1 - 2 * index) : 0;
      const [right, down] = this.#shift.map((pixels) => (isApart && !index && view.zoom > 1 ? scale * pixels : 0));
      const left = clientWidth / 2 - view.x * width + inwards + right;
      const top = clientHeight / 2 - view.y * height + TAG / 2 + down;
      const [x, y, wide, high] = sides[index].frame;
      const own = scale * (index ? 1 : zoom);
      setPixels(pane.firstChild, { left, top, width: own * wide, height: own * high });
      setPixels(pane.lastChild, { top: Math.max(4, top - TAG), "--indent": Math.max(MARGIN, left) });
      if (index) return;
      // One over the other, the before image lies where matching found it.
      const onto = scaling(scale, ...sides[1].frame.slice(0, 2).map((start) => -scale * start));
      const [a, b, c] = [onto, laid, scaling(1 / own, x, y)].reduce(times);
      const columns = [0, 1, null, 2].flatMap((j) => (j === null ? [0, 0, 1, 0] : [a[j], b[j], 0, c[j]]));
      pane.firstChild.style.transform = isApart ? "" : `matrix3d(${columns})`;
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
      boxes: button(".plain", "Marks", () => this.toggleBoxes(), icon("box"), element("span.wide-only", "Marks")),
      region: button(".plain.square", "Zoom to the next change", () => this.nextRegion(), icon("target")),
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
