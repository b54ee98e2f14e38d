// The service's page: two images in, the sentence and the boxes out.

import { doubtNotices, meters } from "./answer.js";
import { api, request } from "./api.js";
import { byId, element, fill, notice, waiting } from "./dom.js";
import { Viewer, decoded } from "./viewer.js";

const SIDES = ["before", "after"];
const files = {};
const viewer = new Viewer(byId("stage"), byId("tools"));
let about = null;
let asking = null;

function showHealth(text, kind) {
  Object.assign(byId("health"), { textContent: text, className: `pill ${kind}` });
}

async function watch() {
  const wasReady = about?.ready;
  about = await api("page/about").catch((error) => void fill(byId("limit"), error.status === 403 && notice(error.message, "bad")));
  setTimeout(watch, about?.ready ? 5000 : 1000);
  if (!about) return showHealth("No connection", "bad");
  showHealth(...(about.ready ? ["Ready", "good"] : ["Loading the model", "caution"]));
  // Through a pipe, since other users can read curl's arguments.
  const curl = about.needs_token ? `echo "Authorization: Bearer $DIFFJAX_TOKEN" | curl -H @-` : "curl";
  const texts = {
    model: about.name,
    curl: `${curl} -F before=@before.jpg -F after=@after.jpg ${new URL("v1/caption", location)}`,
    limit: `PNG, JPEG, TIFF, WebP and others, up to ${about.max_upload_mb} MB together.`,
  };
  for (const id in texts) if (byId(id).textContent !== texts[id]) byId(id).textContent = texts[id];
  if (about.ready && !wasReady && !asking) describe();
}

/** Two files at once go in the order of their names, but "before" comes before "after". */
function give(side, given) {
  const rank = (file) => file.name.replace(/before/i, "0").replace(/after/i, "1");
  const sorted = [...given].sort((a, b) => rank(a).localeCompare(rank(b), undefined, { numeric: true }));
  if (sorted.length > 1) [files.before, files.after] = sorted;
  else if (sorted.length) files[side] = sorted[0];
  describe();
}

function showFiles() {
  for (const side of SIDES) {
    const zone = byId(side).parentNode;
    zone.classList.toggle("filled", Boolean(files[side]));
    zone.lastElementChild.textContent = files[side]?.name ?? "Drop an image, or choose one";
  }
  byId("swap").disabled = !(files.before || files.after);
}

async function describe() {
  showFiles();
  asking?.abort();
  asking = null;
  if (!(files.before && files.after)) return;
  byId("result").hidden = false;
  byId("seeing").hidden = byId("raw").hidden = true;
  if (about && !about.ready) return fill(byId("answer"), waiting("The model is loading. Your images are next."));
  fill(byId("answer"), waiting("Comparing the images"));
  const { signal } = (asking = new AbortController());
  const body = new FormData();
  for (const side of SIDES) body.append(side, files[side]);
  const send = (path) => request(path, { method: "POST", body, signal });
  try {
    if (about && files.before.size + files.after.size > about.max_upload_mb * 1e6) {
      throw new Error(`Together, these files are over the limit of ${about.max_upload_mb} MB.`);
    }
    const sides = await decoded(await (await send("page/pictures")).json());
    signal.throwIfAborted();
    byId("seeing").hidden = false;
    viewer.show(sides);
    const response = await send("v1/caption");
    showAnswer(await response.json(), response.headers.get("Diffjax-Doubts").split(",").filter(Boolean));
  } catch (error) {
    if (signal.aborted) return;
    const mayPass = error.status === 0 || error.status >= 500;
    fill(byId("answer"), notice(error.message, "bad", mayPass && element("button", { onclick: describe }, "Try again")));
  }
}

function showAnswer(answer, doubts) {
  viewer.setRegions(answer.regions ?? []);
  const others = answer.alternatives.map((text) => element("li", { dir: "auto" }, text));
  fill(
    byId("answer"),
    element("p.sentence", { id: "caption", dir: "auto" }, answer.caption),
    meters(answer),
    doubtNotices(doubts),
    others.length > 0 && element("div", element("h3.heading", "Alternatives"), element("ul", others)),
  );
  byId("raw").hidden = false;
  byId("raw").lastChild.textContent = JSON.stringify(answer, null, 1);
}

for (const side of SIDES) {
  const [input, zone] = [byId(side), byId(side).parentNode];
  input.onchange = () => {
    give(side, input.files);
    input.value = ""; // so that the same file can be chosen again
  };
  zone.ondragover = () => zone.classList.add("over");
  zone.ondragleave = zone.ondrop = () => zone.classList.remove("over");
}
const openSide = () => (files.before ? "after" : "before");
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => {
  event.preventDefault();
  give(event.target.closest?.(".drop")?.firstElementChild.id ?? openSide(), event.dataTransfer.files);
};
document.onpaste = (event) => give(openSide(), event.clipboardData.files);
byId("swap").onclick = () => {
  [files.before, files.after] = [files.after, files.before];
  describe();
};
byId("openapi").onclick = async () => {
  const response = await request("openapi.json").catch(() => null); // A link would lack the token.
  if (response) open(URL.createObjectURL(await response.blob()));
};
watch();
