import contextlib
import re
import subprocess
from urllib.parse import urljoin

import pytest

from tests.end_to_end.conftest import cli, command, yard_run  # noqa: F401
from tests.reports.test_browser import browser  # noqa: F401
from tests.server.stand_ins import Oracle, folder_store, reviewing, write_folders

# To the page, seconds pass between any two keys, until a test sets `tick`.
CLOCK = "{ let now = 0; window.tick = 1000; performance.now = () => (now += tick); }"


@pytest.fixture
def root(tmp_path):
    """Two folders of eight pairs."""
    return write_folders(tmp_path / "my pairs", 8)


@pytest.fixture
def oracle():
    return Oracle()


@pytest.fixture
def review(root, oracle):
    with reviewing(folder_store(root).opened(), oracle) as client:
        yield client


@pytest.fixture(scope="session")
def started(command):  # noqa: F811
    @contextlib.contextmanager
    def start(*arguments):
        """The real command's process, and the address that it prints."""
        process = command.start(*arguments)
        try:
            found = re.search(r"http\S+", process.stdout.readline())
            assert found, process.communicate()[1]
            yield process, found[0]
        finally:
            process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.communicate(timeout=60)
            process.kill()

    return start


@pytest.fixture
def tab(browser):  # noqa: F811
    """Opens an address. No page may throw, run a user's text, or ask another server."""
    context, homes, requests, faults = browser.new_context(), set(), [], []
    context.add_init_script(CLOCK)
    context.set_default_timeout(60_000)
    context.on("request", lambda request: requests.append(request.url))
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    context.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))

    def open_tab(url, width=1440):
        homes.add(urljoin(str(url), "/"))
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 900})
        page.goto(str(url))
        return page

    yield open_tab
    context.close()
    assert faults == []
    assert [url for url in requests if not url.startswith((*homes, "data:", "blob:"))] == []
