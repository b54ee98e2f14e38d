// The header, the notices and the facts around the pair on show.

import { bar, byId, count, element, fill, icon, notice } from "./dom.js";

const dismissed = new Set();
let shownNotices = "";

export function showState({ counts, model, problem, notes }) {
  const all = counts.todo + counts.labelled + counts.skipped;
  const words = element("span", element("b", count(counts.labelled)), ` of ${count(all)}`, element("span.wide-only", " labelled"));
  fill(byId("progress"), bar(counts.labelled / (all || 1)), words);
  const isLooking = model.examined < all && !model.failure;
  fill(byId("examined"), `${model.name ? "Suggestions" : "Marks"} for ${isLooking || model.failure ? `${count(model.examined)} of` : "all"} ${count(all)} pairs`);
  showNotices(problem, notes);
}

export function showNotices(problem, notes = []) {
  const facts = JSON.stringify([problem, notes]);
  if (facts === shownNotices) return;
  shownNotices = facts;
  const note = (text, index) => {
    const key = `${index} ${text}`;
    const onclick = () => (dismissed.add(key), node.remove());
    const node = notice(text, "caution", element("button.plain.square", { "aria-label": "Dismiss", onclick }, icon("close")));
    return !dismissed.has(key) && node;
  };
  fill(byId("notices"), problem && notice(problem, "bad"), notes.map(note));
}

export function showSaving(text, kind = "") {
  Object.assign(fill(byId("saved"), kind === "done" && icon("check"), text), { className: `grow clipped ${kind}` });
}

export function showPosition(position, length) {
  byId("position").textContent = position < length ? `${count(position + 1)} / ${count(length)}` : "";
  byId("previous").disabled = position <= 0;
  byId("next").disabled = position >= length - 1;
}

export function showPair(pair) {
  byId("name").textContent = byId("name").title = pair?.name ?? "";
  byId("desk").hidden = byId("status").hidden = !pair;
  byId("cells").hidden = !pair?.cells.length;
  if (!pair) return;
  const origins = pair.label.captions.map(({ origin }) => origin);
  const labelled = origins.includes("written") ? "Written" : origins.includes("accepted") ? "Accepted" : "From the table";
  byId("status").textContent = { todo: "To do", skipped: "Skipped", labelled }[pair.status];
  byId("status").className = pair.status === "labelled" ? "pill good" : "pill";
  const cell = ([name, text]) => element("span.clipped", { title: text }, element("bdi.quiet", name), element("bdi", text));
  fill(byId("cells"), pair.cells.map(cell));
}
