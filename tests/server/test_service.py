import io
import json
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import httpx
import pytest
from PIL import Image

from diffjax.inference.captioner import Captioner
from diffjax.records import Caption, Tile
from diffjax.server import schema
from diffjax.server.access import Access
from diffjax.server.batcher import Batcher
from diffjax.server.model import smallest_worthwhile_batch
from diffjax.server.service import Service, service_app
from tests import yards
from tests.server.stand_ins import Parrot, serving, until


def files_of(number):
    files = {"before": io.BytesIO(), "after": io.BytesIO()}
    for file, image in zip(files.values(), yards.draw(number), strict=False):
        image.save(file, "PNG")
    return {side: file.getvalue() for side, file in files.items()}


FILES = files_of(0)


@pytest.fixture(scope="module")
def served():
    service = Service("run", max_queue=2, max_upload_mb=0.5)
    with serving(service_app(service, Access())) as client:
        yield service, client


@pytest.fixture
def service(served):
    served[0].model = model = Parrot()
    yield served[0]
    model.may_answer.set()


@pytest.fixture
def client(served, service):
    return served[1]


def begin_request(url, header, body=b""):
    """A connection on which a request has been sent only so far."""
    connection = socket.create_connection((url.host, url.port), timeout=120)
    start = "POST /v1/caption HTTP/1.1\r\nHost: localhost\r\n"
    kind = "Content-Type: multipart/form-data; boundary=x\r\n"
    connection.sendall(f"{start}{kind}{header}\r\n\r\n".encode() + body)
    return connection


def form_of(files):
    return httpx.Request(
        "POST", "/", files=files, headers={"Content-Type": "multipart/form-data; boundary=x"}
    ).read()


def test_it_is_not_healthy_before_it_is_warm(service, client):
    assert client.get("healthz").json() == {"status": "ok"}
    service.model = None
    assert client.get("healthz").status_code == 503
    assert client.post("v1/caption", files=FILES).status_code == 503


def test_bad_input_gets_its_cause(client, tmp_path):
    (path := tmp_path / "image.png").write_bytes(FILES["after"])
    before, multipart = {"before": FILES["before"]}, "multipart/form-data; boundary=x"
    for request, status, cause in [
        ({"json": {"before": str(path), "after": str(path)}}, 415, "multipart"),
        ({"files": before}, 422, "`after`"),
        ({"files": before, "data": {"after": str(path)}}, 422, "`after` is text"),
        ({"files": before, "data": {"after": f"{client.base_url}healthz"}}, 422, "`after` is text"),
        (
            {"files": before | {"after": (str(path), str(path).encode())}},
            422,
            "after: is not an image",
        ),
        ({"files": before | {"after": b""}}, 422, "after: is not an image"),
        ({"files": FILES | {"before": FILES["before"][:200]}}, 422, "before: cannot be read"),
        ({"files": [*FILES.items(), *before.items()]}, 422, "has 2"),
        ({"files": FILES, "data": {"tile": "64"}}, 422, "`tile` is unknown"),
        ({"content": b"rubbish", "headers": {"Content-Type": multipart}}, 400, "multipart"),
        ({"files": before | {"after": bytes(600_000)}}, 413, "0.5 MB"),
    ]:
        answer = client.post("v1/caption", **request)
        assert (answer.status_code, cause in answer.json()["error"]) == (status, True), answer.text
    assert client.get("v1/caption").status_code == 405
    assert client.post("v1/caption", files=FILES).headers["Diffjax-Doubts"] == "unfamiliar"


def test_a_large_upload_is_refused_before_it_has_been_sent(client):
    part = form_of({"before": bytes(600_000)})[:-20]
    chunked = ("Transfer-Encoding: chunked", f"{len(part):x}\r\n".encode() + part + b"\r\n")
    for start in [("Content-Length: 9000000000",), chunked]:
        with begin_request(client.base_url, *start) as connection:
            assert connection.recv(12) == b"HTTP/1.1 413"


def test_a_full_queue_answers_503_and_a_client_that_leaves_frees_its_place(service, client):
    service.model.may_answer.clear()
    body = form_of(FILES)
    one, other = (
        begin_request(client.base_url, f"Content-Length: {len(body)}", body) for _ in "12"
    )
    until(lambda: service.under_way == 2)
    answer = client.post("v1/caption", files=FILES)
    assert (answer.status_code, answer.headers["Retry-After"]) == (503, "1")
    with begin_request(client.base_url, f"Content-Length: {len(body)}") as unsent:
        assert unsent.recv(12) == b"HTTP/1.1 503"
    assert client.get("healthz").is_success
    other.close()
    until(lambda: service.under_way == 1)
    service.model.may_answer.set()
    with one:
        assert one.recv(12) == b"HTTP/1.1 200"


def test_stalled_uploads_give_their_places_away(service, client):
    until(lambda: not service.under_way)
    first, second = (begin_request(client.base_url, "Content-Length: 9000") for _ in "12")
    with first, second:
        until(lambda: service.under_way == 2)
        until(lambda: client.post("v1/caption", files=FILES).is_success, 60)
        assert first.recv(12) == b"HTTP/1.1 408"
    until(lambda: not service.under_way)


def test_a_small_file_of_a_vast_image_is_refused_undecoded(client):
    Image.new("1", (12_000, 12_000)).save(vast := io.BytesIO(), "PNG")
    answer = client.post("v1/caption", files=dict.fromkeys(FILES, vast.getvalue()))
    assert answer.status_code == 413 and "--max_megapixels=128" in answer.text


def test_only_a_probe_may_come_by_any_name(client):
    headers = {"Host": "pod.internal"}
    assert client.get("healthz", headers=headers).is_success
    assert client.get("page/about", headers=headers).status_code == 403


def test_the_description_has_the_request_and_every_field(client):
    operation = client.get("openapi.json").json()["paths"]["/v1/caption"]["post"]
    form = operation["requestBody"]["content"]["multipart/form-data"]["schema"]
    assert form["required"] == ["before", "after"]
    assert "0.5 MB" in operation["responses"]["413"]["description"]
    whole = Caption("a", aligned=True, tiles=(Tile((0, 0, 1, 1), Caption("b")),)).to_dict()
    assert schema.Caption(**whole).model_dump(exclude_unset=True) == whole


@pytest.mark.parametrize(("token", "security"), [("", None), ("sesame", [{"token": []}])])
def test_the_description_says_whether_a_token_is_needed(token, security):
    paths = service_app(Service("run"), Access(token=token)).openapi()["paths"]
    assert paths["/v1/caption"]["post"].get("security") == security
    assert "security" not in paths["/healthz"]["get"]


def test_doubts():
    doubts = Captioner(SimpleNamespace(denies_change=lambda x: x.text == "no change")).doubts
    assert doubts(Caption("no change", changed=True, reversed=True)) == ["missed_change"]
    assert doubts(Caption("a van came", changed=False)) == ["false_alarm"]
    unaligned = Caption("a van came", changed=True, aligned=False, reversed=True)
    assert doubts(unaligned) == ["unaligned", "reversed"]
    assert doubts(Caption("a van came", changed=True)) == doubts(Caption("no change")) == []


def test_what_waits_goes_together_and_a_bad_item_fails_alone():
    batches, may_go_on = [], threading.Event()

    def work(items):
        batches.append(items)
        may_go_on.wait()
        return [12 // item for item in items]

    batcher = Batcher(work, fewest=3, most=4, threads=1)
    first = batcher.submit(12)
    until(lambda: batches)
    futures = [batcher.submit(item) for item in (1, 0, 5, 2, 3, 4)]
    futures.pop(2).cancel()
    may_go_on.set()
    batcher.close()
    assert isinstance(futures.pop(1).exception(), ZeroDivisionError)
    assert [future.result() for future in (first, *futures)] == [1, 12, 6, 4, 3]
    assert batches == [[12], [1, 0, 2], [1], [0], [2], [3], [4]]


@pytest.mark.parametrize(("padding", "each", "fewest"), [(1, 0, 2), (3, 0.5, 6), (3, 1, 32)])
def test_a_batch_is_used_from_where_it_is_quicker(padding, each, fewest):
    assert smallest_worthwhile_batch(lambda n: padding + n * each if n > 1 else 1, 32) == fewest


def test_a_missing_run_ends_the_command(cli, tmp_path):
    earlier = signal.getsignal(signal.SIGTERM)
    status, _, errors = cli("serve", f"--workdir={tmp_path}", "--port=0")
    assert status == 1 and "not a run" in errors and signal.getsignal(signal.SIGTERM) == earlier


@pytest.mark.slow
def test_the_command_answers_as_caption_does_and_finishes_on_sigterm(started, cli, yard_run):
    def printed(number):
        images = (yard_run.parent / side / f"{number}.png" for side in ("before", "after"))
        return json.loads(cli("caption", f"--workdir={yard_run}", *images, "--json")[1])

    with (
        started("serve", f"--workdir={yard_run}", "--port=0") as (process, url),
        httpx.Client(base_url=url, timeout=120, trust_env=False) as client,
    ):

        def asked(number):
            return client.post("v1/caption", files=files_of(number)).json()

        until(lambda: client.get("healthz").is_success)
        alone = list(map(asked, range(100, 112)))
        assert alone[:2] == [printed(100), printed(101)] and alone[0]["regions"]
        with ThreadPoolExecutor(12) as pool:
            together = list(pool.map(asked, range(100, 112)))
        assert [x["caption"] for x in together] == [x["caption"] for x in alone]
        chances = [x["change_probability"] for x in alone]
        assert [x["change_probability"] for x in together] == pytest.approx(chances, abs=1e-3)

        body = form_of(files_of(100))
        headers = f"Content-Length: {len(body)}\r\nExpect: 100-continue"
        with (
            begin_request(client.base_url, headers) as connection,
            connection.makefile("rb") as reply,
        ):
            assert reply.readline().startswith(b"HTTP/1.1 100")
            process.terminate()
            with pytest.raises(httpx.TransportError):
                until(lambda: not client.get("healthz").is_success)
            connection.sendall(body)
            assert json.loads(reply.read().rpartition(b"\r\n\r\n")[2]) == alone[0]
        assert process.wait(120) == 0
