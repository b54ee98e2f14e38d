"""The ways in which two files write one id."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator

from diffjax.files.problems import printable

_WHOLE_NUMBER = re.compile(r"0*(\d+?)(?:\.0+)?")
# CLEVR-Change writes 000001.png_n for the unchanged twin of 000001.png.
_FILE_ENDING = re.compile(r"\.(?:png|jpe?g|gif|tiff?|webp|bmp|heic|npy)(?=$|_)", re.IGNORECASE)


def respelled(
    said: Collection[str], truth: Collection[str], by_file_name: bool, notes: list[str]
) -> dict[str, str]:
    """The references' id for each prediction's that is written otherwise, if only one fits."""
    if all(id_ in truth for id_ in said):
        return {}
    numbers = _only_pairings(said, truth, _number)
    files = (by_file_names(said, truth) if by_file_name else {}) | _by_path_ends(said, truth)
    files |= _only_pairings(said, truth, _stem)
    for old, new in _only_pairings(said, truth, lambda id_: _stem(_file_name(id_))).items():
        if old == _file_name(old) or new == _file_name(new):  # train/1.png is not test/1.png
            files[old] = new
    if loose := [(old, new) for old, new in files.items() if old not in numbers]:
        old, new = map(printable, loose[0])
        notes.append(f"{len(loose):,} ids were matched as file names, such as {old} with {new}.")
    return files | numbers


def by_file_names(said: Collection[str], truth: Collection[str]) -> dict[str, str]:
    """Whatever the folders."""
    return _only_pairings(said, truth, lambda id_: "|".join(path[-1] for path in _paths(id_)))


def _by_path_ends(said: Collection[str], truth: Collection[str]) -> dict[str, str]:
    """Where each path of one id ends with the other's."""
    links = set()
    for longer, shorter, order in ((said, truth, 1), (truth, said, -1)):
        whole = defaultdict(list)
        for id_ in shorter:
            whole[_paths(id_)].append(id_)
        links |= {(a, b)[::order] for a in longer for end in _ends(a) for b in whole.get(end, ())}
    olds, news = Counter(old for old, _ in links), Counter(new for _, new in links)
    return {old: new for old, new in sorted(links) if olds[old] == news[new] == 1 and old != new}


def _paths(id_: str) -> tuple[tuple[str, ...], ...]:
    """The folders and the file of each image that an id names."""
    paths = (re.split(r"[/\\]", path.lstrip("./\\")) for path in id_.split("|"))
    return tuple((*path[:-1], _stem(path[-1])) for path in paths)


def _ends(id_: str) -> Iterator[tuple[tuple[str, ...], ...]]:
    paths = _paths(id_)
    for dropped in range(max(map(len, paths))):
        yield tuple(path[dropped:] or path[-1:] for path in paths)


def _only_pairings(
    said: Collection[str], truth: Collection[str], key: Callable[[str], str]
) -> dict[str, str]:
    spellings: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, ids in enumerate((said, truth)):
        for id_ in ids:
            spellings[key(id_)][side].append(id_)
    return {a[0]: b[0] for a, b in spellings.values() if len(a) == len(b) == 1 and a != b}


def _number(id_: str) -> str:
    """Spreadsheets turn 007 into 7 or 7.0."""
    return number[1] if (number := _WHOLE_NUMBER.fullmatch(id_)) else id_


def _stem(id_: str) -> str:
    first, mark, rest = _FILE_ENDING.sub("", id_).partition("_")
    return _number(first) + mark + rest


def _file_name(id_: str) -> str:
    return re.split(r"[/\\]", id_)[-1]
