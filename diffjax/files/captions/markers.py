"""The start, end and padding markers that decoders leave in their captions."""

import re
from collections.abc import Sequence

from diffjax.files.problems import some

_NAMES = (
    r"s|bos|eos|sos|eot|cls|sep|pad(?:ding)?|null|go|stop"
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


def without_markers(caption: str) -> str:
    stripped, count = _FRAME.subn(" ", caption)
    return " ".join(stripped.split()) if count else caption


def marker_warnings(captions: Sequence[str], what: str) -> list[str]:
    warnings = []
    for pattern, texts, fate in (
        (_FRAME, captions, "were removed before scoring"),
        (_OTHER, map(without_markers, captions), "are scored as words"),
    ):
        if found := [markers for text in texts if (markers := pattern.findall(text))]:
            names = list(dict.fromkeys(marker for markers in found for marker in markers))
            warnings.append(
                f"{len(found):,} of {len(captions):,} {what} hold a decoder's markers "
                f"({some(names, 12)}), which {fate}."
            )
    return warnings
