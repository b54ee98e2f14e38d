"""A job in a few lines of Markdown, for a pull request."""

import re
from collections.abc import Callable

from diffjax.datasets.tasks import Task
from diffjax.errors import DataError
from diffjax.files.problems import printable
from diffjax.records import Result
from diffjax.templates import SIGNATURE

_MOST_CHARACTERS = 60_000  # a comment on GitHub takes 65,536
_PLAIN = re.compile(r"(?!.*www\.)(?:[^\W_]|[ ,.;'\"%²-])*", re.IGNORECASE)


class SummaryPage:
    def __init__(self) -> None:
        self._changed: list[tuple[Task, Result]] = []
        self._failed: list[str] = []
        self._unchanged = 0

    def add(self, task: Task, result: Result | DataError) -> None:
        if isinstance(result, DataError):
            self._failed.append(f"- {_code(task.name)} could not be compared: {_text(str(result))}")
        elif result.changed:
            self._changed.append((task, result))
        else:
            self._unchanged += 1

    def render(self, described: Callable[[Task, Result], Result], _: object) -> str:
        total = len(self._changed) + self._unchanged + len(self._failed)
        title = f"{len(self._changed):,} of {total:,} pair{'s' * (total != 1)} changed"
        title += f", and {len(self._failed):,} could not be compared" * bool(self._failed)
        changed = (
            f"- {_code(task.name)}: {_text(described(task, result).headline)}"
            for task, result in self._changed
        )
        lines, room = list[str](), _MOST_CHARACTERS
        for line in (line for part in (self._failed, changed) for line in part):
            if (room := room - len(line) - 1) < 0:
                lines.append(f"- and {total - self._unchanged - len(lines):,} more")
                break
            lines.append(line)
        return _page(title, lines)

    @staticmethod
    def unfinished(title: str) -> str:
        return _page(title, [])


def _page(title: str, lines: list[str]) -> str:
    return "\n".join([f"<!-- {SIGNATURE} -->", f"### {title}", "", *lines, ""])


def _text(text: str) -> str:
    return text if _PLAIN.fullmatch(text) else _code(text)


def _code(text: str) -> str:
    """Only in a code span does nothing become a link, a mention, an emoji or a formula."""
    text = printable(text)
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if len(fence) > 1 else f"`{text}`"
