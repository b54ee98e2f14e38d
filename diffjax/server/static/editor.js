// The captions of one pair while they are typed, with earlier captions on offer.

import { api, kept } from "./api.js";
import { byId, count, element, fill, icon, notice } from "./dom.js";
import { noteEdit, noteNews } from "./pace.js";

const HAS_KEYBOARD = !matchMedia("(pointer: coarse)").matches;
const tidy = (text) => text.normalize("NFC").trim().split(/\s+/).join(" ");
const textsOf = (label) => label.captions.map(({ text }) => text);
const without = (texts, others) => texts.filter((text) => !others.includes(text));
const quoted = (label) => textsOf(label).map((text) => `“${text}”`).join(", ") || "no caption";

export class Editor {
  pair = null;
  isResting = false; // after Esc, until a caption gets the focus again
  #suggestion = null; // { text, changed }
  #origins = new Map(); // of the texts that were not typed just now
  #options = [];
  #chosen = -1;
  #asked = 0;
  #isTickedByHand = false;

  constructor(save) {
    this.save = save;
    byId("editor").onsubmit = (event) => (event.preventDefault(), save());
    byId("add").onclick = () => this.addLine();
    byId("unchanged").onchange = () => {
      this.#isTickedByHand = true;
      this.#changed();
    };
  }

  get #fields() {
    return [...byId("lines").querySelectorAll("textarea")];
  }

  get #field() {
    return this.#fields.find((each) => each === document.activeElement) ?? this.#fields.at(-1);
  }

  get #texts() {
    return this.#fields.map((field) => tidy(field.value)).filter(Boolean);
  }

  get isDirty() {
    const { captions, changed } = this.pair.label;
    const isRemarked = this.#isTickedByHand && byId("unchanged").checked !== (changed === false);
    return isRemarked || this.#texts.join("\n") !== captions.map(({ text }) => text).join("\n");
  }

  /** With what was typed for it earlier in this tab, and never saved. */
  load(pair) {
    this.pair = pair;
    const draft = kept.get(`draft ${pair.id}`);
    // A draft goes with the label that it began from, so that the server can tell a conflict.
    if (draft) this.pair = { ...pair, label: draft.seen };
    const { captions, changed } = this.pair.label;
    this.#origins = new Map(draft?.origins ?? captions.map(({ text, origin }) => [text, origin]));
    this.#isTickedByHand = draft?.isTickedByHand ?? false;
    byId("unchanged").checked = draft?.unchanged ?? changed === false;
    this.#setLines(draft?.texts ?? captions.map(({ text }) => text));
    this.#say(draft && `This is your draft, which is not saved. The table has ${quoted(pair.label)}.`);
    this.#describe();
    this.#offer();
  }

  /** After this tab has `sent` a label. Typed text that was not in it stays a draft; returns whether any does. */
  takeSaved(pair, sent) {
    const key = `draft ${pair.id}`;
    const draft = kept.get(key);
    const remains = draft && without(draft.texts, [draft.seen, sent].flatMap(textsOf)).length > 0;
    if (remains) {
      const removed = without(textsOf(draft.seen), textsOf(pair.label));
      kept.set(key, { ...draft, seen: pair.label, texts: without(draft.texts, removed) });
    } else kept.forget(key);
    if (this.pair?.id === pair.id) this.load(pair);
    return remains;
  }

  /** The fields stay as they are, since the next key may be on its way. */
  tellOfOthersEdit({ label }) {
    if (JSON.stringify(label) === JSON.stringify(this.pair.label) || byId("refusal").querySelector(".bad")) return;
    this.#say(`Another tab or program has changed this pair. The table now has ${quoted(label)}.`);
  }

  /** After a conflict: what either side added stays, and what either removed goes. */
  mergeInto(pair) {
    const [base, ours, theirs] = [textsOf(this.pair.label), this.#texts, textsOf(pair.label)];
    const [origins, isTickedByHand, isTicked] = [this.#origins, this.#isTickedByHand, byId("unchanged").checked];
    kept.forget(`draft ${pair.id}`);
    this.load(pair);
    this.#origins = new Map([...origins, ...this.#origins]);
    if (isTickedByHand) [this.#isTickedByHand, byId("unchanged").checked] = [true, isTicked];
    this.#setLines([...without(theirs, without(base, ours)), ...without(ours, [...base, ...theirs])]);
    this.#keepDraft();
    noteNews();
  }

  /** What Enter saves: the typed captions, or else the suggestion. Null if there is neither. */
  label() {
    if (!this.#texts.length && this.pair.label.captions.length) return { captions: [], changed: null };
    if (!this.#texts.length && !this.#suggestion) return null;
    if (!this.#texts.length) this.take(this.#suggestion.text);
    const captions = this.#texts.map((text) => ({ text, origin: this.#origins.get(text) ?? "written" }));
    const isKnown = this.#isTickedByHand || this.#modelsVerdict() === true;
    // Unless somebody has said so, the server tells from the words whether anything changed.
    return { captions, changed: byId("unchanged").checked ? false : isKnown || null };
  }

  suggest(suggestion) {
    if (suggestion && suggestion.text !== this.#suggestion?.text && !this.#texts.length) noteNews();
    this.#suggestion = suggestion;
    if (this.pair) this.#describe();
  }

  /** Puts a model's sentence into the field, or beneath typed text. It counts as accepted until it is altered. */
  take(text) {
    if (!this.#origins.has(text)) this.#origins.set(tidy(text), "accepted");
    const typed = tidy(this.#field.value);
    if (typed && !this.#origins.has(typed)) this.addLine();
    this.#write(this.#field, text);
  }

  addLine() {
    if (this.#fields.at(-1).value.trim()) this.#setLines([...this.#fields.map(({ value }) => value), ""]);
    this.#fields.at(-1).focus();
    this.#offer();
  }

  focus(always = false) {
    const isBusy = this.isResting || document.activeElement.matches("select, input[type=search]");
    if (always || (HAS_KEYBOARD && !isBusy)) this.#fields.at(-1)?.focus({ preventScroll: true });
  }

  refuse(cause) {
    this.#say(cause, "bad");
  }

  #say(text, kind) {
    fill(byId("refusal"), text && notice(text, kind));
    byId("refusal").scrollIntoView({ block: "nearest" });
  }

  /** A pair that cannot be seen can only be skipped. */
  setUsable(isUsable) {
    for (const id of ["save", "no-change", "add", "unchanged"]) byId(id).disabled = !isUsable;
    if (isUsable) this.#describe();
  }

  #setLines(texts) {
    const hadFocus = byId("lines").contains(document.activeElement);
    fill(byId("lines"), (texts.length ? texts : [""]).map((text, index) => this.#line(text, index)));
    this.#fields.forEach(fitHeight);
    if (hadFocus) this.focus(true);
  }

  #line(text, index) {
    const field = element("textarea", {
      rows: 1,
      dir: "auto",
      maxlength: 10000,
      enterkeyhint: "done",
      autocapitalize: "off",
      "aria-label": `Caption ${index + 1}`,
      "aria-autocomplete": "list",
      "aria-controls": "options",
      onfocus: () => (this.isResting = false),
      oninput: () => this.#write(field),
      onkeydown: (event) => this.#onKey(event, field),
    });
    field.value = text;
    const onclick = () => {
      this.#setLines(this.#fields.filter((other) => other !== field).map(({ value }) => value));
      this.#changed();
    };
    const remove = { type: "button", "aria-label": `Remove caption ${index + 1}`, onclick };
    return element("div.line", field, element("button.plain.square", remove, icon("close")));
  }

  #write(field, text) {
    if (text !== undefined) {
      field.value = text;
      if (HAS_KEYBOARD) field.focus();
    }
    fitHeight(field);
    if (!this.#isTickedByHand) byId("unchanged").checked = this.#seemsUnchanged();
    this.#changed();
  }

  #seemsUnchanged() {
    const { captions, changed } = this.pair.label;
    if (this.#modelsVerdict() !== null) return !this.#modelsVerdict();
    return changed === false && (!captions.length || captions.some(({ text }) => this.#texts.includes(text)));
  }

  /** Whether the caption states a change, if it is the model's own. */
  #modelsVerdict() {
    return this.#texts.join("\n") === this.#suggestion?.text ? this.#suggestion.changed : null;
  }

  #changed() {
    noteEdit();
    this.#keepDraft();
  }

  #keepDraft() {
    const draft = {
      seen: this.pair.label,
      texts: this.#texts,
      origins: [...this.#origins],
      unchanged: byId("unchanged").checked,
      isTickedByHand: this.#isTickedByHand,
    };
    if (this.isDirty) kept.set(`draft ${this.pair.id}`, draft);
    else kept.forget(`draft ${this.pair.id}`);
    this.refuse("");
    this.#describe();
    this.#offer();
  }

  #describe() {
    const [hasText, hadText] = [this.#texts.length > 0, this.pair.label.captions.length > 0];
    const accepts = !hasText && !hadText && this.#suggestion;
    const word = accepts ? "Accept" : hadText && !hasText ? "Clear" : hadText && !this.isDirty ? "Next" : "Save";
    byId("save").firstChild.textContent = word;
    this.#fields.forEach((field, index) => {
      const first = accepts ? "Accept the suggestion, or type your own" : "What changed?";
      field.placeholder = index ? "The same change in other words" : first;
    });
  }

  #onKey(event, field) {
    // While an input method composes, Enter and the arrows are its own.
    if (event.isComposing || event.keyCode === 229 || event.altKey || event.metaKey || event.ctrlKey) return;
    const option = this.#options[this.#chosen];
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step && this.#options.length) {
      const places = this.#options.length + 1;
      this.#choose(((this.#chosen + 1 + step + places) % places) - 1);
    } else if (option && ["Enter", "Tab"].includes(event.key)) this.#write(field, option[0]);
    else if (event.key === "Enter" && event.shiftKey) this.addLine();
    else if (event.key === "Enter") event.repeat || this.save();
    else if (event.key === "Escape") option ? this.#choose(-1) : ((this.isResting = true), field.blur());
    else if (event.key === "Backspace" && !field.value && this.#fields.length > 1) field.nextSibling.click();
    else return;
    event.preventDefault();
  }

  #choose(index) {
    this.#chosen = index;
    [...byId("options").children].forEach((node, own) => node.setAttribute("aria-selected", own === index));
    byId("options").children[index]?.scrollIntoView({ block: "nearest" });
    for (const field of this.#fields) field.setAttribute("aria-activedescendant", index < 0 ? "" : `option-${index}`);
  }

  async #offer() {
    const field = this.#field;
    const turn = ++this.#asked;
    this.#choose(-1);
    const typed = field.value.slice(0, 200);
    const found = await api(`api/captions?${new URLSearchParams({ typed })}`).catch(() => []);
    if (turn !== this.#asked) return;
    this.#options = found.filter(([text]) => !this.#texts.includes(text));
    const option = ([text, times], index) =>
      element(
        "div.option",
        { id: `option-${index}`, role: "option", title: text, onclick: () => this.#write(field, text) },
        icon("clock"),
        element("span.grow.clipped", { dir: "auto" }, text),
        element("small", `used ${count(times)}×`),
      );
    fill(byId("options"), this.#options.map(option));
    this.#choose(-1);
  }
}

function fitHeight(field) {
  field.style.height = "";
  if (field.scrollHeight) field.style.height = `${field.scrollHeight + 2}px`;
}
