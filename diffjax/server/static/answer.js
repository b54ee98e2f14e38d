// What both pages show beneath a model's caption.

import { bar, element, notice } from "./dom.js";

const DOUBTS = {
  unaligned: "The images could not be aligned, so they are compared as they are.",
  unfamiliar: "These images are unlike those of training, so do not trust the caption.",
  missed_change: "Something has probably changed, though the caption says not.",
  false_alarm: "Probably nothing has changed, though the caption says so.",
  reversed: "This change runs against those of training, so the caption may have it the wrong way round.",
};

export const doubtNotices = (doubts) => doubts.map((name) => notice(DOUBTS[name]));

export function meters(answer) {
  const meter = (name, value, text, title) =>
    value != null && element("div.meter", { title }, name, bar(value), element("b", text(value)));
  const plain = (value) => value.toFixed(2);
  const percent = (value) => `${Math.round(100 * value)}%`;
  return element(
    "div.meters",
    element("span.pill", { title: "The verdict." }, answer.changed ? "Changed" : "Unchanged"),
    meter("Confidence", answer.confidence, plain, "It ranks captions, and is no probability."),
    meter("Probability", answer.change_probability, percent, "The probability that anything changed."),
    meter("Difference", answer.score, plain, "How much the most changed parts differ, from 0 to 1."),
  );
}
