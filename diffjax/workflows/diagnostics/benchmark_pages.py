"""Timings of `diffjax changes` on screenshots that are drawn here."""

import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

_SCREENS, _FULL_HD = 100, (1920, 1080)
_PAGE_WIDTH, _PAGE_HEIGHTS = 1280, (4500, 18_000)
_ROW = 36  # pixels


def drawn_page(size: tuple[int, int], seed: int, edit: str = "") -> Image.Image:
    """A table under a bar. An `edit` changes a "price", or inserts a "row"."""
    random, font = np.random.default_rng(seed), ImageFont.load_default(15)
    rows = random.integers(1000, 9999, (size[1] // _ROW, size[0] // 240)).tolist()
    if edit == "price":
        rows[5][1] += 1
    if edit == "row":
        rows.insert(5, [7777] * len(rows[0]))
    page = Image.new("RGB", size, "#f8fafc")
    draw = ImageDraw.Draw(page)
    draw.rectangle((0, 0, size[0], 2 * _ROW), "#1f2937")
    for row, numbers in enumerate(rows, start=3):
        draw.line((20, row * _ROW, size[0] - 20, row * _ROW), "#dde")
        for column, number in enumerate(numbers):
            draw.text(
                (30 + 240 * column, row * _ROW + 9),
                f"Order {number}: ${number % 97}.50",
                "#222",
                font,
            )
    return page


def write_screens(folder: Path) -> None:
    """Of each twenty pairs, two changed, nine were saved in another way, and nine are copies."""
    for side in ("before", "after"):
        (folder / side).mkdir(parents=True)
    for number in range(_SCREENS):
        before, after = (folder / side / f"{number}.png" for side in ("before", "after"))
        (page := drawn_page(_FULL_HD, number)).save(before)
        if number % 10 == 0:
            drawn_page(_FULL_HD, number, "row" if number % 20 else "price").save(after)
        elif number % 20 < 10:
            page.save(after, compress_level=3)
        else:
            shutil.copy(before, after)


def time_changes(repeats: int, *arguments: Path | str) -> tuple[float, float | None]:
    """The median seconds of the whole process, and its peak memory in GB where that is known."""
    seconds, peak = [], None
    for _ in range(repeats):
        command = [sys.executable, "-m", "diffjax", "changes", *map(str, arguments)]
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        if sys.platform == "linux":
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode, peak = status, usage.ru_maxrss * 1024 / 1e9
        if process.wait():
            raise subprocess.CalledProcessError(process.returncode, command)
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), peak


def screenshots(folder: Path, repeats: int) -> dict[str, float | None]:
    write_screens(folder)
    seconds, peak = time_changes(repeats, folder / "before", folder / "after")
    measured = {"screenshots_s": seconds, "screenshots_peak_gb": peak}
    for height in _PAGE_HEIGHTS:
        drawn_page((_PAGE_WIDTH, height), 0).save(folder / "page.png")
        for edit in ("price", "row"):
            drawn_page((_PAGE_WIDTH, height), 0, edit).save(folder / "edited.png")
            seconds, peak = time_changes(repeats, folder / "page.png", folder / "edited.png")
            measured |= {f"page_{height}_{edit}_s": seconds, f"page_{height}_{edit}_peak_gb": peak}
    return measured
