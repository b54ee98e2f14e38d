// An answer's changes on an image and in a list, as images/view.py shows them on other pages.

import { count, element, svg } from "./dom.js";

const ABSENT = ["added", "removed"]; // the kind of thing that the before, and the after image, lacks
const MOST_MARKS = 2000;
const MOST_NUMBERED = 24;

export const boxesOf = (region) => [region.before_box ?? region.box, region.box];
export const regionsOf = (answer) => (answer?.regions ?? []).slice(0, MOST_MARKS);

/** Puts a node over a box of a picture, which shows the box `frame` of the image. */
export function placed(node, box, frame) {
  ["left", "top", "width", "height"].forEach((name, index) => {
    node.style[name] = `${(100 * (box[index] - (index < 2 ? frame[index] : 0))) / frame[2 + (index % 2)]}%`;
  });
  return node;
}

export function marksOn(side, frame, answer) {
  const gaps = answer?.[side ? "not_compared" : "before_not_compared"] ?? [];
  const mark = (region, index) => {
    const node = element(`div.region.${region.kind}`, index < MOST_NUMBERED && element("b.badge", count(index + 1)));
    node.classList.toggle("absent", region.kind === ABSENT[side]);
    if (region.outline) {
      const path = svg("path", { d: region.outline.map((ring) => `M${ring.join(" ")}Z`).join("") });
      node.append(svg("svg", { viewBox: region.box.join(" "), preserveAspectRatio: "none" }, path));
    }
    return placed(node, boxesOf(region)[side], frame);
  };
  return [...gaps.map((box) => placed(element("div.gap"), box, frame)), ...regionsOf(answer).map(mark)];
}

/** A region without a phrase of its own takes the sentence of its tile. */
export function listOf(answer, visit) {
  const regions = answer?.regions ?? [];
  const said = new Map((answer?.tiles ?? []).flatMap((tile) => (tile.regions ?? []).map(({ box }) => [String(box), tile.caption])));
  const line = ({ kind, phrase, box }, index) =>
    element(
      `button.plain.change.${kind}`,
      { type: "button", title: "Look closely", onclick: () => visit(index) },
      element("b.badge", `${index + 1} ${kind}`),
      element("bdi", phrase ?? said.get(String(box))),
    );
  const hasGaps = answer?.not_compared?.length || answer?.before_not_compared?.length;
  return [
    ...regions.slice(0, MOST_NUMBERED).map(line),
    regions.length > MOST_NUMBERED && element("span.quiet", `And ${count(regions.length - MOST_NUMBERED)} more.`),
    regions.some(({ kind }) => ABSENT.includes(kind)) && element("span.quiet", "Dashed: where a thing of the other image would be."),
    hasGaps && element("span.quiet", "Hatched: ignored, or could not be compared."),
  ];
}
