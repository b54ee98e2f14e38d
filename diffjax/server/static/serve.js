// The service's page: two images in, the sentence and the marks out.

import { doubtNotices, meters } from "./answer.js";
import { api, request } from "./api.js";
import { byId, element, fill, notice, waiting } from "./dom.js";
import { Drops, SIDES } from "./drops.js";
import { Viewer, decoded } from "./viewer.js";

const viewer = new Viewer(byId("stage"), byId("tools"), byId("changes"));
const drops = new Drops(describe, async (file) => (await picturesOf({ before: file, after: file })).after.url);
let about = null;
let asking = null;

function send(path, files, signal) {
  const body = new FormData();
  for (const side of SIDES) body.append(side, files[side]);
  return request(path, { method: "POST", body, signal });
}

async function picturesOf(files, query = "", signal = undefined) {
  return (await send(`page/pictures?${query}`, files, signal)).json();
}

function showHealth(text, kind) {
  Object.assign(byId("health"), { textContent: text, className: `pill ${kind}` });
}

async function watch() {
  const wasReady = about?.ready;
  let status;
  about = await api("page/about").catch((error) => {
    status = error.status;
    fill(byId("limit"), status === 403 && notice(error.message, "bad"));
  });
  setTimeout(watch, about?.ready ? 5000 : 1000);
  if (!about) return showHealth({ 401: "Needs its token", 403: "Refused" }[status] ?? "No connection", "bad");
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

async function describe() {
  const { files } = drops;
  asking?.abort();
  asking = null;
  byId("seeing").hidden = byId("raw").hidden = true;
  if ((byId("result").hidden = !(files.before && files.after))) return;
  if (about && !about.ready) return fill(byId("answer"), waiting("The model is loading. Your images are next."));
  fill(byId("answer"), waiting("Comparing the images"));
  const { signal } = (asking = new AbortController());
  try {
    if (about && files.before.size + files.after.size > about.max_upload_mb * 1e6) {
      throw new Error(`Together, these files are over the limit of ${about.max_upload_mb} MB.`);
    }
    const pictures = await decoded(await picturesOf(files, "", signal));
    signal.throwIfAborted();
    byId("seeing").hidden = false;
    viewer.show(pictures, (query) => picturesOf(files, query));
    const response = await send("v1/caption", files, signal);
    showAnswer(await response.json(), response.headers.get("Diffjax-Doubts").split(",").filter(Boolean));
  } catch (error) {
    // A refusal that comes during the upload looks to a browser like a dead server.
    const cut = () => "The server broke the upload off. It may be busy, or a proxy may allow only smaller files.";
    const cause = error.status === 0 ? await api("page/about").then(cut, ({ message }) => message) : error.message;
    if (signal.aborted) return;
    asking = null;
    const mayPass = [0, 401, 408].includes(error.status) || error.status >= 500;
    fill(byId("answer"), notice(cause, "bad", mayPass && element("button", { onclick: describe }, "Try again")));
  }
}

function showAnswer(answer, doubts) {
  viewer.setAnswer(answer);
  const others = answer.alternatives.map((text) => element("li", { dir: "auto" }, text));
  const tile = ({ box, caption }) => element("li", `x ${box[0]}, y ${box[1]}: `, element("bdi", caption));
  const tiles = (answer.tiles ?? []).filter(({ changed }) => changed).map(tile);
  fill(
    byId("answer"),
    element("p.sentence", { id: "caption", dir: "auto" }, answer.caption),
    meters(answer),
    doubtNotices(doubts),
    tiles.length > 1 && element("div", element("h3.heading", "Tiles that changed"), element("ul", tiles)),
    others.length > 0 && element("div", element("h3.heading", "Alternatives"), element("ul", others)),
  );
  byId("raw").hidden = false;
  byId("raw").lastChild.textContent = JSON.stringify(answer, null, 1);
}

byId("openapi").onclick = async () => {
  const response = await request("openapi.json").catch(() => null); // A link would lack the token.
  if (response) open(URL.createObjectURL(await response.blob()));
};
watch();
