// The list of pairs. Only the rows in view exist, however many pairs there are.

import { request } from "./api.js";
import { element, fill, icon } from "./dom.js";

const ROW = 62;
const SPARE_ROWS = 3;
const MARKS = { labelled: "check", skipped: "minus", doubtful: "warning" };

export class PairList {
  #ids = [];
  #current = -1;
  #rows = new Map();
  #isLoadingThumbnail = false;

  constructor(root, pairs, onChoose) {
    Object.assign(this, { root, pairs, onChoose });
    this.content = element("div", { role: "list" });
    this.nothing = element("p.quiet", { hidden: "" }, "No pairs here.");
    fill(root, this.content, this.nothing);
    root.onscroll = () => this.draw();
    new ResizeObserver(() => this.draw()).observe(root);
  }

  get visibleIds() {
    return [...this.#rows.keys()];
  }

  show(ids, current) {
    const hasMoved = ids[current] !== this.#ids[this.#current];
    [this.#ids, this.#current] = [ids, current];
    this.content.style.height = `${ids.length * ROW + 6}px`;
    this.nothing.hidden = ids.length > 0;
    if (hasMoved) this.reveal();
    this.draw();
  }

  reveal() {
    const { root } = this;
    const top = this.#current * ROW;
    root.scrollTop = Math.min(top - ROW, Math.max(root.scrollTop, top + 4 * ROW - root.clientHeight));
  }

  async draw() {
    this.#place();
    if (await this.pairs.fetchMissing(this.visibleIds).catch(() => false)) this.#place();
  }

  #place() {
    const { scrollTop, clientHeight } = this.root;
    const first = Math.max(0, Math.floor(scrollTop / ROW) - SPARE_ROWS);
    const ids = clientHeight ? this.#ids.slice(first, Math.ceil((scrollTop + clientHeight) / ROW) + SPARE_ROWS) : [];
    this.#rows = new Map(ids.map((id) => [id, this.#rows.get(id) ?? this.#newRow(id)]));
    const rows = [...this.#rows.values()];
    rows.forEach((row, index) => {
      row.style.top = `${(first + index) * ROW}px`;
      row.setAttribute("aria-current", first + index === this.#current);
      describe(row, this.pairs.get(ids[index]));
    });
    const shown = this.content.children;
    if (rows.length !== shown.length || rows.some((row, index) => row !== shown[index])) fill(this.content, rows);
    this.#loadThumbnails();
  }

  #newRow(id) {
    const parts = [element("div.thumbnail"), element("div.grow"), element("span.mark")];
    return element("div.item", { role: "listitem", onclick: () => this.onChoose(id) }, parts);
  }

  /** One at a time, or large photographs would take all connections from the pair on show. */
  async #loadThumbnails() {
    const waiting = [...this.#rows].find(([id, row]) => this.pairs.get(id) && this.pairs.get(id).version !== row.version);
    if (this.#isLoadingThumbnail || !waiting) return;
    const [id, row] = waiting;
    row.version = this.pairs.get(id).version;
    this.#isLoadingThumbnail = true;
    fill(row.firstChild, await thumbnail(id, row.version).catch(() => null));
    this.#isLoadingThumbnail = false;
    this.#loadThumbnails();
  }
}

/** Fetched, since an image's own request would lack the token. */
async function thumbnail(id, version) {
  const response = await request(`api/pairs/${id}/thumbnail?version=${version}`);
  const image = element("img", { src: URL.createObjectURL(await response.blob()), alt: "" });
  await image.decode().finally(() => URL.revokeObjectURL(image.src));
  return image;
}

function describe(row, pair) {
  const facts = JSON.stringify(pair);
  if (!pair || row.facts === facts) return;
  row.facts = facts;
  const [, text, mark] = row.children;
  const suggestion = pair.status === "todo" && (pair.suggestion || pair.offered[0]);
  const said = pair.label.captions[0]?.text || suggestion || (pair.label.skipped ? "Skipped" : "No caption yet");
  fill(
    text,
    element("b.clipped", { dir: "auto" }, pair.name),
    element(suggestion ? "small.clipped.suggested" : "small.clipped", { dir: "auto" }, said),
  );
  const kind = pair.status === "todo" && pair.is_doubtful ? "doubtful" : pair.status;
  Object.assign(mark, { className: `mark ${kind}`, title: kind });
  fill(mark, MARKS[kind] && icon(MARKS[kind]));
}
