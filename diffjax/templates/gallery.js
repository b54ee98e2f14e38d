// Adds the attention that gallery.py packed. Text only ever enters as text nodes.
"use strict";

const { palette, attention } = JSON.parse(document.getElementById("gallery-data").textContent);
const SIDES = ["Before", "After"];
const SMOOTH_WIDTH = 160; // heat is enlarged to this before it is coloured
const ARROWS = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };

function make(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

const bytes = (base64) => Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
const clamp = (value, count) => Math.min(Math.max(value, 0), count - 1);
const figure = (label, content) => make("figure", {}, make("figcaption", {}, label), content);
const frame = (...layers) => make("div", { className: "frame" }, ...layers);

// Colours a canvas by one heat byte a cell: smoothly, or as separate cells.
function paint(canvas, heat, [rows, columns], smooth = true) {
  const zoom = smooth ? Math.ceil(SMOOTH_WIDTH / Math.max(rows, columns)) : 1;
  const image = new ImageData(columns * zoom, rows * zoom);
  const between = (pixel, count) => {
    const at = clamp((pixel + 0.5) / zoom - 0.5, count);
    const share = at % 1;
    return [Math.floor(at), Math.ceil(at), share * share * (3 - 2 * share)];
  };
  const across = Array.from({ length: image.width }, (_, x) => between(x, columns));
  for (let y = 0, offset = 0; y < image.height; y++) {
    const [top, bottom, down] = between(y, rows);
    for (const [left, right, share] of across) {
      const upper = heat[top * columns + left] * (1 - share) + heat[top * columns + right] * share;
      const lower =
        heat[bottom * columns + left] * (1 - share) + heat[bottom * columns + right] * share;
      const color = 4 * Math.round(upper * (1 - down) + lower * down);
      for (let channel = 0; channel < 4; channel++) image.data[offset++] = palette[color + channel];
    }
  }
  Object.assign(canvas, { width: image.width, height: image.height });
  canvas.style.imageRendering = smooth ? "auto" : "pixelated";
  canvas.getContext("2d").putImageData(image, 0, 0);
}

// The two overlays of one example, and what they are showing.
class Overlays {
  constructor(example) {
    this.attention = example.attention;
    this.grid = example.attention.grid;
    this.cells = this.grid[0] * this.grid[1];
    this.canvases = SIDES.map(() => make("canvas", { className: "heat" }));
    this.marker = make("div", { className: "marker" });
    this.status = make("p", { className: "status note", ariaLive: "polite" });
    this.frames = example.images.map((src, side) =>
      frame(make("img", { src, alt: "" }), this.canvases[side]),
    );
    this.chosen = null;
    if (this.attention.matching) this.frames.forEach((node, side) => this.listen(node, side));
  }

  choose(button, description) {
    if (this.chosen) this.chosen.ariaPressed = "false";
    if (button) button.ariaPressed = "true";
    this.chosen = button;
    this.marker.remove();
    this.status.textContent = description;
  }

  // A button that shows a packed map: one for each image, or one that both share.
  button(className, packed, description, ...content) {
    const button = make("button", { className, type: "button", ariaPressed: "false" }, ...content);
    const hint = this.attention.matching ? " Choose a cell of an overlay to see its matches." : "";
    button.onclick = () => {
      const heat = bytes(packed);
      const maps = [heat.subarray(0, this.cells), heat.subarray(-this.cells)];
      this.canvases.forEach((canvas, side) => paint(canvas, maps[side], this.grid));
      this.choose(button, description + hint);
    };
    return button;
  }

  listen(node, side) {
    const [rows, columns] = this.grid;
    let [row, column] = [rows >> 1, columns >> 1];
    const go = (toRow, toColumn) => {
      [row, column] = [clamp(toRow, rows), clamp(toColumn, columns)];
      this.showMatches(side, row, column);
    };
    node.tabIndex = 0;
    node.classList.add("matchable");
    node.onclick = (event) => {
      const box = node.getBoundingClientRect();
      go(
        Math.floor(((event.clientY - box.top) / box.height) * rows),
        Math.floor(((event.clientX - box.left) / box.width) * columns),
      );
    };
    node.onkeydown = (event) => {
      if (!(event.key in ARROWS)) return;
      event.preventDefault();
      go(row + ARROWS[event.key][0], column + ARROWS[event.key][1]);
    };
  }

  showMatches(side, row, column) {
    const [rows, columns] = this.grid;
    const { kept, cells, roots } = this.attention.matching;
    const start = (side * this.cells + row * columns + column) * kept;
    const indices = new DataView(bytes(cells).buffer, 2 * start);
    const matches = Array.from(bytes(roots).subarray(start, start + kept), (root, rank) => ({
      cell: indices.getUint16(2 * rank, true),
      weight: (root / 255) ** 2,
    }));
    // As in heat.py: matches that are all alike must not look like peaks.
    const [best] = matches;
    const least = matches.at(-1).weight;
    const heat = new Uint8Array(this.cells);
    for (const { cell, weight } of matches) heat[cell] = (255 * (weight - least)) / best.weight;
    paint(this.canvases[1 - side], heat, this.grid, false);
    this.canvases[side].width = 0;

    const place = (cell) => `row ${Math.floor(cell / columns) + 1}, column ${(cell % columns) + 1}`;
    this.choose(
      null,
      `${SIDES[side]}, ${place(row * columns + column)}: the best match is at ` +
        `${place(best.cell)}, with ${(100 * best.weight).toFixed(1)}% of the weight.`,
    );
    Object.assign(this.marker.style, {
      left: `${(100 * column) / columns}%`,
      top: `${(100 * row) / rows}%`,
      width: `${100 / columns}%`,
      height: `${100 / rows}%`,
    });
    this.frames[side].append(this.marker);
  }
}

// Head i works on an image i/(H-1) of the way from before to after, so it is shown on that blend.
function headButtons(example, overlays) {
  const { heads, grid } = example.attention;
  const buttons = heads.map((packed, index) => {
    const layers = example.images.map((src) => make("img", { src, alt: "" }));
    layers[1].style.opacity = index / Math.max(heads.length - 1, 1);
    const [canvas, heat, name] = [make("canvas", {}), bytes(packed), `head ${index + 1}`];
    paint(canvas, heat, grid);
    const label = heat.some((value) => value > 0) ? name : `${name} (uniform)`;
    return overlays.button("head", packed, `Showing ${label}.`, frame(...layers, canvas), label);
  });
  return make("div", { className: "heads" }, ...buttons);
}

function addAttention(article, attention) {
  const pictures = article.querySelector(".pictures");
  const [before, after] = [...pictures.querySelectorAll("img")].map(({ src }) => src);
  const example = { attention, images: [attention.before ?? before, after] };
  const overlays = new Overlays(example);
  const all = overlays.button("all", attention.whole, "Showing the whole caption.", "all words");
  const each = attention.words.map((word, index) =>
    overlays.button("word", attention.by_word[index], `Showing the word “${word}”.`, word),
  );
  const names = [attention.before ? "Before, as matched" : "Before", "After"];
  pictures.append(...names.map((name, i) => figure(`${name}, attention`, overlays.frames[i])));
  const heads = attention.heads ? [headButtons(example, overlays)] : [];
  pictures.after(make("p", { className: "words" }, all, ...each), overlays.status, ...heads);
  all.onclick();
}

document.querySelectorAll("#gallery article").forEach((article, index) => {
  if (attention[index]) addAttention(article, attention[index]);
});
