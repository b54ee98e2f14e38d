// The dialog that trains, and shows the scores beside the constant baseline's.

import { api } from "./api.js";
import { bar, byId, count, counted, element, fill, icon, notice } from "./dom.js";

const quoted = (path) => (/^[\w./:@+-]+$/.test(path) ? path : `'${path.replaceAll("'", "'\\''")}'`);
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
    const button = Object.assign(byId("open-training"), { disabled: false });
    button.classList.toggle("primary", !isBusy && !training.obstacle);
    const word = isBusy ? `Training${share ? ` ${Math.round(100 * share)}%` : ""}` : hasFailed ? "Training failed" : "Train";
    this.#redraw(button, word, () => [isBusy ? element("span.spinner") : icon(hasFailed ? "warning" : "chart"), word]);

    Object.assign(byId("train"), { hidden: isBusy, disabled: Boolean(training.obstacle) });
    byId("train").textContent = { none: "Start training", stopped: "Go on training" }[training.state] ?? "Train again";
    Object.assign(byId("stop"), { hidden: !isBusy, disabled: training.state === "stopping" });
    byId("training-hint").textContent = isBusy ? "You can go on labelling meanwhile." : "";
    byId("clock").textContent = isBusy ? clock(training.seconds) : "";
    const now = () => (isBusy ? progress(training, share) : this.#prospects(training, counts.labelled));
    this.#redraw(byId("training-now"), [{ ...training, seconds: 0 }, counts, this.#refusal], now);
    this.#redraw(byId("scores"), [training.scores, report], () => training.scores && scores(training.scores, report));
  }

  /** Only when the facts change, so that a selection of text survives. */
  #redraw(node, facts, content) {
    const text = JSON.stringify(facts);
    if (this.#drawn[node.id] !== text) fill(node, ...(content() || []));
    this.#drawn[node.id] = text;
  }

  #prospects({ obstacle, cautions, fewest, state, error }, labelled) {
    const plan = `A new model learns from your ${obstacle ? "labelled pairs" : counted(labelled, "labelled pair")}, and then suggests captions for the others. About a fifth of your pairs are held out to check it.`;
    return [
      element("p", plan),
      obstacle && notice(obstacle),
      obstacle && bar(labelled / fewest),
      !obstacle && cautions.map((text) => notice(text)),
      state === "stopped" && element("p.quiet", "The last training was stopped. With the same labels, it goes on from where it was."),
      state === "failed" && notice(`Training failed. ${error}`, "bad"),
      this.#refusal && notice(this.#refusal, "bad"),
    ];
  }
}

function progress({ state, phase, step, steps }, share) {
  const doing = state === "stopping" ? "Stopping" : steps ? `${phase}: step ${count(step)} of ${count(steps)}` : phase;
  return [element("b", doing), bar(share)];
}

function scores({ number, workdir, pairs, rows, verdict, constant, is_rough }, report) {
  return [
    element(
      "div.row",
      element("h3", `Model ${number}`),
      element("span.quiet.grow", `${count(pairs.train)} pairs to train, ${count(pairs.test)} to test`),
      element("a", { href: report, target: "_blank" }, "Full report"),
    ),
    element("p", { id: "verdict" }, verdict),
    is_rough && notice(`With only ${counted(pairs.test, "test pair")}, these scores say little.`),
    rows.map(score),
    element("p.quiet", "The constant baseline sees no image, and writes one sentence for every pair, such as “", element("bdi", constant), "”. In brackets: the 95% interval."),
    element("h4.heading", "To serve this model"),
    element("pre", `diffjax serve --workdir=${quoted(workdir)}`),
  ];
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
