// The keyboard. Every letter goes to the caption, so that typing sets no command off.

import { byId, element, fill } from "./dom.js";

// On a Mac, Option types letters; elsewhere, Ctrl belongs to the browser.
const IS_MAC = /Mac|iP/.test(navigator.platform);
export const chord = (key) => `${IS_MAC ? "Ctrl" : "Alt"}+${key}`;

// By the key's name; the code finds it where the layout has another script.
const CHORDS = {
  n: "noChange", s: "skip", z: "undo", c: "correct", v: "view", b: "boxes", r: "region",
  t: "train", k: "search", h: "help", 1: "first", 2: "second", 3: "third",
};
const ANYWHERE = { PageDown: "next", PageUp: "previous" };
const OUTSIDE_A_FIELD = {
  Enter: "save", ArrowRight: "next", ArrowLeft: "previous", "/": "search", "?": "help",
  "+": "zoomIn", "=": "zoomIn", "-": "zoomOut", 0: "fit", ",": "dividerLeft", ".": "dividerRight",
};
const WITH_SHIFT = { ArrowLeft: "panLeft", ArrowRight: "panRight", ArrowUp: "panUp", ArrowDown: "panDown" };
const ONCE = ["noChange", "skip", "undo"]; // A key that is held must not label unseen pairs.

const HELP = {
  Label: [
    ["Save, or accept the suggestion", "Enter"],
    ["Edit the suggestion", chord("C")],
    ["Take an alternative", chord(1), "2", "3"],
    ["Choose an earlier caption", "↓", "↑", "Enter"],
    ["Add a second caption", "Shift+Enter"],
    ["No change", chord("N")],
    ["Skip", chord("S")],
    ["Undo", chord("Z")],
  ],
  Move: [
    ["Next and previous pair", "Page Down", "Page Up"],
    ["Search", chord("K")],
    ["Train", chord("T")],
    ["These keys", chord("H")],
  ],
  See: [
    ["Side by side, swipe, blink", chord("V")],
    ["Show or hide the marks", chord("B")],
    ["Zoom to the next change", chord("R")],
  ],
  "After Esc, outside the caption": [
    ["Next and previous pair", "→", "←"],
    ["Zoom in, out, and fit", "+", "-", "0"],
    ["Pan", "Shift+arrows"],
    ["Move the divider", ",", "."],
    ["Back to the caption", "any letter"],
  ],
};

function commandOf(event, isResting) {
  const name = /^[a-z]$/i.test(event.key) ? event.key : event.code.replace(/^(Key|Digit)/, "");
  const letter = name.toLowerCase();
  const [ours, other] = IS_MAC ? [event.ctrlKey, event.altKey] : [event.altKey, event.ctrlKey];
  if (other || event.metaKey) return null; // AltGr, which types letters, comes as both.
  if (ours) return CHORDS[letter];
  if (event.target.matches("textarea, select, input[type=search]")) return ANYWHERE[event.key];
  if (["Enter", " "].includes(event.key) && event.target.matches("button, a, input, summary")) return null;
  if (event.key.length === 1 && !(isResting && OUTSIDE_A_FIELD[event.key])) return "type";
  const panning = event.shiftKey && WITH_SHIFT[event.key];
  return panning || ANYWHERE[event.key] || OUTSIDE_A_FIELD[event.key];
}

export function listenForKeys(commands, isResting) {
  for (const hint of document.querySelectorAll("kbd[data-key]")) hint.textContent = chord(hint.dataset.key);
  const line = ([text, ...keys]) => element("div.row", element("span.grow", text), keys.map((key) => element("kbd", key)));
  const section = ([title, lines]) => element("section", element("h3.heading", title), lines.map(line));
  fill(byId("key-list"), Object.entries(HELP).map(section));

  document.addEventListener("keydown", (event) => {
    if (event.isComposing || event.defaultPrevented || document.querySelector("dialog[open]")) return;
    if (event.repeat && event.key === "Enter") return event.preventDefault(); // on a button too
    const command = commandOf(event, isResting());
    if (command === "type") return commands.edit(); // and the letter lands there
    if (!command) return;
    event.preventDefault();
    if (!(event.repeat && ONCE.includes(command))) commands[command]();
  });
}
