"""JSON and JSON Lines, with errors that name the line and the column."""

import json
import re
from collections.abc import Iterator
from json import JSONDecodeError
from pathlib import Path
from typing import Any

from diffjax.errors import DataError
from diffjax.files.problems import Problems, quoted
from diffjax.files.text import read_text, split_lines

MAX_NESTING = 100
_BRACKET_OR_STRING = re.compile(r'[][{}]|("(?:[^"\\]++|\\.)*+"?)(\s*:)?', re.DOTALL)


def read_json(path: Path, encoding: str = "") -> Any:
    return parse_json(read_text(path, encoding), path)


def read_json_lines(path: Path) -> list[tuple[int, Any]]:
    """The number and the value of each line that is not blank."""
    problems = Problems(path)
    values = list(parse_json_lines(read_text(path), problems))
    problems.raise_if_any()
    return values


def is_json_lines(text: str, path: Path) -> bool:
    """Whether more lines follow a whole object. The name only matters where that one is broken."""
    first = start[1].rstrip() if (start := re.match(r"\s*+(.*+)\n\s*+\S", text)) else "{"
    named = re.search(r"\.(jsonl|ndjson)", path.name.lower()) and first != "{" and first[0] != "["
    return bool(named) or (first[0] + first[-1] == "{}" and first.count("{") == first.count("}"))


def parse_json(text: str, path: Path) -> Any:
    if not text.strip():
        raise DataError(f"{path} is empty; it should hold JSON")
    try:
        return _parse(text)
    except JSONDecodeError as error:
        raise DataError(f"{path}, line {error.lineno}, column {error.colno}: {error.msg}") from None


def parse_json_lines(text: str, problems: Problems) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(split_lines(text, problems.path), start=1):
        try:
            if (line := line.lstrip("\ufeff")).strip():  # joined files keep their byte-order marks
                yield number, _parse(line)
        except JSONDecodeError as error:
            problems.add(f"line {number}, column {error.colno}", error.msg)


def _parse(text: str) -> Any:
    def unique_keys(items: list[tuple[str, Any]]) -> dict[str, Any]:
        # The standard parser keeps the last of two equal keys, and would lose captions silently.
        merged = dict(items)
        for key, value in items:
            if value is not merged[key] and value != merged[key]:
                raise KeyError(key)
        return merged

    repeats = _repeated_keys(text)
    try:
        return json.loads(text, object_pairs_hook=unique_keys)
    except JSONDecodeError as error:
        where = quoted(text[error.pos :][:20]) if error.pos < len(text) else "the end of the text"
        problem = f"not valid JSON ({error.msg.removesuffix(' at')} at {where}); correct it there"
        is_page, offset = text.lstrip().startswith("<"), error.pos
        problem = "this is a web page, not JSON; download it again" if is_page else problem
    except KeyError as error:
        problem = f"the key {quoted(error.args[0])} occurs twice in one object; keep one"
        offset = repeats.get(json.dumps(error.args[0]), min(repeats.values(), default=0))
    except ValueError:
        problem, offset = "a number is too long; quote it", len(re.split(r"\d{600}", text)[0])
    except MemoryError:
        problem, offset = "there is more here than fits in memory; split the file", 0
    raise JSONDecodeError(problem, text, offset)


def _repeated_keys(text: str) -> dict[str, int]:
    """Where each key first occurs again in its object. Refuses deep nesting on the way."""
    repeats: dict[str, int] = {}
    keys: list[dict[str, int]] = []  # for each open bracket
    for token in _BRACKET_OR_STRING.finditer(text):
        if token[0] in "[{":
            keys.append({})
        elif token[0] in "]}":
            del keys[-1:]
        elif token[2] and keys and keys[-1].setdefault(token[1], token.start()) < token.start():
            repeats.setdefault(token[1], token.start())
        if len(keys) > MAX_NESTING:
            problem = f"nested deeper than the limit of {MAX_NESTING} levels; flatten it"
            raise JSONDecodeError(problem, text, token.start())
    return repeats
