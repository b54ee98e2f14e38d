"""What decoders and chat models leave around their captions: markers, reasoning and markup."""

import os
import re
from collections.abc import Sequence

from diffjax.files.problems import quoted, some

_NAMES = (
    r"s|answer|bos|eos|sos|eot|cls|sep|pad(?:ding)?|null|go|stop"
    r"|(?:start|begin|end)(?:[_ ]?(?:of[_ ]?)?(?:text|turn|sentence|seq|utterance))?"
)
_FRAME = re.compile(
    rf"</?(?:{_NAMES})>|(?-i:\[(?:BOS|EOS|SOS|CLS|SEP|PAD|START|END)\])|<[|｜][^<>\s]{{1,40}}[|｜]>"
    r"|\b(?:startseq|endseq)\b",
    re.IGNORECASE,
)
# An unknown word is a mistake of the model, so removing its marker would raise the scores.
_OTHER = re.compile(
    r"</?[a-z]\w{0,30}>|\[(?:unk|mask|[bes]os|cls|sep|pad|start|end)\]|▁|Ġ|@@ ", re.I
)
_THOUGHT = r"(?:\w+:)?(?:think(?:ing)?|thoughts?|reason(?:ing)?|analysis)"
_REASONING_ENDS = re.compile(
    rf"[<◁\[]/{_THOUGHT}[>▷\]]|<\|end_of_thought\|>|<\|channel\|>final<\|message\|>", re.I
)
_REASONING_BEGINS = re.compile(
    rf"[<◁\[]{_THOUGHT}[>▷\]]|<\|begin_of_thought\|>|<\|channel\|>analysis", re.I
)
# Where these end, and whether they are meant, is a guess; so they are named and left alone.
_LEFT_IN = {
    "Markdown": re.compile(
        r"\*\*|```|`[^`]{1,80}`|(?<![\w*])[*_][^\W_][^*_\n]{0,200}[*_](?![\w*])"
        r"|^ {0,8}(?:#+|[-*•>]|1\.) ",
        re.M,
    ),
    "JSON": re.compile(r"""\{\s*["'][\w ]{1,40}["']\s*:"""),
    "the prompt": re.compile(
        r"(?:^|>) {0,8}(?i:assistant|model)(?:\n|:|<)|\b(?:ASSISTANT|Assistant):|\[/INST\]"
        r"|### Response|<\|assistant\|>|<image>",
        re.M,
    ),
}
_OPENING = re.compile(r"\s*(?:\S+\s+){3,}\S*[.?:](?=\s)")  # a sentence of four words or more


def without_markers(caption: str) -> str:
    """Also without reasoning. One that was cut off while it reasoned is empty."""
    answer = _REASONING_BEGINS.split(_REASONING_ENDS.split(caption)[-1])[0]
    stripped = _FRAME.sub(" ", answer)
    return caption if stripped == caption else " ".join(stripped.split())


def markup_notes(captions: Sequence[str], what: str) -> list[str]:
    """On all that is no part of a caption, and yet is read as its words."""
    notes = []
    for kind, pattern in (_LEFT_IN | {"a model's reasoning": _REASONING_ENDS}).items():
        if found := list(filter(pattern.search, captions)):
            notes.append(
                f"{len(found):,} of {len(captions):,} {what} seem to hold {kind}, as in "
                f"{quoted(found[0])}; it is read as words, so remove it"
            )
    return notes


def marker_warnings(captions: Sequence[str], what: str) -> list[str]:
    answers = [_REASONING_ENDS.split(caption)[-1] for caption in captions]
    warnings = [f"{note}." for note in markup_notes(answers, what)]
    opening = len(set(answers)) > 2 and _OPENING.match(os.path.commonprefix(answers))  # noqa: RUF071
    if opening and not warnings:
        warnings.append(
            f"All {what} begin with {quoted(opening[0])}; if that is the prompt, remove it."
        )
    for pattern, texts, fate in (
        (_REASONING_ENDS, captions, "hold a model's reasoning, which was removed before scoring"),
        (_REASONING_BEGINS, answers, "were cut off inside their reasoning, and so hold no caption"),
    ):
        if count := sum(bool(pattern.search(text)) for text in texts):
            warnings.append(f"{count:,} of {len(captions):,} {what} {fate}.")
    for pattern, texts, fate in (
        (_FRAME, answers, "were removed before scoring"),
        (_OTHER, list(map(without_markers, captions)), "are scored as words"),
    ):
        if found := [markers for text in texts if (markers := pattern.findall(text))]:
            names = list(dict.fromkeys(marker for markers in found for marker in markers))
            warnings.append(
                f"{len(found):,} of {len(captions):,} {what} hold a decoder's markers "
                f"({some(names, 12)}), which {fate}."
            )
    return warnings
