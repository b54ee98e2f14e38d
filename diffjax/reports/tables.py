"""One table, as Markdown or LaTeX. templates/parts.html sets it as HTML."""

import re
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from diffjax.metrics.facts import is_fact_score
from diffjax.metrics.summary import intervals_of, score_keys

_MAIN_TEXT_KEYS = (
    "bleu4",
    "meteor",
    "rouge_l",
    "cider",
    "changed_cider",
    "own_set_cider",
    "spice",
    "commonest_phrase_share",
)
_TRUST_KEYS = (
    "confidence_auc",
    "confident_cider",
    "doubtful_cider",
    "brier",
    "unfamiliar",
    "region_iou",
)

# An underscore inside a word is plain text in Markdown. A colon or dot could start a link.
_MARKDOWN_SPECIAL = re.compile(
    r"[\\`*\[\]<>|&~$#@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", re.IGNORECASE
)
_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    # Brackets and stars that open a row would be read as arguments of the \\ before them.
    | {character: "{" + character + "}" for character in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "±": r"$\pm$",
        "|": r"\textbar{}",
    }
)


@dataclass(frozen=True)
class Cell:
    text: str
    detail: str = ""  # smaller, and after the text
    strong: bool = False


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell | str]]
    notes: Sequence[str] = ()
    text_columns: int = 1  # these lead and are set left; the rest hold numbers

    def cells(self) -> list[list[Cell]]:
        return [[Cell(c) if isinstance(c, str) else c for c in row] for row in self.rows]


def score_groups(summaries: Sequence[Mapping[str, Any]]) -> dict[str, list[str]]:
    """The main scores that were computed, in groups narrow enough to be one table's columns."""
    keys = [
        key
        for key in score_keys(summaries)
        if any(summary.get(key) is not None for summary in summaries)
    ]
    facts = list(filter(is_fact_score, keys))
    groups = {
        "Facts": facts,
        "Text scores": [key for key in keys if key in _MAIN_TEXT_KEYS],
        "Accuracies": [
            k for k in keys if k not in (*facts, *_MAIN_TEXT_KEYS, *_TRUST_KEYS) and "bleu" not in k
        ],
        "Confidence and regions": [key for key in keys if key in _TRUST_KEYS],
    }
    return {title: keys for title, keys in groups.items() if keys}


@dataclass(frozen=True)
class Scale:
    factor: int = 1

    @property
    def note(self) -> str:
        if self.factor == 1:
            return (
                "Scores are on the x1 scale (0 to 1; CIDEr 0 to 10); many papers print them x100."
            )
        return "Scores are on the x100 scale (0 to 100; CIDEr 0 to 1000)."

    def __call__(self, score: float, sign: str = "") -> str:
        return f"{score * self.factor:{sign}.{3 if self.factor == 1 else 1}f}"

    def spread(self, scores: Sequence[float]) -> str:
        """The mean and, of several, their sample standard deviation."""
        deviation = f" ± {self(statistics.stdev(scores))}" if len(scores) > 1 else ""
        return self(statistics.mean(scores)) + deviation


PLAIN = Scale()


def score_cell(
    scores: Mapping[str, Any], key: str, strong: bool = False, scale: Scale = PLAIN
) -> Cell:
    if scores.get(key) is None:
        return Cell("not computed" if key in scores else "–")
    interval = intervals_of(scores).get(key, ())
    return Cell(scale(scores[key]), " to ".join(map(scale, interval)), strong)


def markdown_text(text: str) -> str:
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", " ".join(text.split()))


def to_markdown(table: Table) -> str:
    escape = markdown_text

    def content(cell: Cell) -> str:
        text = f"**{escape(cell.text)}**" if cell.strong else escape(cell.text)
        return f"{text} ({escape(cell.detail)})" if cell.detail else text

    rule = [":--" if i < table.text_columns else "--:" for i in range(len(table.header))]
    rows = [map(escape, table.header), rule, *(map(content, row) for row in table.cells())]
    grid = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return "\n\n".join([f"## {escape(table.title)}", grid, *map(escape, table.notes)]) + "\n"


def to_latex(table: Table) -> str:
    """A float that needs the packages booktabs and adjustbox."""

    def escape(text: str) -> str:
        return re.sub("-(?=-)", "-{}", " ".join(text.split()).translate(_LATEX))

    def content(cell: Cell) -> str:
        text = rf"\textbf{{{escape(cell.text)}}}" if cell.strong else escape(cell.text)
        return rf"{text} {{\scriptsize ({escape(cell.detail)})}}" if cell.detail else text

    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{escape(' '.join([table.title + '.', *table.notes]))}}}",
        r"\begin{adjustbox}{max width=\linewidth}",
        rf"\begin{{tabular}}{{{('l' * table.text_columns).ljust(len(table.header), 'r')}}}",
        r"\toprule",
        " & ".join(map(escape, table.header)) + r" \\",
        r"\midrule",
        *(" & ".join(map(content, row)) + r" \\" for row in table.cells()),
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{adjustbox}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"
