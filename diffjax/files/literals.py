"""A list or an object that a program wrote into a cell as text."""

import ast
import json
import re
import warnings
from typing import Any

from diffjax.files.problems import quoted

_LIST = re.compile(r"""\[\s*(?:\[\s*|array\(\[|\{\s*)*['"].*['"\])}]\s*\]|\[\]""", re.DOTALL)
_OBJECT_OR_TUPLE = re.compile(r"""\{\s*['"].*\}|\(['"].*[,'"]\)""", re.DOTALL)
_STRING_OR_NUMPY = re.compile(
    r"""('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")(\s+(?=['"]))?|array(?=\()|,\s*dtype=[^()]{1,20}"""
)
_MOST_CHARACTERS = 1_000_000  # Python's parser takes far more memory than the text


def parsed(cell: Any) -> Any:
    """From JSON, or as pandas and NumPy write it. Any other cell as it is. Raises ValueError."""
    if not isinstance(cell, str) or len(text := cell.strip()) > _MOST_CHARACTERS:
        return cell
    if text[-1:] == "]" and _LIST.fullmatch(text):
        if (value := _literal(text)) is None:
            raise ValueError(
                f"{quoted(cell)} looks like a list but cannot be read as one; "
                'write ["one", "another"], or give each caption its own row'
            )
        return value
    if _OBJECT_OR_TUPLE.fullmatch(text):
        value = _literal(text)
        return list(value) if isinstance(value, tuple) else value if type(value) is dict else cell
    return cell


def _literal(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):  # NumPy writes no commas between the items
        source = _STRING_OR_NUMPY.sub(lambda found: (found[1] or "") + "," * bool(found[2]), text)
    try:
        with warnings.catch_warnings(action="ignore"):  # about a stray backslash
            return ast.literal_eval(source)
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return None
