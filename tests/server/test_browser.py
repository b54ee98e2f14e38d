"""Both pages in headless Chromium."""

import csv
import re
import shlex
import shutil
import signal
import subprocess
from pathlib import Path
from unittest.mock import Mock

import psutil
import pytest
from fastapi import FastAPI, Request, Response
from PIL import Image

from diffjax.runs.folder import RunFolder, saved_steps
from diffjax.server.access import Access
from diffjax.server.review.app import review_app
from diffjax.server.review.session import Session
from diffjax.server.review.worker_config import WorkerConfig
from diffjax.server.service import Service, service_app
from tests import boxes
from tests.end_to_end.conftest import TINY
from tests.ports import free_port
from tests.server.stand_ins import (
    BOX,
    MARKUP,
    TOKEN,
    Parrot,
    folder_store,
    reviewing,
    serving,
    until,
    write_folders,
)
from tests.server.test_review import put

pytestmark = pytest.mark.slow


def written(root):
    if not (root / "pairs.csv").exists():
        return []
    with (root / "pairs.csv").open(newline="", encoding="utf-8-sig") as file:
        rows = [row for row in csv.DictReader(file) if row["diffjax_review"]]
        return [(row["after"][6:8], row["caption"], row["diffjax_review"]) for row in rows]


def in_table_order(url):
    return f"{url}?token={TOKEN}#order=table"


def on_show(page):
    """The number of the pair, once its images are there."""
    page.wait_for_selector("#stage:not(.blank) .after img", state="attached")
    return int(page.inner_text("#name")[:2])


def shows(page, number):
    page.wait_for_selector(f"#name:has-text('{number:02}')")
    assert on_show(page) == number


def enter(page, text="", key="Enter"):
    """Types, presses the key, and waits for another pair."""
    on_show(page)
    pair = page.get_attribute("#stage", "data-pair")
    page.keyboard.insert_text(text)
    page.keyboard.press(key)
    page.wait_for_selector(f"#stage:not([data-pair='{pair}'])")


def give_token(page, text):
    page.fill("#token", text)
    page.keyboard.press("Enter")
    page.wait_for_selector("#token", state="detached")


def fields(page):
    return [field.input_value() for field in page.locator("textarea").all()]


def thumbnail_colour(page):
    middle = """async image => {
        await image.decode();
        const canvas = new OffscreenCanvas(48, 48).getContext("2d");
        canvas.drawImage(image, 0, 0, 48, 48);
        return [...canvas.getImageData(24, 24, 1, 1).data.slice(0, 3)];
    }"""
    return tuple(page.locator(".thumbnail").first.locator("img").evaluate(middle))


def box_in_pixels(page, side, size):
    image, box = (page.locator(f".{side} {x}").bounding_box() for x in ("img", ".region"))
    corner = {"x": image["x"], "y": image["y"], "width": 0, "height": 0}
    return [(box[key] - start) * size / image["width"] for key, start in corner.items()]


def test_from_two_folders_to_an_accepted_suggestion(tab, started, tmp_path):
    root, port = write_folders(tmp_path, 24), free_port()
    flags = " ".join(f"--{name}={value}" for name, value in TINY.items())
    command = ["review", root / "before", root / "after", f"--output={root / 'pairs.csv'}"]
    command += [f"--port={port}", f"--train_flags={flags}"]
    with started(*command) as (process, url):
        page = tab(url)
        page.wait_for_selector(".after .region")
        enter(page, boxes.draw(first := on_show(page))[2])
        page.wait_for_selector("#saved.done")
        assert written(root) == [(f"{first:02}", boxes.draw(first)[2], "written")]

        second = on_show(page)
        page.keyboard.insert_text(boxes.draw(second)[2])
        page.reload()
        shows(page, second)
        page.keyboard.press("Alt+t")
        assert "Too few pairs" in page.inner_text("#training") and page.is_disabled("#train")
        page.keyboard.press("Escape")

        process.send_signal(signal.SIGKILL)
        process.communicate(timeout=60)  # The output ends once the worker has gone too.
        page.keyboard.press("Enter")
        page.wait_for_selector("#refusal:has-text('does not answer')")
        assert page.inner_text("#saved") == "Not saved"

    with started(*command) as (_, url):
        give_token(page, url)
        enter(page)
        assert written(root)[1] == (f"{second:02}", boxes.draw(second)[2], "written")
        for _ in range(18):
            enter(page, boxes.draw(on_show(page))[2])
        page.click("#open-training")
        page.click("#train")
        page.wait_for_selector("#stop")
        page.wait_for_selector("#verdict:has-text('test captions')", timeout=600_000)
        assert "Label about 100 more pairs" in page.inner_text("#advice")
        assert "interval" not in page.text_content("#scores")
        caption, export, serve = map(shlex.split, page.locator("#scores pre").all_inner_texts())
        for printed in (caption, export):
            subprocess.run(printed, check=True, cwd=root / "before")
        assert (root / "pairs-model-1/config.json").exists()
        with started(*serve[serve.index("serve") :]) as (_, other):
            assert other != url
        with page.expect_popup() as report:
            page.click("text=Full report")
        report.value.wait_for_selector("#gallery article")
        page.bring_to_front()
        page.keyboard.press("Escape")
        page.wait_for_selector("textarea:focus")
        suggestion, number = page.inner_text("#suggestion"), on_show(page)
        assert len(written(root)) == 20
        enter(page)
        assert written(root)[-1] == (f"{number:02}", suggestion, "accepted")

    with started(*command) as (_, url):
        page.goto(url)
        page.wait_for_selector("#model-view:has-text('Model 1') #suggestion")
        assert page.inner_text("#progress").startswith("21 of 24")


def test_labelling_by_keyboard(tab, review, root):
    page = tab(in_table_order(review.base_url))
    keys = page.keyboard
    page.wait_for_selector("#suggestion")
    enter(page)
    page.wait_for_selector("#suggestion:has-text('green')")
    keys.press("Alt+c")
    keys.type(" here")
    keys.press("Shift+Enter")
    enter(page, "緑の箱が現れた")

    keys.type("箱")
    until(lambda: page.locator(".option").count() == 1)
    page.dispatch_event("textarea", "keydown", {"key": "Enter", "isComposing": True})
    keys.press("ArrowDown")
    keys.press("Enter")
    enter(page)
    enter(page, key="Alt+n")
    enter(page, key="Alt+s")
    page.wait_for_selector(".alternative")
    keys.press("Alt+1")
    enter(page)
    page.click("#name")  # Letters are still typed, and set no command off.
    keys.type("ns")
    enter(page)
    keys.press("Escape")
    keys.type("nothing")
    assert fields(page) == ["nothing"]
    page.fill("textarea", "")
    keys.press("Alt+n")
    page.wait_for_selector("#stage:has-text('Nothing left to do') >> text=Undo the last edit")
    assert len(written(root)) == 9

    page.reload()
    page.wait_for_selector("text=Nothing left to do")
    for number in (7, 6):
        keys.press("Alt+z")
        until(lambda: len(written(root)) == number + 1)  # noqa: B023
        page.wait_for_selector("#status:has-text('To do')")
        shows(page, number)
    assert written(root) == [
        ("00", "a red box appeared", "accepted"),
        ("01", "a green box appeared here", "written"),
        ("01", "緑の箱が現れた", "written"),
        ("02", "緑の箱が現れた", "written"),
        ("03", "there is no change", "written"),
        ("04", "", "skipped"),
        ("05", MARKUP, "accepted"),
    ]


def test_a_second_tab_keeps_both_captions(tab, review, root):
    one, other = (tab(in_table_order(review.base_url)) for _ in "12")
    shows(other, 0)
    other.keyboard.type("the other's")
    one.bring_to_front()
    enter(one, "the first's")
    other.bring_to_front()
    other.keyboard.press("Enter")
    other.wait_for_selector("#refusal:has-text('another tab')")
    assert [text for _, text, _ in written(root)] == ["the first's"]
    enter(other)
    assert [text for _, text, _ in written(root)] == ["the first's", "the other's"]


@pytest.mark.parametrize("press", ["Enter", "Alt+n", "Alt+s", "#save", "#no-change", "#skip"])
def test_a_double_press_labels_one_pair(tab, review, root, press):
    page = tab(in_table_order(review.base_url))
    act = page.click if press.startswith("#") else page.keyboard.press
    shows(page, 0)
    page.wait_for_selector("#suggestion")
    page.evaluate("tick = 1e6, performance.now(), tick = 0")
    act(press)
    shows(page, 1)
    page.wait_for_selector("#suggestion:has-text('green')")
    act(press)
    enter(page, "typed, and so seen")
    assert [row[0] for row in written(root)] == ["00", "01"]
    assert written(root)[1][1] == "typed, and so seen"


def test_a_held_key_labels_one_pair_and_a_double_click_undoes_one(tab, review, root):
    page = tab(in_table_order(review.base_url))
    enter(page, "first")
    shows(page, 1)
    page.focus("#no-change")
    page.keyboard.down("Enter")
    shows(page, 2)
    page.focus("#no-change")
    page.keyboard.down("Enter")
    page.keyboard.up("Enter")
    page.click("#undo")
    shows(page, 1)
    page.wait_for_selector("#saved:has-text('Undone')")
    page.dispatch_event("#undo", "click", {"detail": 2})
    enter(page, "second")
    assert written(root) == [("00", "first", "written"), ("01", "second", "written")]


def test_an_open_tab_stays_with_its_project(tab, root, oracle, tmp_path):
    other, port = write_folders(tmp_path / "other", 8), free_port()
    Image.new("RGB", (32, 32), "magenta").save(other / "after/00.png")
    with reviewing(folder_store(root).opened(), oracle, port=port) as client:
        page = tab(url := in_table_order(client.base_url))
        shows(page, 0)
        assert thumbnail_colour(page) != pytest.approx((255, 0, 255), abs=9)
        page.keyboard.type("of the first project")
    with reviewing(folder_store(other).opened(), oracle, port=port):
        page.keyboard.press("Enter")
        page.wait_for_selector("#saved.done, #saved.failed")
        assert written(other) == [] and "another table" in page.inner_text("#refusal")
        page.goto(url)
        shows(page, 0)
        assert thumbnail_colour(page) == pytest.approx((255, 0, 255), abs=9)
        assert fields(page) == [""]
    with reviewing(folder_store(root).opened(), oracle, port=port, token="new"):
        page.reload()
        give_token(page, "new")
        enter(page)
        assert written(root) == [("00", "of the first project", "written")]
        page.close()


def test_a_label_is_not_saved_on_an_image_that_has_been_replaced(tab, review, root):
    page = tab(in_table_order(review.base_url))
    shows(page, 0)
    thumbnail_colour(page)
    Image.new("RGB", (32, 32), "magenta").save(root / "after/00.png")
    page.keyboard.type("a red box")
    page.keyboard.press("Enter")
    page.wait_for_selector("#saved.done, #refusal:has-text('images have changed')")
    assert written(root) == [] and fields(page) == ["a red box"]
    until(lambda: thumbnail_colour(page) == pytest.approx((255, 0, 255), abs=9))
    enter(page)
    assert written(root) == [("00", "a red box", "written")]


def test_another_server_of_the_host_learns_no_token(tab, review):
    shows(page := tab(in_table_order(review.base_url)), 0)
    assert TOKEN not in page.url
    with serving(service_app(Service("run"), Access())) as other:
        tab(other.base_url).close()
        with page.expect_request(str(other.base_url)) as visit:
            page.goto(str(other.base_url))
        assert TOKEN not in str(visit.value.all_headers())
        assert TOKEN not in page.evaluate("JSON.stringify([localStorage, sessionStorage])")
        page.close()


@pytest.mark.parametrize(("key", "saved"), [("Alt+s", ""), ("Alt+n", "there is no change")])
def test_a_draft_outlasts_another_label_and_its_undoing(tab, review, root, key, saved):
    page = tab(in_table_order(review.base_url))
    enter(page, "half a thought", key)
    assert [text for _, text, _ in written(root)] == [saved]
    page.keyboard.press("PageUp")
    shows(page, 0)
    assert fields(page) == ["half a thought"] and "not saved" in page.inner_text("#refusal")
    page.keyboard.press("Alt+z")
    page.wait_for_selector("#status:has-text('To do')")
    enter(page)
    assert written(root) == [("00", "half a thought", "written")]


def test_typed_text_outlasts_a_slow_save_and_a_suggestion(tab, review, root):
    page, held = tab(in_table_order(review.base_url)), []
    shows(page, 0)
    page.route(re.compile(r"api/pairs/\w+$"), lambda route: held.append(route), times=1)
    page.keyboard.type("a box")
    page.keyboard.press("Enter")
    page.keyboard.type(" in red")
    until(lambda: page.title() and held)[0].continue_()
    page.wait_for_selector("#saved.done")
    assert fields(page) == ["a box in red"]
    page.wait_for_selector("#suggestion")
    page.keyboard.press("Alt+c")
    assert fields(page) == ["a box in red", "a red box appeared"]


def test_another_tabs_caption_stays_out_of_an_empty_field(tab, review, root):
    page = tab(in_table_order(review.base_url))
    shows(page, 0)
    put(review, 0, "the other's")
    page.wait_for_selector("#status:has-text('Written')")
    assert fields(page) == [""] and "the other's" in page.inner_text("#refusal")


def test_a_removed_caption_stays_removed_after_a_conflict(tab, review, root):
    put(review, 0, "wrong", "right", "stale")
    page = tab(in_table_order(review.base_url) + "&filter=all")
    shows(page, 0)
    page.click("[aria-label='Remove caption 1']")
    put(review, 0, "wrong", "right", "the other's")
    page.keyboard.press("Enter")
    page.wait_for_selector("#refusal:has-text('save again')")
    enter(page)
    assert sorted(text for _, text, _ in written(root)) == ["right", "the other's"]


def test_zoom_and_pan_are_linked_and_boxes_follow(tab, review):
    page = tab(in_table_order(review.base_url))
    page.wait_for_selector(".after .region")
    fitted = page.locator(".after img").bounding_box()
    page.hover(".pane.after")
    page.mouse.wheel(0, -300)
    page.wait_for_selector("#stage.zoomed")
    zoomed = page.get_attribute(".after .sheet", "style")
    page.mouse.down()
    page.mouse.move(fitted["x"] + 100, fitted["y"] + 100)
    page.mouse.up()
    before, after = (page.get_attribute(f".{side} .sheet", "style") for side in ("before", "after"))
    assert before == after != zoomed
    for side in ("before", "after"):
        assert box_in_pixels(page, side, 32) == pytest.approx(BOX, abs=0.1)

    page.keyboard.press("Alt+v")
    assert page.locator(".before img").bounding_box() == page.locator(".after img").bounding_box()
    page.drag_and_drop(".divider", "#stage", target_position={"x": 114, "y": 200})
    assert page.get_attribute(".divider", "aria-valuenow") == "10"
    page.keyboard.press("Alt+v")
    for state in ("hidden", "visible"):
        page.wait_for_selector(".after img", state=state)
    page.keyboard.press("Alt+b")
    assert page.is_hidden(".before .region")


def test_empty_loading_and_failing_on_a_phone(tab, root, oracle):
    for side in ("before", "after"):
        (root / side / "00.png").rename(root / side / f"00{MARKUP}.png")
    (root / "before/01.png").write_text("no image")
    oracle.may_answer.clear()
    oracle.failure = MARKUP
    with reviewing(folder_store(root).opened(), oracle) as client:
        page = tab(in_table_order(client.base_url), width=390)
        page.wait_for_selector("#model-view .spinner")
        assert page.inner_text("#name") == f"00{MARKUP}.png"
        oracle.may_answer.set()
        assert MARKUP in page.inner_text("#model-view .notice")
        oracle.failure = ""
        page.click("#model-view >> text=Try again")
        page.wait_for_selector("#suggestion")
        assert page.evaluate("document.documentElement.scrollWidth") <= 390

        page.click("#save")
        page.wait_for_selector("#stage:has-text('01.png: is not an image')")
        assert page.is_disabled("#save") and page.is_disabled("#no-change")
        page.click("#skip")
        shows(page, 2)
        page.click("#open-list")
        page.click(".item:has-text('06.png')")
        shows(page, 6)
        page.click("#open-list")
        page.fill("[name=search]", "nowhere")
        page.wait_for_selector("text=No pairs here")
        page.close()


def test_the_page_holds_only_the_rows_in_view(tab, root, oracle):
    for number in range(400):
        for side in ("before", "after"):
            shutil.copy(root / side / "00.png", root / side / f"10-{number:03}.png")
    with reviewing(folder_store(root).opened(), oracle) as client:
        page = tab(in_table_order(client.base_url))
        shows(page, 0)
        page.evaluate("list.scrollTop = list.scrollHeight")
        page.click(".item:has-text('10-399.png')")
        assert page.inner_text("#position") == "408 / 408" and page.locator(".item").count() < 25
        page.close()


def test_the_services_page(tab, root):
    service = Service("my run")
    with serving(service_app(service, Access(token="sesame"))) as client:
        page = tab(client.base_url, width=390)
        give_token(page, "sésame")
        page.wait_for_selector("text=another token")
        give_token(page, "sesame")
        page.wait_for_selector("#health:has-text('Loading')")
        page.set_input_files("#before", root / "before/00.png")
        dropped = page.evaluate_handle(
            "(bytes) => { const files = new DataTransfer(); "
            "files.items.add(new File([new Uint8Array(bytes)], 'dropped.png')); return files; }",
            list((root / "after/00.png").read_bytes()),
        )
        page.dispatch_event(".drop:has(#after)", "drop", {"dataTransfer": dropped})
        page.wait_for_selector("text=Your images are next")
        service.model = Parrot()
        assert page.inner_text("#caption") == MARKUP
        assert "unlike those of training" in page.inner_text("#answer")
        assert page.inner_text(".meters .pill") == "Changed"
        assert box_in_pixels(page, "after", 32) == pytest.approx(BOX, abs=0.3)
        assert page.evaluate("document.documentElement.scrollWidth") <= 390

        page.set_input_files("#after", {"name": "a.png", "mimeType": "image/png", "buffer": b"no"})
        page.wait_for_selector("#answer:has-text('after: is not an image')")
        with page.expect_popup() as description:
            page.click("#openapi")
        description.value.wait_for_selector("body:has-text('/v1/caption')")
        page.close()


def test_a_zoom_keeps_the_point_under_the_pointer(tab, review):
    page = tab(in_table_order(review.base_url))
    shows(page, 0)
    for side in ("before", "after"):
        start = page.locator(f".{side} img").bounding_box()
        x, y = round(start["x"] + 0.9 * start["width"]), round(start["y"] + 0.1 * start["height"])
        page.mouse.move(x, y)
        page.mouse.wheel(0, -200)
        page.wait_for_selector("#stage.zoomed")
        now = page.locator(f".{side} img").bounding_box()
        shares = (x - now["x"]) / now["width"], (y - now["y"]) / now["height"]
        assert shares == pytest.approx((0.9, 0.1), abs=0.005) and now["width"] > start["width"]
        page.click("[aria-label='Fit the images']")


def test_doubts_wait_for_the_model_and_leave_once_settled(tab, root, oracle):
    oracle.may_answer.clear()
    with reviewing(folder_store(root).opened(), oracle) as client:
        page = tab(in_table_order(client.base_url) + "&filter=doubtful", width=390)
        page.wait_for_selector("text=The model is still looking")
        oracle.may_answer.set()
        page.wait_for_selector("#position:has-text('/ 2')")
        enter(page, "settled")
        assert page.inner_text("#position") == "1 / 1"
        assert len(client.get("api/queue?filter=doubtful").json()) == 1
        page.route(re.compile(r"api/pairs/\w+$"), lambda route: route.fulfill(status=500))
        page.click("#no-change")
        refusal = page.wait_for_selector("#refusal .bad").bounding_box()
        assert refusal["y"] + refusal["height"] <= page.locator(".actions").bounding_box()["y"]
        page.close()


@pytest.mark.parametrize("size", [(800, 16_000), (5000, 4000)])
def test_a_change_in_a_large_image_is_seen_pixel_for_pixel(tab, root, oracle, size):
    for side in ("before", "after"):
        Image.new("RGB", size, "white").save(root / side / "00.png")
    with reviewing(folder_store(root).opened(), oracle) as client:
        page = tab(in_table_order(client.base_url))
        page.click(".change")
        width = page.wait_for_selector(".after .region").bounding_box()["width"]
        assert width == pytest.approx(3 * BOX[2], abs=1)
        sharp = "[...document.querySelectorAll('.after img')].map((x) => x.width / x.naturalWidth)"
        until(lambda: min(page.evaluate(sharp)) == pytest.approx(3, abs=0.01), 30)
        page.close()


def give(page, how, *files):
    page.evaluate(
        """([how, files]) => {
          const data = new DataTransfer();
          for (const [name, x] of files) data.items.add(new File([new Uint8Array(x)], name));
          const event = new Event(how, { bubbles: true, cancelable: true });
          event.dataTransfer = event.clipboardData = data;
          document.body.dispatchEvent(event);
        }""",
        [how, [(name, list(path.read_bytes())) for name, path in files]],
    )


@pytest.mark.parametrize("how", ["paste", "drop"])
def test_what_is_pasted_or_dropped_is_shown_in_its_place(tab, root, how):
    (service := Service("run")).model, image = Parrot(), root / "after/00.png"
    Image.open(image).save(tiff := root / "scan.tif")

    def holds(*names):
        zones = [page.locator(f".drop:has(#{side})") for side in ("before", "after")]
        until(lambda: [x.locator(".clipped").inner_text()[:4] for x in zones] == list(names), 30)

    with serving(service_app(service, Access())) as client:
        page = tab(client.base_url)
        give(page, how, ("scan.tif", tiff))
        page.wait_for_selector("text=Now give the after image")
        until(lambda: page.locator(".preview img").evaluate("x => x.naturalWidth") == 32, 30)
        give(page, how, ("next.png", image))
        holds("scan", "next")
        page.wait_for_selector("#caption")
        give(page, how, ("solo.png", image))
        holds("solo", "Drop")
        assert page.is_hidden("#result")
        give(page, how, ("after.png", image), ("before.png", image))
        holds("befo", "afte")
        assert page.is_hidden("#given")
        give(page, how, ("zzzz.png", image), ("aaaa.png", image))
        page.wait_for_selector("text=The names do not say")
        page.click("#swap")
        holds("aaaa", "zzzz")
        page.wait_for_selector("#caption")
        page.click("#clear")
        holds("Drop", "Drop")
        give(page, how, *[("many.png", image)] * 3)
        page.wait_for_selector("text=one or two image files")
        page.close()


def test_the_token_works_behind_a_local_proxy(tab, root, oracle):
    port, proxy = free_port(), FastAPI()
    access = Access.of("127.0.0.1", TOKEN, f"localhost:{port}", shows_files=True)

    @proxy.api_route("/labels/{path:path}", methods=["GET", "PUT"])
    async def forward(path: str, request: Request):
        headers = {k: v for k, v in request.headers.items() if k != "host"}
        headers["x-forwarded-for"] = "127.0.0.1"
        query, body = request.url.query, await request.body()
        found = inner.request(request.method, f"{path}?{query}", headers=headers, content=body)
        return Response(found.content, found.status_code, found.headers)

    with (
        folder_store(root).opened() as store,
        Session(store, WorkerConfig(name="oracle"), lambda _: oracle).running() as session,
        serving(review_app(session, access)) as inner,
        serving(proxy, port) as outer,
    ):
        assert outer.get("labels/api/state").status_code == 401
        page = tab(f"http://localhost:{port}/labels/#order=table")
        give_token(page, TOKEN)
        enter(page, "through the proxy")
        assert written(root) == [("00", "through the proxy", "written")]
        page.close()


def test_a_table_that_another_program_holds_open_loses_nothing(tab, review, root, monkeypatch):
    page = tab(in_table_order(review.base_url))
    enter(page, "first")
    with (root / "pairs.csv").open("rb") as held:
        stale = held.read()
        with monkeypatch.context() as windows:  # which refuses to replace an open file
            windows.setattr(Path, "replace", Mock(side_effect=PermissionError(13, "In use")))
            page.keyboard.insert_text("second")
            page.keyboard.press("Enter")
            page.wait_for_selector("#refusal:has-text('If a spreadsheet has locked it')")
        enter(page)
    for name in ("01", "02"):  # The spreadsheet saves what it had read, twice.
        (root / "pairs.csv").write_bytes(stale)
        page.wait_for_selector(f"#notices:has-text('{name}.png')")
        enter(page, "more")
    assert [text for _, text, _ in written(root)] == ["first", "second", "more", "more"]
    assert page.locator("#notices .notice").count() == 1


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGHUP], ids=["kill", "hangup"])
def test_training_stops_with_its_server_and_goes_on_after_a_restart(tab, started, tmp_path, number):
    root, run = write_folders(tmp_path, 24), RunFolder(tmp_path / "pairs.review/runs/1")
    rows = [f"before/{n:02}.png,after/{n:02}.png,{boxes.draw(n)[2]}" for n in range(24)]
    (table := root / "pairs.csv").write_text("\n".join(["before,after,caption", *rows]))
    endless = TINY | {"steps": 10**6, "eval_every": 10**6}
    flags = " ".join(f"--{name}={value}" for name, value in endless.items())
    command = ["review", f"--data={table}", f"--output={table}", f"--port={free_port()}"]
    with started(*command, f"--train_flags={flags}") as (process, url):
        page = tab(url)
        page.click("#open-training")
        page.click("#train")
        page.wait_for_selector("#training-now:has-text('Learning')", timeout=600_000)
        process.send_signal(number)
        page.wait_for_selector("#training-now:has-text('does not answer')")
        process.communicate(timeout=60)
    with started(*command, f"--train_flags={flags}") as (process, url):
        give_token(page, url)
        page.wait_for_selector("#train:has-text('Go on training')")
        saved = max(saved_steps(run.checkpoints))
        assert not run.is_in_use()
        page.click("#train")
        page.wait_for_selector(f"#training-now:has-text('Going on: step {saved:,} ')")
        page.wait_for_selector("#training-now:has-text('Learning')", timeout=600_000)
        (training,) = (x for x in psutil.Process(process.pid).children() if "train" in x.cmdline())
        training.kill()
        page.wait_for_selector("#training-now:has-text('lack of memory')")
    with started(*command) as (_, url):
        page.goto(url)
        page.wait_for_selector("#open-training:has-text('Training failed')")
    assert run.path.with_suffix(".log").read_text().count("Training with") == 1
    assert f"Resuming after step {saved}" in run.path.with_suffix(".log").read_text()
