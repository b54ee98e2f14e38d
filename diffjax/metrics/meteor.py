"""METEOR 1.5: the jar aligns each caption, and its counts are combined here.

Combining them here is what lets thousands of bootstrap resamples cost no further Java calls.
"""

import atexit
import contextlib
import subprocess
import tempfile
import threading
from collections.abc import Sequence
from functools import cache

import numpy as np

from diffjax.metrics.java import JavaError, installed_jar, java_command, java_failure

# The jar's defaults for English.
ALPHA, BETA, GAMMA, DELTA = 0.85, 0.2, 0.6, 0.75
STAGE_WEIGHTS = np.array([1.0, 0.6, 0.8, 0.6])  # exact, stem, synonym, paraphrase
COUNTS_PER_LINE = 23
ANSWER_SECONDS = 180  # the first answer waits for the paraphrase table to load


class _Aligner:
    """One Java process, which answers a line of captions with a line of counts."""

    def __init__(self) -> None:
        jar = installed_jar("meteor/meteor-1.5.jar")
        options = ("-", "-", "-stdio", "-l", "en", "-norm")
        command = java_command("-Xmx2G", "-XX:+UseSerialGC", "-jar", jar, *options)
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 (lives as long as the process)
        try:
            self._process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._errors
            )
        except OSError as error:
            self._errors.close()
            raise java_failure(str(error)) from None
        atexit.register(self.close)

    def align(self, caption: str, references: Sequence[str]) -> list[float]:
        assert self._process.stdin and self._process.stdout
        fields = [text.replace("|||", "") for text in (*references, caption)]
        watchdog = threading.Timer(ANSWER_SECONDS, self._process.kill)
        watchdog.start()
        try:
            with contextlib.suppress(OSError, ValueError):
                self._process.stdin.write(f"SCORE ||| {' ||| '.join(fields)}\n".encode())
                self._process.stdin.flush()
                counts = [float(count) for count in self._process.stdout.readline().split()]
                if len(counts) == COUNTS_PER_LINE:
                    return counts
        finally:
            watchdog.cancel()
        self._errors.seek(0)
        raise java_failure(self._errors.read().decode(errors="replace"))

    def close(self) -> None:
        self._process.kill()
        with contextlib.suppress(OSError), self._errors, self._process:
            atexit.unregister(self.close)


_shared_aligner = cache(_Aligner)  # starting takes seconds, so a process does it once
_one_caller = threading.Lock()


def start_meteor() -> None:
    """Lets Java load while other scores are computed; `meteor_counts` reports any failure."""
    with _one_caller, contextlib.suppress(JavaError):
        _shared_aligner()


def meteor_counts(captions: Sequence[str], references: Sequence[Sequence[str]]) -> np.ndarray:
    """[pairs, 6], for tokenised texts: weighted lengths and matches, chunks, matched words."""
    with _one_caller:
        aligner = _shared_aligner()
        try:
            raw = np.array([aligner.align(*row) for row in zip(captions, references, strict=True)])
        except BaseException:  # an unread answer would be taken for the next caption's
            aligner.close()
            _shared_aligner.cache_clear()
            raise
    words, function_words = raw[:, 0:2], raw[:, 2:4]  # the last axis is (caption, reference)
    stages = raw[:, 4:20].reshape(-1, 4, 2, 2)  # [pairs, stage, (content, function), 2]
    chunks, matched = raw[:, 20], raw[:, 21:23]
    lengths = DELTA * (words - function_words) + (1 - DELTA) * function_words
    matches = np.einsum("pskc,s,k->pc", stages, STAGE_WEIGHTS, np.array([DELTA, 1 - DELTA]))
    in_one_piece = (stages.sum(axis=(1, 2)) == words).all(axis=1) & (chunks == 1)
    return np.column_stack([lengths, matches, np.where(in_one_piece, 0, chunks), matched.mean(1)])


def meteor_of(totals: np.ndarray) -> np.ndarray:
    """The score for [..., 6] sums of `meteor_counts`."""
    length, reference_length, matches, reference_matches, chunks, matched = totals.T
    with np.errstate(divide="ignore", invalid="ignore"):
        mean = 1 / (ALPHA * reference_length / reference_matches + (1 - ALPHA) * length / matches)
        return np.where(matched > 0, mean * (1 - GAMMA * (chunks / matched) ** BETA), 0.0)
