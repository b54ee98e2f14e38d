// The model's view of the pair on show. It is asked for again and again, so nothing waits for it.

import { doubtNotices, meters } from "./answer.js";
import { api } from "./api.js";
import { byId, counted, element, fill, notice, waiting } from "./dom.js";
import { chord } from "./keys.js";
import { idQuery } from "./pairs.js";

const IS_WIDE = matchMedia("(min-width: 861px)");
const MILLISECONDS_BETWEEN_ASKING = 250;

export class SuggestionPanel {
  sentences = []; // the suggestion, and then its alternatives
  #model = { name: "", failure: "" };
  #pair = null;
  #ids = [];
  #suggestions = {};
  #turn = 0;

  constructor(editor, viewer) {
    Object.assign(this, { editor, viewer });
    IS_WIDE.onchange = () => this.#pair && this.#draw();
  }

  setModel(model) {
    const { identity, failure } = this.#model;
    this.#model = model;
    if (model.identity === identity && model.failure === failure) return;
    this.#suggestions = {};
    this.follow(this.#pair, this.#ids.slice(1));
  }

  /** `ahead` are the pairs that come next. */
  follow(pair, ahead = []) {
    [this.#pair, this.#ids] = [pair, pair ? [pair.id, ...ahead] : []];
    this.#turn += 1;
    if (!pair) return;
    this.#draw();
    this.#ask(this.#turn);
  }

  showRegions() {
    this.viewer.setAnswer(this.#suggestions[this.#pair?.id]?.answer);
  }

  take(number) {
    if (this.#pair && this.sentences[number]) this.editor.take(this.sentences[number]);
  }

  async #ask(turn) {
    while (turn === this.#turn && !this.#model.failure) {
      const found = await api(`api/suggestions?${idQuery(this.#ids)}`).catch(() => null);
      if (turn !== this.#turn) return;
      if (found) {
        const [earlier, now] = [this.#suggestions, found].map((all) => JSON.stringify(all[this.#pair.id]));
        this.#suggestions = found;
        if (earlier !== now) this.#draw();
        if (this.#ids.every((id) => found[id])) return;
      }
      await new Promise((wake) => setTimeout(wake, MILLISECONDS_BETWEEN_ASKING * (found ? 1 : 8)));
    }
  }

  #draw() {
    const { name, failure } = this.#model;
    const { answer, doubts = [], error } = this.#suggestions[this.#pair.id] ?? {};
    // A table's caption waits for the model's, or Enter could accept one that has just been replaced.
    const isSettled = !name || answer || error || failure;
    const said = [answer?.caption, ...(isSettled ? this.#pair.offered : []), ...(answer?.alternatives ?? [])];
    this.sentences = [...new Set(said.filter(Boolean))].slice(0, 4);
    const [best, ...others] = this.sentences;
    // A label goes by its sentence, which a paper's model may write against the verdict.
    const agrees = answer?.caption && !doubts.some((name) => ["missed_change", "false_alarm"].includes(name));
    this.editor.suggest(best ? { text: best, changed: agrees ? answer.changed : null } : null);
    this.showRegions();

    const edit = { type: "button", onclick: () => this.take(0) };
    const alternative = (text, index) =>
      element(
        "button.plain.alternative",
        { type: "button", onclick: () => this.take(index + 1) },
        element("span", { dir: "auto" }, text),
        element("kbd", chord(index + 1)),
      );
    const retry = element("button", { type: "button", onclick: () => api("api/suggestions/retry", "POST") }, "Try again");
    fill(
      byId("model-view"),
      element(
        "div.row",
        element("h3.heading", name || best ? "Suggestion" : "What differs"),
        element("span.pill.clipped", name || (best ? "From the table" : "No model yet")),
        element("span.grow"),
        best && element("button.plain", edit, "Edit", element("kbd", chord("C"))),
      ),
      best && element("p.sentence", { id: "suggestion", dir: "auto" }, best),
      failure && notice(failure, "bad", retry),
      error && notice(error, "bad"),
      !(answer || error || failure) && waiting(name ? "The model is looking. You need not wait." : "Looking for changes. You need not wait."),
      answer && !best && !name && element("p.sentence", regionsFound(answer.regions)),
      answer && meters(answer),
      doubtNotices(doubts),
      others.length > 0 && element("details", { open: IS_WIDE.matches && "" }, element("summary.heading", "Alternatives"), others.map(alternative)),
      answer && !best && !name && element("p.quiet.wide-only", "The marks need no training. Once you have trained a model, it suggests captions here."),
    );
  }
}

function regionsFound({ length }) {
  return length ? `${counted(length, "region")} ${length === 1 ? "differs" : "differ"}` : "No region differs";
}
