"""JSON and JSON Lines, with errors that name the line and the column."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from diffjax.errors import DataError
from diffjax.files.problems import Problems, quoted
from diffjax.files.text import place_of, read_text

MAX_NESTING = 100

_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*+"?|[][{}]', re.DOTALL)
_LINE = re.compile(r"^.*$", re.MULTILINE)


class _Invalid(Exception):
    def __init__(self, problem: str, offset: int) -> None:
        self.problem, self.offset = problem, offset


def read_json(path: Path) -> Any:
    return parse_json(read_text(path), path)


def read_json_lines(path: Path) -> list[tuple[int, Any]]:
    """The number and the value of each line that is not blank."""
    problems = Problems(path)
    values = list(parse_json_lines(read_text(path), problems))
    problems.raise_if_any()
    return values


def parse_json(text: str, path: Path) -> Any:
    if not text.strip():
        raise DataError(f"{path} is empty; it should hold JSON")
    try:
        return _parse(text)
    except _Invalid as error:
        raise DataError(f"{path}, {place_of(text, error.offset)}: {error.problem}") from None


def parse_json_lines(text: str, problems: Problems) -> Iterator[tuple[int, Any]]:
    for number, match in enumerate(_LINE.finditer(text), start=1):
        line = match[0].lstrip("\ufeff")  # files joined with `cat` keep their byte-order marks
        if line.strip():
            try:
                yield number, _parse(line)
            except _Invalid as error:
                problems.add(f"line {number}, column {error.offset + 1}", error.problem)


def is_json_lines(text: str) -> bool:
    """Whether the first line is a whole object, and more lines follow it."""
    first, _, rest = text.strip().partition("\n")
    if not rest or not first.startswith("{"):
        return False
    return first.rstrip().endswith("}") and first.count("{") == first.count("}")


def _parse(text: str) -> Any:
    def unique_keys(items: list[tuple[str, Any]]) -> dict[str, Any]:
        # The standard parser keeps the last of two equal keys, and would lose captions silently.
        merged = dict(items)
        if len(merged) < len(items):
            for key, value in items:
                if value is not merged[key] and value != merged[key]:
                    problem = f"the key {quoted(key)} occurs twice in one object; keep one"
                    raise _Invalid(problem, _repeated_key_offset(text, key))
        return merged

    try:
        value = json.loads(text, object_pairs_hook=unique_keys)
    except json.JSONDecodeError as error:
        found = text[error.pos : error.pos + 20]
        if text.lstrip().startswith("<"):
            raise _Invalid("this is a web page, not JSON; download it again", error.pos) from None
        where = quoted(found) if found else "the end of the text"
        problem = f"not valid JSON ({error.msg.removesuffix(' at')} at {where}); correct it there"
        raise _Invalid(problem, error.pos) from None
    except ValueError:
        digits = re.search(r"\d{600}", text)
        raise _Invalid("a number is too long; quote it", digits.start() if digits else 0) from None
    except RecursionError:
        raise _too_deep(text) from None
    if _is_too_deep(value):
        raise _too_deep(text)
    return value


def _is_too_deep(value: Any) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_NESTING):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, (dict, list))
        ]
        if not level:
            return False
    return True


def _too_deep(text: str) -> _Invalid:
    problem = f"nested deeper than the limit of {MAX_NESTING} levels; flatten it"
    depth = 0
    for token in _STRING_OR_BRACKET.finditer(text):
        depth += (token[0] in "[{") - (token[0] in "]}")
        if depth > MAX_NESTING:
            return _Invalid(problem, token.start())
    return _Invalid(problem, 0)


def _repeated_key_offset(text: str, key: str) -> int:
    spellings = (json.dumps(key), json.dumps(key, ensure_ascii=False))
    colon = re.compile(r"\s*:")
    seen: list[bool] = []  # for each open bracket, whether the key has occurred inside it
    for token in _STRING_OR_BRACKET.finditer(text):
        if token[0] in "[{":
            seen.append(False)
        elif token[0] in "]}":
            del seen[-1:]
        elif seen and token[0] in spellings and colon.match(text, token.end()):
            if seen[-1]:
                return token.start()
            seen[-1] = True
    return 0
