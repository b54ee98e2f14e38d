"""Models that cost nothing, and servers inside the tests' process."""

import asyncio
import contextlib
import threading
import time
from pathlib import Path

import httpx

from diffjax.errors import RunError
from diffjax.images import Levels
from diffjax.images.reading import read_pair
from diffjax.records import Caption, Region
from diffjax.server.access import Access
from diffjax.server.pictures import shown_pair
from diffjax.server.review.app import review_app
from diffjax.server.review.listing import folder_listing
from diffjax.server.review.session import Session
from diffjax.server.review.store import Store
from diffjax.server.review.table_paths import TablePaths
from diffjax.server.review.worker_config import WorkerConfig
from diffjax.server.web import Server
from tests import boxes

MARKUP = '<img src=x onerror=alert(1)> & "q"'
BOX = (4, 6, 16, 12)
TOKEN = "sesame"


def write_folders(root, count):
    for number in range(count):
        for side, image in zip(("before", "after"), boxes.draw(number), strict=False):
            (root / side).mkdir(parents=True, exist_ok=True)
            image.save(root / side / f"{number:02}.png")
    return root


def folder_store(root, output=None):
    output = output or root / "pairs.csv"
    return Store(output, folder_listing(root / "before", root / "after", TablePaths(output.parent)))


def until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return value


class Oracle:
    """A worker that knows tests/boxes.py. It answers while `may_answer` is set."""

    def __init__(self):
        self.may_answer, self.asked, self.failure = threading.Event(), [], ""
        self.may_answer.set()

    def __call__(self, before, after):
        self.may_answer.wait()
        if self.failure:
            raise RunError(self.failure)
        self.asked.append(number := int(Path(after).stem[:2]))
        caption = Caption(
            boxes.draw(number)[2],
            changed=True,
            confidence=0.1 if number == 5 else 0.9,
            alternatives=(MARKUP,),
            regions=(Region(BOX, 0.8),),
        )
        doubts = ["unfamiliar"] * (number == 3)
        descriptor = bytes([number, 0])
        return {
            "answer": caption.to_dict(),
            "doubts": doubts,
            "descriptor": descriptor,
        }

    def close(self):
        pass


class Parrot:
    """In place of a `WarmModel`. It answers while `may_answer` is set."""

    def __init__(self):
        self.may_answer = threading.Event()
        self.may_answer.set()

    def doubts(self, caption):
        return ["unfamiliar"]

    async def pictures(self, near, before, after, ignore):
        return shown_pair(read_pair(before, after, Levels()), near)

    async def caption(self, before, after, ignore):
        read_pair(before, after, Levels())
        while not self.may_answer.is_set():
            await asyncio.sleep(0.01)
        regions = (Region(BOX, 0.8),)
        return Caption(MARKUP, changed=True, confidence=0.5, unfamiliar=True, regions=regions)


@contextlib.contextmanager
def serving(app, port=0):
    """A client of the application, which listens on loopback."""
    server = Server(app)
    with Access().listen(port) as listener:
        url = Access().url(listener.getsockname()[1])
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            with httpx.Client(base_url=url, timeout=120, trust_env=False) as client:
                yield client
        finally:
            server.stop()
            thread.join()


@contextlib.contextmanager
def reviewing(opened_store, oracle, config=None, train_flags=(), port=0, token=TOKEN):
    config = config or WorkerConfig(name="oracle")
    with (
        opened_store as store,
        Session(store, config, lambda _: oracle, train_flags).running() as session,
        serving(review_app(session, Access(token=token)), port) as client,
    ):
        client.headers["Authorization"] = f"Bearer {token}"
        try:
            yield client
        finally:
            oracle.may_answer.set()
