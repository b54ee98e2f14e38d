// The review page: the queue of pairs, the one on show, and saving its label.

import { SuggestionPanel } from "./suggestion.js";
import { api, bindTo, kept } from "./api.js";
import { byId, element } from "./dom.js";
import { Editor } from "./editor.js";
import { listenForKeys } from "./keys.js";
import { PairList } from "./list.js";
import { deliberate, noteNews } from "./pace.js";
import { Pairs } from "./pairs.js";
import { showNotices, showPair, showPosition, showSaving, showState } from "./status.js";
import { Training } from "./training.js";
import { Viewer } from "./viewer.js";

const AHEAD = 2; // So many pairs are fetched in advance, and keep their places in a new order.
const EDITS_BETWEEN_ORDERS = 10;
const MOST_UNDOS = 200;
const MILLISECONDS_BETWEEN_POLLS = 1500;

const choice = byId("choice");
const pairs = new Pairs();
const viewer = new Viewer(byId("stage"), byId("tools"), byId("changes"));
const editor = new Editor(() => commands.save());
const panel = new SuggestionPanel(editor, viewer);
const training = new Training(takeState);
const list = new PairList(byId("list"), pairs, (id) => {
  document.body.classList.remove("listing");
  if (!isSaving) show(queue.indexOf(id));
});

let state = null;
let queue = null; // the ids; `position` is its length when all are done
let position = 0;
let ordered = null; // the state when the order was made
let turn = 0;
let seen = null; // the version of the images on show; null while they load, and empty if they cannot
let isSaving = false;
let undos = [];

const chosen = () => new URLSearchParams(new FormData(choice));
const ahead = () => queue.slice(position + 1, position + 1 + AHEAD);
const isOnPair = () => queue !== null && editor.pair !== null && editor.pair.id === queue[position];

// The queue

async function fetchQueue() {
  const [asked, then] = [String(chosen()), state];
  const ids = await api(`api/queue?${asked}`);
  ordered = then;
  return asked === String(chosen()) ? ids : null;
}

async function startQueue(first) {
  const ids = await fetchQueue();
  if (!ids) return;
  if (first) await pairs.fetchMissing([first]);
  const leads = first && pairs.get(first) && (choice.order.value === "useful" || !ids.includes(first));
  queue = leads ? [...new Set([first, ...ids])] : ids;
  await show(Math.max(0, queue.indexOf(first)));
}

/** Those that were shown stay, so that going back finds them. */
async function reorder() {
  const ids = await fetchQueue();
  if (!ids || isSaving) return;
  const wasAtEnd = position >= queue.length;
  queue = [...new Set([...queue.slice(0, position + 1 + AHEAD), ...ids])];
  if (wasAtEnd) await show(position);
  else showPlace();
}

function isOrderStale() {
  const [then, now] = [ordered.model, state.model];
  const total = ({ counts }) => counts.todo + counts.labelled + counts.skipped;
  const knowsMore = now.examined > then.examined && (now.examined > 1.5 * then.examined || now.examined === total(state));
  const edits = Math.abs(state.counts.todo - ordered.counts.todo);
  return now.identity !== then.identity || knowsMore || total(state) !== total(ordered) || edits >= EDITS_BETWEEN_ORDERS;
}

// The pair on show

function showPlace() {
  list.show(queue, position);
  showPosition(position, queue.length);
}

async function show(index) {
  const [own, id] = [++turn, queue[index]];
  [position, seen] = [index, null];
  history.replaceState(null, "", `#${chosen()}${id ? `&pair=${id}` : ""}`);
  showPlace();
  if (!id) return showEnd();
  viewer.say("spinner");
  pairs.keepPicturesOf([queue[index - 1], id, ...ahead()]);
  const pictures = pairs.pictures(id);
  try {
    if (!pairs.get(id)) await pairs.fetchMissing([id]);
    if (own !== turn) return;
    const pair = pairs.get(id);
    showPair(pair);
    if (pair) editor.load(pair);
    editor.focus();
    panel.follow(pair, ahead());
    const found = await pictures;
    if (own !== turn) return;
    viewer.show(found, (query) => api(`api/pairs/${id}/pictures?${query}`));
    panel.showRegions();
    seen = found.version;
    editor.setUsable(true);
    byId("stage").dataset.pair = id;
  } catch (error) {
    if (own !== turn) return;
    viewer.say("warning", "This pair cannot be shown", error.message, element("button.primary", { onclick: () => show(position) }, "Try again"));
    seen = "";
    editor.setUsable(false);
  }
  noteNews();
  ahead().forEach((next) => pairs.pictures(next));
  pairs.fetchMissing(ahead()).catch(() => {});
}

function showEnd() {
  showPair((editor.pair = null));
  panel.follow(null);
  const button = (text, onclick) => element("button.primary", { onclick }, text);
  const showAll = button("Show all pairs", () => {
    [choice.filter.value, choice.search.value] = ["all", ""];
    startQueue().catch(showFailure);
  });
  const takeBack = undos.length > 0 && element("button", { onclick: undo }, "Undo the last edit");
  const all = state.counts.todo + state.counts.labelled + state.counts.skipped;
  const { examined, failure, name } = state.model;
  const asksModel = choice.filter.selectedOptions[0].parentNode.id === "models-view";
  if (asksModel && !name && ["doubtful", "unfamiliar"].includes(choice.filter.value)) {
    viewer.say("search", "There is no model yet", "Only a trained model can doubt.", showAll);
  } else if (asksModel && examined < all) {
    const detail = failure || `It has seen ${examined} of ${all} pairs. Those that match will appear here.`;
    viewer.say("search", failure ? "The model cannot look" : "The model is still looking", detail, showAll, takeBack);
  } else if (choice.filter.value === "todo" && !choice.search.value) {
    const detail = `Your captions are in ${state.table}, which diffjax train reads as it is.`;
    viewer.say("check", "Nothing left to do", detail, button("Train a model", () => training.open()), takeBack);
  } else if (queue.length) viewer.say("check", "That was the last of these pairs", "", showAll, takeBack);
  else viewer.say("search", "No pair matches", "Try other words, or another filter.", showAll);
}

function move(step) {
  const index = position + step;
  if (queue && !isSaving && index >= 0 && index < queue.length) show(index);
}

/** Past those that another tab has labelled meanwhile. At the end, back to any that were passed. */
async function advance() {
  const isTodo = ["todo", "doubtful"].includes(choice.filter.value);
  if (choice.filter.value === "doubtful" && pairs.get(queue[position])?.status !== "todo") {
    queue = queue.toSpliced(position--, 1); // A doubt that has been settled leaves the list.
  }
  const isOpen = (id) => !isTodo || (pairs.get(id)?.status ?? "todo") === "todo";
  const index = queue.findIndex((id, place) => place > position && isOpen(id));
  if (index >= 0) return show(index);
  const left = (isTodo && (await fetchQueue().catch(() => null))) || [];
  queue = [...queue.filter((id) => !left.includes(id)), ...left];
  await show(queue.length - left.length);
}

// Saving

function saveCaption() {
  if (!isOnPair() || !seen || isSaving) return;
  if (editor.pair.label.captions.length && !editor.isDirty) return advance();
  const label = editor.label();
  if (label) save(label);
  else editor.refuse("Type what changed, or choose No change or Skip.");
}

function saveNoChange() {
  if (isOnPair() && seen && !isSaving) save({ captions: [] }, "no_change");
}

function skip() {
  if (!isOnPair() || seen === null || isSaving) return;
  const { label } = editor.pair;
  if (label.captions.length || label.skipped) advance();
  else save({ ...label, skipped: true });
}

/** The page moves on only when the server has the edit on disk. */
async function save(label, action = "caption") {
  const { pair } = editor;
  const saved = await write(pair, label, action, seen);
  if (!saved) return;
  undos.push({ id: pair.id, before: pair.label, after: saved.label });
  keepUndos();
  const hasDraft = editor.takeSaved(saved, label);
  if (hasDraft) showSaving("Saved, except your draft", "done");
  if (queue[position] !== pair.id) return;
  const isTypingOn = hasDraft && label.captions.length > 0;
  if (saved.status === "todo" || isTypingOn) showPair(saved);
  else advance();
}

async function undo() {
  if (isSaving || !undos.length || !queue) return;
  const { id, before, after } = undos.at(-1);
  isSaving = true;
  if (!queue.includes(id)) queue = queue.toSpliced(position, 0, id);
  await show(queue.indexOf(id));
  const saved = await write({ id, label: after }, before, "restore", "", () => undos.pop());
  if (saved) {
    undos.pop();
    editor.takeSaved(saved, before);
    show(position);
  }
  keepUndos();
}

async function write(pair, label, action, version, onConflict = () => {}) {
  isSaving = true;
  showSaving("Saving…");
  try {
    const saved = await pairs.save(pair, label, action, version);
    showSaving([action === "restore" ? "Undone" : "Saved", element("span.wide-only", ` in ${state.table}`)], "done");
    poll();
    return saved;
  } catch (error) {
    showSaving("Not saved", "failed");
    if ([404, 409].includes(error.status)) onConflict();
    if (error.status === 409) await showConflict(pair.id);
    if (error.status === 412) await showNewImages();
    if (editor.pair) editor.refuse(error.status === 409 ? `${error.message} Its captions are shown here, before any of yours. Check them, and save again.` : error.message);
    return null;
  } finally {
    isSaving = false;
  }
}

async function showConflict(id) {
  await pairs.refresh([id]).catch(() => {});
  if (!pairs.get(id) || editor.pair?.id !== id) return;
  showPair(pairs.get(id));
  editor.mergeInto(pairs.get(id));
  list.draw();
}

async function showNewImages() {
  pairs.keepPicturesOf([]);
  await pairs.refresh([]);
  await show(position);
}

function keepUndos() {
  undos.splice(0, undos.length - MOST_UNDOS);
  kept.set("undos", undos);
  byId("undo").disabled = !undos.length;
}

// The server's state

function takeState(news) {
  if (!state) {
    bindTo(news.project);
    undos = kept.get("undos") ?? [];
    keepUndos();
  }
  if (state?.training.state === "running" && news.training.state === "done") showSaving(`${news.model.name} is ready`, "done");
  state = news;
  document.title = `${state.table} · diffjax review`;
  showState(state);
  training.show(state);
  panel.setModel(state.model);
}

let polling = null;
let timer;
/** It also brings in what other tabs and programs have saved. */
function poll() {
  clearTimeout(timer);
  polling ??= catchUp()
    .catch(showFailure)
    .finally(() => {
      polling = null;
      timer = setTimeout(poll, MILLISECONDS_BETWEEN_POLLS);
    });
}

async function catchUp() {
  const earlier = state;
  takeState(await api("api/state"));
  if (!queue) return startQueue(new URLSearchParams(location.hash.slice(1)).get("pair")?.replace(/\W/g, ""));
  const marks = ({ revision, model }) => [revision, model.identity, model.examined].join();
  if (marks(earlier) !== marks(state)) {
    await pairs.refresh([...list.visibleIds, ...queue.slice(position, position + 1 + AHEAD)]);
    list.draw();
    const pair = pairs.get(queue[position]);
    if (position >= queue.length && !isSaving) showEnd();
    if (pair && isOnPair() && !isSaving) (showPair(pair), editor.tellOfOthersEdit(pair));
  }
  if (!ordered || isOrderStale()) await reorder();
}

function showFailure(error) {
  if (state) training.show({ ...state, training: { ...state.training, state: "unknown" } });
  showNotices(`${error.message} What was saved is safe, and the page keeps trying.`);
  if (!queue) viewer.say("warning", "The pairs cannot be loaded", error.message);
}

// Wiring

const commands = {
  save: deliberate(saveCaption),
  noChange: deliberate(saveNoChange),
  skip: deliberate(skip),
  undo,
  next: () => move(1),
  previous: () => move(-1),
  edit: () => editor.focus(true),
  correct: () => panel.take(0),
  first: () => panel.take(1),
  second: () => panel.take(2),
  third: () => panel.take(3),
  view: () => viewer.nextMode(),
  boxes: () => viewer.toggleBoxes(),
  region: () => viewer.nextRegion(),
  zoomIn: () => viewer.zoomBy(1.5),
  zoomOut: () => viewer.zoomBy(1 / 1.5),
  fit: () => viewer.fit(),
  panLeft: () => viewer.panBy(60, 0),
  panRight: () => viewer.panBy(-60, 0),
  panUp: () => viewer.panBy(0, 60),
  panDown: () => viewer.panBy(0, -60),
  dividerLeft: () => viewer.moveDivider(-5),
  dividerRight: () => viewer.moveDivider(5),
  train: () => training.open(),
  search: () => choice.search.select(),
  help: () => byId("keys").showModal(),
};
listenForKeys(commands, () => editor.isResting);
const buttons = { "no-change": "noChange", skip: "skip", undo: "undo", next: "next", previous: "previous", "open-keys": "help" };
for (const id in buttons) byId(id).onclick = commands[buttons[id]];
byId("open-list").onclick = () => document.body.classList.toggle("listing") && list.reveal();
// The second click of a double one would undo, remove or choose one more.
const isRepeated = (event) => event.detail > 1 && event.target.closest("#undo, .line button, .option");
document.addEventListener("click", (event) => isRepeated(event) && event.stopPropagation(), { capture: true });
// Or Enter would press the clicked button again.
document.addEventListener("click", (event) => event.detail && event.target.closest("main button, .item") && editor.focus());
for (const dialog of document.querySelectorAll("dialog")) dialog.onclose = () => editor.focus();

let searching;
choice.oninput = (event) => {
  clearTimeout(searching);
  searching = setTimeout(() => startQueue().catch(showFailure), event.target === choice.search ? 200 : 0);
};
choice.onpointerdown = choice.onkeydown = (event) => {
  // A filter that is chosen with the mouse gives the keyboard back to the caption.
  choice.onchange = event.pointerType ? ({ target }) => target.matches("select") && target.blur() : null;
};
choice.onsubmit = (event) => {
  event.preventDefault();
  document.body.classList.remove("listing");
  editor.focus(true);
};

for (const [name, value] of new URLSearchParams(location.hash.slice(1))) {
  const field = choice.elements.namedItem(name);
  if (field && (!field.options || [...field.options].some((option) => option.value === value))) field.value = value;
}
showPair(null);
showPosition(0, 0);
viewer.say("spinner", "", "Loading the pairs");
poll();
