// Asking the server. The tab keeps the token, since a cookie would go to every port of the host.

import { element } from "./dom.js";

let project = "";

/** From now on, a server of any other project refuses this page. */
export function bindTo(id) {
  project = id;
}

/** What this tab keeps for its project across a reload. */
export const kept = {
  get: (name) => JSON.parse(sessionStorage.getItem(`${project} ${name}`)),
  set: (name, value) => sessionStorage.setItem(`${project} ${name}`, JSON.stringify(value)),
  forget: (name) => sessionStorage.removeItem(`${project} ${name}`),
};

/** The response, or an error with the server's own words and its `status`. */
export async function request(path, options = {}) {
  const token = sessionStorage.getItem("token") ?? "";
  const headers = { "Diffjax-Token": token, "Diffjax-Project": project, ...options.headers };
  let response;
  try {
    response = await fetch(path, { ...options, headers });
  } catch {
    throw Object.assign(new Error("The server does not answer. Is it still running?"), { status: 0 });
  }
  if (response.ok) return response;
  let { error } = await response.json().catch(() => ({}));
  if (response.status === 401) {
    error = "The server needs its token.";
    if (token === (sessionStorage.getItem("token") ?? "")) askForToken(Boolean(token));
  }
  throw Object.assign(new Error(error ?? `The server answered ${response.status}.`), { status: response.status });
}

export async function api(path, method = "GET", values = undefined) {
  const json = values && { body: JSON.stringify(values), headers: { "Content-Type": "application/json" } };
  const response = await request(path, { method, ...json });
  return response.status === 204 ? null : response.json();
}

/** The token itself, or an address that holds it. */
function keepToken(text) {
  const token = (URL.canParse(text) && new URL(text).searchParams.get("token")) || text;
  sessionStorage.setItem("token", token.replace(/[^!-~]/g, "?")); // which a header can carry
}

/** Both pages keep asking the server, and so go on by themselves. */
function askForToken(wasRefused) {
  if (document.getElementById("token")) return;
  const field = element("input", { id: "token", type: "password", placeholder: "Address or token", required: "" });
  const form = element(
    "form",
    { method: "dialog", onsubmit: () => keepToken(field.value.trim()) },
    element("h2", wasRefused ? "This server has another token" : "This server needs its token"),
    element("label.quiet", { for: "token" }, "Paste the address that it printed when it started."),
    field,
    element("button.primary", "Open"),
  );
  const dialog = element("dialog.gate", { onclose: () => dialog.remove() }, form);
  document.body.append(dialog);
  dialog.showModal();
}

if (new URLSearchParams(location.search).get("token")) {
  keepToken(location.href);
  history.replaceState(null, "", location.pathname + location.hash);
}
