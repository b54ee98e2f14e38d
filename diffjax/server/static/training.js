// The dialog that trains, and says how the model did.

import { api } from "./api.js";
import { bar, byId, count, counted, element, fill, icon, notice } from "./dom.js";
import { marksOn } from "./marks.js";

const clock = (seconds) => `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;

export class Training {
  #state = null;
  #refusal = "";
  #drawn = {};

  constructor(onState) {
    const send = async (method) => {
      this.#refusal = "";
      try {
        onState(await api("api/training", method));
      } catch (error) {
        this.#refusal = error.message;
        this.show(this.#state);
      }
    };
    byId("open-training").onclick = () => this.open();
    byId("train").onclick = () => send("POST");
    byId("stop").onclick = () => send("DELETE");
  }

  open() {
    if (!this.#state) return;
    byId("training").showModal();
    byId("training").focus();
    byId("train").focus();
  }

  show(state) {
    this.#state = state;
    const { training, counts, report } = state;
    const isBusy = ["running", "stopping"].includes(training.state);
    const share = training.steps && training.step / training.steps;
    const hasFailed = training.state === "failed";
    const isUnknown = training.state === "unknown";
    const button = Object.assign(byId("open-training"), { disabled: false });
    button.classList.toggle("primary", !isBusy && !training.obstacle);
    const word = isBusy ? `Training${share ? ` ${Math.round(100 * share)}%` : ""}` : hasFailed ? "Training failed" : "Train";
    this.#redraw(button, word, () => [isBusy ? element("span.spinner") : icon(hasFailed ? "warning" : "chart"), word]);

    Object.assign(byId("train"), { hidden: isBusy, disabled: Boolean(training.obstacle) || isUnknown });
    byId("train").textContent = training.resumes ? "Go on training" : training.state === "none" ? "Start training" : "Train again";
    Object.assign(byId("stop"), { hidden: !isBusy, disabled: training.state === "stopping" || !training.can_stop });
    byId("training-hint").textContent = !isBusy ? "" : training.can_stop ? "You can go on labelling meanwhile." : "Another process began this.";
    byId("clock").textContent = isBusy ? clock(training.seconds) : "";
    const now = () => (isBusy ? progress(training, share) : this.#prospects(training, counts.labelled));
    this.#redraw(byId("training-now"), [{ ...training, seconds: 0 }, counts, this.#refusal], now);
    this.#fetchScores(training.model, report);
  }

  async #fetchScores(model, report) {
    const facts = String([model, report]);
    if (this.#drawn.scores === facts) return;
    this.#drawn.scores = facts;
    try {
      fill(byId("scores"), ...(model ? scores(await api("api/training/scores"), report) : []));
    } catch (error) {
      fill(byId("scores"), notice(error.message, "bad"));
      if (!error.status) delete this.#drawn.scores;
    }
  }

  /** Only when the facts change, so that a selection of text survives. */
  #redraw(node, facts, content) {
    const text = JSON.stringify(facts);
    if (this.#drawn[node.id] !== text) fill(node, ...(content() || []));
    this.#drawn[node.id] = text;
  }

  #prospects({ obstacle, cautions, fewest, state, error, resumes }, labelled) {
    if (state === "unknown") return [notice("The server does not answer. Any training has stopped with it, and can go on once it is back.", "bad")];
    const plan = `A new model learns from your ${obstacle ? "labelled pairs" : counted(labelled, "labelled pair")}, and then suggests captions for the others. About a fifth of your pairs are held out to check it.`;
    return [
      element("p", plan),
      obstacle && notice(obstacle),
      obstacle && bar(labelled / fewest),
      !obstacle && cautions.map((text) => notice(text)),
      state === "stopped" && element("p.quiet", `The last training was stopped. ${resumes ? "It goes on from its last saved step." : "Its labels or flags have changed since, so a new one begins."}`),
      state === "failed" && notice(`Training failed. ${error}`, "bad"),
      this.#refusal && notice(this.#refusal, "bad"),
    ];
  }
}

function progress({ state, phase, step, steps }, share) {
  const doing = state === "stopping" ? "Stopping" : steps ? `${phase}: step ${count(step)} of ${count(steps)}` : phase;
  return [element("b", doing), bar(share)];
}

function scores({ number, pairs, opening, rows, constant, commands }, report) {
  const [lead, ...rest] = opening.sentences;
  const brackets = rows.some(({ interval }) => interval) ? " In brackets: the 95% interval." : "";
  return [
    element(
      "div.row",
      element("h3", `Model ${number}`),
      element("span.quiet.grow", `${count(pairs.train)} pairs to train, ${count(pairs.test)} to test`),
      element("a", { href: report, target: "_blank" }, "Full report"),
    ),
    lead && element("p.lead", { id: "verdict" }, lead),
    rest.map((text) => element("p", text)),
    opening.advice && element("p", { id: "advice" }, element("b", "What to do next. "), opening.advice),
    opening.mistakes.flatMap(({ name, count: times, examples }) => [element("h4.heading", `${name}: ${times} of ${pairs.test}`), ...examples.map(mistake)]),
    element(
      "details",
      { open: !lead && "" },
      element("summary", "Scores"),
      rows.map(score),
      element("p.quiet", "The constant baseline sees no image, and writes one sentence for every pair, such as “", element("bdi", constant), `”.${brackets}`),
    ),
    Object.entries(commands).flatMap(([title, command]) => [element("h4.heading", title), element("pre", command)]),
  ];
}

function mistake({ view, text, references }) {
  const picture = ({ picture, marks }, side) => {
    const regions = marks.map(({ kind, box }) => ({ kind, box }));
    return element("figure", element("img", { src: picture, alt: ["Before", "After"][side] }), marksOn(side, [0, 0, 1, 1], { regions }));
  };
  const said = (who, words) => element("p", element("span.quiet", `${who}: `), element("bdi", words));
  return element("div.mistake", view.whole.sides.map(picture), element("div", said("The model", text), said("You", references[0])));
}

function score({ name, meaning, model, constant, interval }) {
  const top = name.includes("CIDEr") ? 10 : 1;
  const range = interval && element("span.quiet", ` (${interval.map((end) => end.toFixed(2)).join(" to ")})`);
  const baseline = bar((constant ?? 0) / top);
  baseline.classList.add("constant");
  return element(
    "div.score",
    element("p", element("b", name), " ", element("span.quiet", meaning)),
    [element("span", "Model"), bar(model / top), element("span", element("b", model.toFixed(2)), range)],
    constant != null && [element("span.quiet", "Constant", element("span.wide-only", " baseline")), baseline, element("span.quiet", constant.toFixed(2))],
  );
}
