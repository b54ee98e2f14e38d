"""The user's own model, as a stand-in on loopback."""

import csv
import io
import json
import shutil
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
from PIL import Image

import diffjax
from diffjax.errors import DataError, SettingsError
from diffjax.inference.describing import endpoint
from diffjax.server.review.worker import Worker
from diffjax.server.review.worker_config import WorkerConfig
from tests.inference.test_measured import SENTENCES, edited
from tests.server.stand_ins import until

ANSWER = "the price of basil rose"


def saying(text, finish_reason="stop"):
    message = {"role": "assistant", "content": text}
    return 200, json.dumps({"choices": [{"message": message, "finish_reason": finish_reason}]})


class StandIn(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.asked.append((self.headers, body))
        status, reply = self.server.replies.pop(0) if self.server.replies else saying(ANSWER)
        if not status:
            return time.sleep(1)
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write(reply.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.delenv("DIFFJAX_API_KEY", raising=False)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), StandIn) as server:
        server.asked, server.replies = [], []
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        server.flags = f"--endpoint={server.url}", "--language_model=mine"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def caption(server, name="price"):
    return diffjax.load(endpoint=server.url, language_model="mine").caption(*edited(name))


def test_it_gets_the_crops_and_what_was_measured_and_words_each_region(server):
    server.replies = [
        saying("<think>Hm.</think>Here they are:\n1. a tool was renamed.\n2. a price fell")
    ]
    found = caption(server, "two-edits")
    assert (found.text, found.wording) == ("a tool was renamed; a price fell", "endpoint")
    assert [region.phrase for region in found.regions] == found.text.split("; ")
    ((_, body),) = server.asked
    parts = body["messages"][0]["content"]
    assert body["model"] == "mine" and sum(x["type"] == "image_url" for x in parts) == 4
    assert '"Shears" became "Scissors"' in parts[1]["text"]


def test_nothing_is_sent_for_an_unchanged_pair_or_unasked(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    assert caption(server, "half-a-pixel").text == "no change"
    assert diffjax.load().caption(*edited("price")).wording == "measured" and not server.asked


@pytest.mark.parametrize("key", ["", "ours"])
def test_no_other_key_is_sent(server, monkeypatch, key):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "theirs")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Key: theirs\nAuthorization: Bearer theirs")
    monkeypatch.setenv("DIFFJAX_API_KEY", key)
    caption(server)
    ((headers, _),) = server.asked
    assert "theirs" not in str(headers) and headers["Authorization"] == (
        (key and "Bearer ours") or None
    )


FAULTS = {
    "a rate limit": (429, "{}"),
    "a crash": (500, "{}"),
    "no JSON": (200, "<html>"),
    "no choices": (200, '{"choices": []}'),
    "no text": saying(None),
    "cut short": saying("the price of", "length"),
    "an essay": saying("word " * 200),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_retried_and_then_an_error(server, fault):
    server.replies = [FAULTS[fault]] * 2
    assert caption(server).text == ANSWER and len(server.asked) == 3
    server.replies = [FAULTS[fault]] * 9
    with pytest.raises(DataError, match="gave no caption"):
        caption(server)
    assert len(server.asked) == 3 + 4


def test_a_time_out_is_retried(server, monkeypatch):
    monkeypatch.setattr(endpoint, "_SECONDS", 0.5)
    server.replies = [(0, "")]
    assert caption(server).text == ANSWER and len(server.asked) > 1


def test_a_refusal_names_the_variable_and_hides_the_key(server, monkeypatch):
    monkeypatch.setenv("DIFFJAX_API_KEY", "sesame")
    server.replies = [(401, '{"error": {"message": "sesame is wrong"}}')]
    with pytest.raises(DataError, match="DIFFJAX_API_KEY") as error:
        caption(server)
    assert "sesame" not in str(error.value) and len(server.asked) == 1


@pytest.mark.parametrize("answer", ["No change.", "a price rose\na cat appeared"])
def test_an_answer_can_neither_deny_the_changes_nor_add_to_them(server, answer):
    server.replies = [saying(answer)]
    assert caption(server).text == SENTENCES["price"]


@pytest.mark.parametrize(
    "options",
    [
        {"endpoint": "localhost:1", "language_model": "mine"},
        {"endpoint": "http://me:secret@localhost:1", "language_model": "mine"},
        {"endpoint": "http://localhost:1"},
        {"endpoint": "http://localhost:1", "language_model": "mine", "workdir": "run"},
    ],
)
def test_bad_flags_are_refused(options):
    with pytest.raises(SettingsError, match="--endpoint"):
        diffjax.load(**options)


@pytest.mark.slow
def test_a_job_goes_past_an_error_and_asks_nothing_twice(server, cli, tmp_path):
    for name in ("clock", "label", "price"):
        for side, file in zip("ab", edited(name), strict=True):
            (tmp_path / side).mkdir(exist_ok=True)
            shutil.copy(file, tmp_path / side / f"{name}.png")
    output = tmp_path / "out.csv"
    job = "caption", tmp_path / "a", tmp_path / "b", f"--output={output}", *server.flags

    def captions():
        return [
            row["caption"] for row in csv.DictReader(output.read_text("utf-8-sig").splitlines())
        ]

    server.replies = [saying("a new time"), (400, "{}")]
    assert cli(*job)[0] == 1 and captions() == ["a new time", "", ANSWER]
    assert cli(*job)[0] == 0 and captions() == ["a new time", ANSWER, ANSWER]
    assert len(server.asked) == 4


@pytest.mark.slow
def test_serve_needs_no_run_and_ignores_what_a_request_says(server, started):
    files = dict(zip(("before", "after"), (x.read_bytes() for x in edited("price")), strict=True))
    with (
        started("serve", "--port=0", *server.flags) as (_, url),
        httpx.Client(base_url=url, timeout=120, trust_env=False) as client,
    ):
        until(lambda: client.get("healthz").is_success)
        assert client.post("v1/caption", files=files).json()["caption"] == ANSWER
        quiet = client.post(
            "v1/caption", files=files, data={"ignore": ["550,270,225,38", "0,0,5,5"]}
        ).json()
        assert not quiet["changed"] and quiet["not_compared"] and len(server.asked) == 1
        named = client.post("v1/caption", files=files, data={"ignore": str(edited("price")[0])})
        assert named.status_code == 422 and "X,Y,WIDTH,HEIGHT" in named.text
        Image.new("L", (1100, 808), 255).save(everything := io.BytesIO(), "PNG")
        masked = client.post("v1/caption", files=files | {"ignore": everything.getvalue()})
        assert masked.status_code == 422 and "--ignore leaves" in masked.text


@pytest.mark.slow
def test_review_suggests_its_words(server):
    worker = Worker(WorkerConfig(endpoint=endpoint.Endpoint(server.url, "mine")))
    try:
        assert worker(*map(str, edited("price")))["answer"]["caption"] == ANSWER
    finally:
        worker.close()
