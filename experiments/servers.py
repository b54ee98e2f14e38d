"""python -m experiments.servers --data=TABLE [--workdir=RUN] [--only=review]

Times `diffjax review` in Chromium on many copies of the table's pairs, and, given a run, `diffjax
serve` under load beside `caption_many`. It needs Linux and the extra `dev`.
"""

import contextlib
import itertools
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import diffjax
from diffjax.cli.parser import Parser
from diffjax.cli.program import print_json, run
from diffjax.datasets.tasks import table_tasks

Pairs = Sequence[tuple[str, ...]]

# Presses a key, and returns the milliseconds until the next pair has been painted.
_UNTIL_NEXT_PAIR = """(key) => new Promise((done) => {
  const start = performance.now();
  const watcher = new MutationObserver(() => {
    watcher.disconnect();
    requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));
  });
  watcher.observe(document.getElementById("stage"), { attributeFilter: ["data-pair"] });
  document.activeElement.dispatchEvent(new KeyboardEvent("keydown", { ...key, bubbles: true }));
})"""
_KEYS = {"next": {"key": "PageDown"}, "save_and_next": {"key": "n", "altKey": True}}
_TIMED_PAIRS, _SECONDS_ON_A_PAIR = 50, 0.6  # A quicker press would count as a double one.


@contextlib.contextmanager
def _server(*arguments: str) -> Iterator[tuple[int, str]]:
    """Its process id and its address."""
    command = [sys.executable, "-m", "diffjax", *arguments, "--port=0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            yield process.pid, re.findall(r"http\S+", process.stdout.readline())[0]
        finally:
            process.terminate()


def _megabytes(process: int) -> int:
    return (
        int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[0]) // 1000
    )


def time_review(pairs: Pairs, count: int, viewed: int, flags: Sequence[str]) -> dict[str, Any]:
    from playwright.sync_api import sync_playwright

    with tempfile.TemporaryDirectory() as temporary, sync_playwright() as playwright:
        folders = [Path(temporary, side) for side in ("before", "after")]
        for side, folder in enumerate(folders):
            folder.mkdir()
            for number, pair in zip(range(count), itertools.cycle(pairs)):
                (folder / f"{number}{Path(pair[side]).suffix}").symlink_to(pair[side])
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        tools, start = page.context.new_cdp_session(page), time.perf_counter()
        arguments = [*map(str, folders), f"--output={temporary}/pairs.csv", *flags]
        with _server("review", *arguments) as (process, url):
            page.goto(url)
            page.wait_for_selector("#stage[data-pair]")
            results: dict[str, Any] = {"first_pair_s": round(time.perf_counter() - start, 2)}
            for name, key in _KEYS.items():
                times = []
                for _ in range(_TIMED_PAIRS):
                    time.sleep(_SECONDS_ON_A_PAIR)
                    times.append(round(page.evaluate(_UNTIL_NEXT_PAIR, key)))
                results[f"{name}_ms"] = {"median": statistics.median(times), "most": max(times)}
            for number in range(viewed + 1):
                if number % (viewed // 4) == 0:
                    tools.send("HeapProfiler.collectGarbage")
                    results[f"megabytes_after_{number}_more"] = {
                        "server": _megabytes(process),
                        "page": round(tools.send("Runtime.getHeapUsage")["usedSize"] / 1e6, 1),
                    }
                page.evaluate(_UNTIL_NEXT_PAIR, _KEYS["next"])
    return results


def time_serve(pairs: Pairs, workdir: str, clients: int, seconds: int) -> dict[str, Any]:
    import httpx

    contents = [(Path(before).read_bytes(), Path(after).read_bytes()) for before, after in pairs]
    with _server("serve", f"--workdir={workdir}") as (process, url):
        while httpx.get(f"{url}healthz", trust_env=False).status_code != 200:
            time.sleep(0.5)
        start, numbers = time.perf_counter(), itertools.count()
        answers: list[tuple[int, int, Any]] = []

        def ask() -> None:
            with httpx.Client(timeout=None, trust_env=False) as client:
                while time.perf_counter() < start + seconds:
                    number = next(numbers) % len(contents)
                    files = dict(zip(("before", "after"), contents[number], strict=True))
                    response = client.post(f"{url}v1/caption", files=files)
                    answers.append((number, response.status_code, response.json()))

        with ThreadPoolExecutor(clients) as pool:
            asking, memory = [pool.submit(ask) for _ in range(clients)], []
            for _ in range(6):
                time.sleep(seconds / 6)
                memory.append(_megabytes(process))
            for each in asking:
                each.result()
        served = [(number, answer) for number, status, answer in answers if status == 200]
        rate = len(served) / (time.perf_counter() - start)

    captioner = diffjax.load(workdir)
    list(captioner.caption_many(contents[:8]))  # which compiles
    start = time.perf_counter()
    own = list(captioner.caption_many(contents[number] for number, _ in served))
    own_rate = len(served) / (time.perf_counter() - start)
    return {
        "pairs_a_second": round(rate, 2),
        "caption_many_pairs_a_second": round(own_rate, 2),
        "ratio": round(rate / own_rate, 2),
        "statuses": Counter(status for _, status, _ in answers),
        "other_answers": sum(c.to_dict() != a for c, (_, a) in zip(own, served, strict=True)),
        "megabytes": memory,
    }


def main(arguments: Sequence[str]) -> None:
    parser = Parser(__doc__)
    parser.add("data", "", "A table of pairs.")
    parser.add("workdir", "", "A run to serve, and to review with.")
    parser.add("only", "", "review or serve.")
    parser.add("pairs", 20_000, "How many pairs are reviewed.")
    parser.add("viewed", 1000, "How many of them are viewed while the memory is watched.")
    parser.add("clients", 16, "How many ask the service at once.")
    parser.add("seconds", 60, "For how long.")
    parser.parse(arguments, required=["data"])
    flags, results = parser.values, {}
    tasks = table_tasks(Path(flags.data))
    pairs = list(dict.fromkeys(task.images for task in tasks if task.images))[:500]
    if flags.only != "serve":
        model = [f"--workdir={flags.workdir}"] * bool(flags.workdir)
        results["review"] = time_review(pairs, flags.pairs, flags.viewed, model)
    if flags.only != "review" and flags.workdir:
        results["serve"] = time_serve(pairs, flags.workdir, flags.clients, flags.seconds)
    print_json(results)


if __name__ == "__main__":
    run(main)
