"""The routes of the review page, and its command."""

import base64
import contextlib
import functools
import io
import multiprocessing
import os
import re
import stat
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tifffile
from PIL import Image

from diffjax.datasets.pairs import read_pairs
from diffjax.errors import RunError
from diffjax.images import Levels, load_image
from diffjax.runs import RunFolder
from diffjax.server import web
from diffjax.server.review.choosing import most_useful_first
from diffjax.server.review.suggestions import Summary
from diffjax.server.review.worker import Worker
from diffjax.server.review.worker_config import WorkerConfig
from tests.server.stand_ins import Oracle, folder_store, reviewing, until, write_folders


def queue(client, **choice):
    return client.get("api/queue", params={"order": "table", "filter": "all"} | choice).json()


def numbers(client, **choice):
    return list(map(queue(client).index, queue(client, **choice)))


def put(client, number, *texts, action="caption", **more):
    pair = queue(client)[number]
    seen = client.get("api/pairs", params={"id": pair}).json()[0]["label"]
    label = {"captions": [{"text": text} for text in texts], **more}
    return client.put(f"api/pairs/{pair}", json={"seen": seen, "label": label, "action": action})


def state(client):
    return client.get("api/state").json()


def all_examined(client):
    client.get("api/suggestions", params={"id": queue(client)[0]})
    until(lambda: state(client)["model"]["examined"] == 8)


def test_the_words_tell_whether_anything_changed_unless_the_user_does(review):
    def saved(*arguments, **more):
        label = put(review, *arguments, **more).json()["label"]
        return [caption["text"] for caption in label["captions"]], label["changed"]

    assert saved(0, " a  red\nbox ", "a red box", "") == (["a red box"], True)
    assert saved(1, action="no_change") == (["there is no change"], False)
    assert saved(1, "Nothing has changed.") == (["Nothing has changed."], False)
    assert saved(1, "alles wie vorher", changed=False) == (["alles wie vorher"], False)
    assert saved(2, "alles wie vorher") == (["alles wie vorher"], True)
    assert saved(3, action="no_change") == (["there is no change"], False)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("x" * 10_001, "over the limit"), ("a\0b", "broken"), ('["a", "b"]', "as a list")],
)
def test_a_caption_that_train_would_refuse_is_not_saved(review, root, text, cause):
    answer = put(review, 0, text)
    assert answer.status_code == 422 and cause in answer.json()["error"]
    assert not (root / "pairs.csv").exists()


def test_filters_search_and_completions(review, root):
    all_examined(review)
    put(review, 0, "Ein Café ist weg")
    put(review, 1, "ein Haus ist weg")
    put(review, 2, "ein Haus ist weg")
    put(review, 4, skipped=True)
    assert numbers(review, filter="todo") == [3, 5, 6, 7]
    assert numbers(review, filter="skipped") == [4]
    assert numbers(review, filter="doubtful") == [3, 5]
    assert numbers(review, filter="unfamiliar") == [3]
    assert numbers(review, search="WEG cafe\u0301") == [0]
    assert numbers(review, search="07.png") == numbers(review, search="green appeared") == [7]
    assert numbers(review, filter="todo", order="useful")[:2] == [5, 3]
    offered = review.get("api/captions", params={"typed": "weg ein"}).json()
    assert offered == [["ein Haus ist weg", 2], ["Ein Café ist weg", 1]]
    assert "box" not in (root / "pairs.csv").read_text()


def test_the_order_prefers_pairs_unlike_the_labelled_and_each_other():
    places = {"done": 0, "twin": 1, "far": 200, "far twin": 199, "between": 100, "still": 2}
    summaries = {
        name: Summary(changed=name != "still", descriptor=bytes([at]))
        for name, at in places.items()
    }
    order = most_useful_first(["pending", *list(places)[1:]], ["done"], summaries)
    assert order[:2] == ["far", "between"] and order[-1] == "pending"

    summaries |= {
        str(at): Summary(changed=True, descriptor=bytes([at])) for at in range(20, 250, 20)
    }
    assert most_useful_first(list(summaries)[1:], ["done"], summaries)[3] == "still"


def test_nothing_waits_for_a_slow_model(review, oracle):
    oracle.may_answer.clear()
    pair = queue(review)[6]
    assert review.get("api/suggestions", params={"id": pair}).json() == {}
    assert (
        review.get(f"api/pairs/{pair}/pictures").is_success and put(review, 6, "a box").is_success
    )
    oracle.may_answer.set()
    until(lambda: review.get("api/suggestions", params={"id": pair}).json())
    assert 6 in oracle.asked[:2]


def test_suggestions_outlast_a_restart_but_not_a_new_image(root, oracle):
    with reviewing(folder_store(root).opened(), oracle) as client:
        all_examined(client)
    Image.new("RGB", (32, 24)).save(root / "after/02.png")
    with reviewing(folder_store(root).opened(), again := Oracle()) as client:
        until(lambda: len(client.get("api/suggestions", params={"id": queue(client)}).json()) == 8)
    assert again.asked == [2]


def test_a_worker_starts_when_asked_and_says_why_it_cannot_answer(tmp_path):
    others = set(multiprocessing.active_children())
    with contextlib.closing(Worker(WorkerConfig(workdir=tmp_path))) as worker:
        assert set(multiprocessing.active_children()) <= others
        with pytest.raises(RunError, match=r"has no config\.json"):
            worker("a.png", "b.png")
        (process,) = set(multiprocessing.active_children()) - others
        process.kill()
        with pytest.raises(RunError, match="process has ended"):
            worker("a.png", "b.png")


def test_closing_ends_a_busy_worker():
    others = set(multiprocessing.active_children())
    worker = Worker(WorkerConfig(), prepare=functools.partial(time.sleep, 600))
    with ThreadPoolExecutor(1) as pool, contextlib.closing(worker):
        asked = pool.submit(worker, "a.png", "b.png")
        until(lambda: set(multiprocessing.active_children()) - others)
    assert isinstance(asked.exception(), RunError)


def test_scientific_images_appear_as_the_model_sees_them(tmp_path, oracle):
    bands = np.random.default_rng(0).integers(0, 4096, (20, 30, 5), np.uint16)
    for side in ("before", "after"):
        (tmp_path / side).mkdir()
        tifffile.imwrite(
            tmp_path / side / "00.tif", bands, photometric="minisblack", planarconfig="contig"
        )
    config = WorkerConfig(bands="4,3,2", value_range="0,4095")
    with reviewing(folder_store(tmp_path).opened(), oracle, config) as client:
        shown = client.get(f"api/pairs/{queue(client)[0]}/pictures").json()["after"]
    picture = Image.open(io.BytesIO(base64.b64decode(shown["url"].partition(",")[2])))
    seen = load_image(tmp_path / "after/00.tif", Levels("4,3,2", "0,4095"))
    assert shown["size"] == [30, 20] and np.array_equal(picture, seen)


def test_only_the_tables_images_are_served(review, root):
    Image.new("RGB", (8, 8)).save(root / "private.png")
    paths = ["api/pairs/private.png/pictures", "api/pairs/..%2Fprivate.png/thumbnail"]
    paths += ["static/..%2Fweb.py", "before/00.png", "pairs.csv", state(review)["report"]]
    assert [review.get(path).status_code for path in paths] == [404] * len(paths)
    assert (
        review.get(f"api/pairs/{queue(review)[0]}/thumbnail").headers["content-type"]
        == "image/jpeg"
    )


def test_nothing_of_the_users_is_answered_without_the_token(review):
    pair, stranger = queue(review)[0], {"Authorization": ""}
    paths = ["api/state", "api/queue", f"api/pairs?id={pair}", "api/captions", "report/guess"]
    paths += [f"api/pairs/{pair}/pictures", f"api/pairs/{pair}/thumbnail", "static/..%2Fapi/state"]
    answers = [review.get(path, headers=stranger) for path in paths]
    answers += [review.put(f"api/pairs/{pair}", headers=stranger)]
    answers += [review.post("api/training", headers=stranger)]
    assert {answer.status_code for answer in answers} == {401}


@pytest.fixture
def log(cli, root, monkeypatch):
    """What the command wrote into a file that everyone could read, before it would have served."""
    monkeypatch.delenv("DIFFJAX_TOKEN", raising=False)
    (log := root / "job.out").touch(0o644)

    def run(server, listener, announce):
        with log.open("w") as file, contextlib.redirect_stdout(file):
            announce()

    monkeypatch.setattr(web, "run", run)
    cli("review", root / "before", root / "after", f"--output={root / 'pairs.csv'}", "--port=0")
    return log


def test_the_command_makes_up_a_token_on_loopback(log):
    assert re.search(r"http://127\.0\.0\.1:\d+/\?token=\S{32}", log.read_text())


@pytest.mark.skipif(os.name != "posix", reason="needs file modes")
def test_other_users_can_read_neither_the_token_nor_the_reviews_folder(log, root, oracle):
    folder = root / "pairs.review"
    assert [stat.S_IMODE(path.stat().st_mode) for path in (log, folder)] == [0o600, 0o700]
    folder.chmod(0o770)  # to share it with a group
    with reviewing(folder_store(root).opened(), oracle):
        assert stat.S_IMODE(folder.stat().st_mode) == 0o770


@pytest.mark.slow
def test_training_needs_enough_pairs_can_be_stopped_and_says_why_it_failed(tmp_path, oracle):
    root, flags = write_folders(tmp_path, 22), ["--steps=0"]
    with reviewing(folder_store(root).opened(), oracle, train_flags=flags) as client:

        def ended():
            return until(lambda: "seconds" not in (now := state(client)["training"]) and now)

        for number in range(19):
            put(client, number, "a box")
        put(client, 21, skipped=True)
        assert "19 of at least 20" in client.post("api/training").json()["error"]
        put(client, 19, "a box")
        assert client.post("api/training").json()["training"]["cautions"]
        assert ended()["state"] == "failed" and "--steps" in ended()["error"]

        flags.clear()
        assert client.post("api/training").json()["training"]["state"] == "running"
        assert "already" in client.post("api/training").json()["error"]
        client.delete("api/training")
        assert ended()["state"] == "stopped"
    pairs = read_pairs(root / "pairs.review/runs/1.csv").pairs
    own = {pair.id for pair in read_pairs(root / "pairs.csv").pairs if any(pair.captions)}
    assert {pair.id for pair in pairs} == own and all(pair.after.exists() for pair in pairs)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("before after", "--output must be given"),
        ("before --output=p.csv", "two folders"),
        ("before gone --output=p.csv", "gone is not a folder"),
        ("before after --output=p.xlsx", "ends in .csv"),
        ("--data=gone.csv --output=p.csv", "does not exist"),
        ("--data=other.csv --output=other.csv --columns=before:a", "Name another --output"),
        ("before after --output=other.csv", "no column 'before'"),
        ("before after --output=p.csv --workdir=before", "not a run"),
        ("before after --output=p.csv --train_flags=--data=x", "neither --data"),
        ("before after --output=p.csv --bands=red", "three bands"),
    ],
)
def test_the_command_names_a_mistake(cli, root, monkeypatch, arguments, cause):
    monkeypatch.chdir(root)
    (root / "other.csv").write_text("x,y\n1,2\n")
    status, _, errors = cli("review", *arguments.split(), "--port=0")
    assert status and cause in errors
    assert (root / "other.csv").read_text() == "x,y\n1,2\n"


def test_an_image_that_is_replaced_with_its_size_and_date_is_looked_at_again(review, root, oracle):
    pair, image = queue(review)[0], root / "after/00.png"
    until(lambda: review.get(f"api/suggestions?id={pair}").json())
    facts = image.stat()
    image.write_bytes(image.read_bytes())
    os.utime(image, ns=(facts.st_atime_ns, facts.st_mtime_ns))
    until(lambda: review.get(f"api/suggestions?id={pair}").json())
    assert oracle.asked.count(0) == 2


def test_damaged_suggestions_are_computed_again(root, oracle):
    for _ in range(2):
        with reviewing(folder_store(root).opened(), oracle) as client:
            until(lambda: client.get("api/state").json()["model"]["examined"] == 8, 60)
        file = root / "pairs.review/opinions.sqlite"
        file.write_bytes(file.read_bytes()[:4096].ljust(file.stat().st_size, b"\xff"))
    assert len(oracle.asked) == 16


def test_a_run_that_another_process_holds_is_shown_until_it_ends(root, oracle):
    run = RunFolder(root / "pairs.review/runs/1")
    with contextlib.ExitStack() as other:
        other.enter_context(run.locked())
        run.path.with_suffix(".csv").touch()
        with reviewing(folder_store(root).opened(), oracle) as client:
            training = client.get("api/state").json()["training"]
            assert (training["state"], training["can_stop"]) == ("running", False)
            other.close()
            until(lambda: client.get("api/state").json()["training"]["state"] == "stopped", 60)


@pytest.mark.parametrize(("has_tpu", "platforms"), [(True, "cpu"), (False, "")])
def test_the_worker_leaves_a_tpu_to_training(tmp_path, monkeypatch, has_tpu, platforms):
    monkeypatch.setenv("JAX_PLATFORMS", "")
    monkeypatch.syspath_prepend(tmp_path)
    if has_tpu:
        (tmp_path / "libtpu.py").touch()
    worker = Worker(WorkerConfig())
    try:
        assert worker._pool.submit(os.getenv, "JAX_PLATFORMS").result() == platforms
    finally:
        worker.close()
