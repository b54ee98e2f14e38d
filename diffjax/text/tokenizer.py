"""The Penn Treebank tokenizer that caption metrics assume, without Java."""

import re
import unicodedata
from functools import lru_cache

# Upper-case brackets never match lower-cased tokens, so pycocoevalcap keeps "-lrb-"; so do we.
PUNCTUATION = frozenset(["''", "'", "``", "`", ".", "?", "!", ",", ":", "-", "--", "...", ";"])

_PLAIN = str.maketrans(
    dict.fromkeys("‘’‛`", "'") | dict.fromkeys("“”„«»–—―…", " ") | dict.fromkeys("\xad\ufeff", "")
)
_BRACKETS = {"(": "-lrb-", ")": "-rrb-", "[": "-lsb-", "]": "-rsb-", "{": "-lcb-", "}": "-rcb-"}
_FUSED = frozenset(["cannot", "gonna", "wanna", "gotta", "lemme", "gimme"])

# \w leaves out combining marks, without which Indic and Thai words fall apart.
_WITH_MARKS = map(chr, [*range(0x300, 0x30A0), *range(0xA800, 0xAC00), *range(0x11000, 0x12000)])
_MARKS = "".join(c for c in _WITH_MARKS if unicodedata.category(c)[0] == "M")
_ALNUM = rf"(?:[^\W_]|[{_MARKS}\u200c\u200d])"
_LETTER = r"[^\W\d_]"
_NAME = rf"{_LETTER}{_ALNUM}*"
_PART = rf"(?:[dol]'(?={_ALNUM}{{2}}))?{_ALNUM}+"
_WORD = re.compile(rf"{_LETTER}(?:{_LETTER}|[{_MARKS}])*")
_END = rf"(?!{_LETTER})"

# As in the original lexer, the longest match at each place wins.
_TOKENS = tuple(
    re.compile(pattern)
    for pattern in (
        rf"{_PART}(?:[-_‐‑]{_PART})*",
        r"[a-z0-9][a-z0-9.,]{0,60}(?:-[a-z0-9]+)+",
        rf"{_NAME}(?:[.!?]{_NAME})+",
        r"[a-z0-9]+(?:-[a-z]+){0,2}(?:/[a-z0-9]+(?:-[a-z]+){0,2}){1,2}",
        r"[-+]?(?:\d*(?:[.:,]\d+)+|\d+)",
        r"\d{1,4}[- ]\d{1,4}/\d{1,4}",
        rf"[a-z](?:\.[a-z])+\.|[a-z]\.(?!{_ALNUM})",
        r"(?:etc|vs|mrs?|ms|dr|st|jr|sr|inc|co|corp|ltd|ft|mt|ave|rd|blvd|dept|sq)\.",
        rf"'(?:s|m|d|re|ve|ll|em|till?|cause|[2-9]0s){_END}|'n'|n't{_END}",
        r"-[lr][rsc]b-|https?://[^\s\"<>|()]*[^\s\"<>|.!?(){},-]|[#@][a-z]+",
        r"\.{3,}|-+|[?!]+|\*+|_+|#+|\S",
    )
)
_NEGATED = re.compile(rf"[a-z]*[a-mo-z](?=n't{_END})")
_COMPANY = re.compile(r"\b[A-Z]+(?:[&+][A-Z]+)+(?![a-z])")
_SIMPLE = re.compile(r"[a-z ]*(?:[a-z]{5}\.)?")

# Thai, Lao, Tibetan, Myanmar, Khmer, kana and Han: one letter with the marks that sit on it.
_UNSPACED = re.compile(
    "[\u0e00-\u109f\u1780-\u17ff\u3005\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\uff66-\uff9f"
    f"\U00020000-\U000323af][{_MARKS}]*"
)


def ptb_tokenize(text: str) -> list[str]:
    """Lower-case tokens without punctuation, as pycocoevalcap's PTBTokenizer gives them."""
    return list(_tokenize(text))


def has_unspaced_script(text: str) -> bool:
    """Whether any of the text is in a script that is written without spaces between words."""
    return not text.isascii() and _UNSPACED.search(text) is not None


def scoring_tokens(text: str) -> list[str]:
    """`ptb_tokenize`, with each character of a script written without spaces as one token."""
    if has_unspaced_script(text):
        text = _UNSPACED.sub(r" \g<0> ", unicodedata.normalize("NFC", text))
    return ptb_tokenize(text)


def damaged_words(text: str, tokenized: str) -> list[str]:
    """The words outside ASCII that lost letters or marks in `tokenized`, or were cut apart."""
    if text.isascii():
        return []
    words = [w for w in _WORD.findall(one_line(text)) if not w.isascii()]
    letters = (w for w in words if all(unicodedata.category(c)[0] in "LM" for c in w))  # not m²
    return [word for word in letters if word.casefold() not in tokenized.casefold()]


def one_line(text: str) -> str:
    """The text with composed accents, and one space for each run of spaces, breaks or controls."""
    text = re.sub(r"[\x00-\x1f\x7f-\x9f\u200b\ud800-\udfff]", " ", text)
    return " ".join(unicodedata.normalize("NFC", text).split())


@lru_cache(maxsize=1 << 15)
def _tokenize(text: str) -> tuple[str, ...]:
    if _SIMPLE.fullmatch(text.lower()):
        tokens = text.lower().rstrip(".").split()
    else:
        tokens = _scan(one_line(text.translate(_PLAIN)).replace("&amp;", "&"))
    return tuple(
        part
        for token in tokens
        if not _is_punctuation(token)
        for part in ((token[:3], token[3:]) if token in _FUSED else (token,))
    )


def _scan(text: str) -> list[str]:
    companies = {name.lower() for name in _COMPANY.findall(text)}  # "B&W" stays whole, "b&w" not
    text = text.lower()
    tokens, start = [], 0
    while start < len(text):
        end = text.find(" ", start)
        token = text[start:end] if end >= 0 else text[start:]
        if not token.isalpha():
            token = _token_at(text, start, companies) if token else " "
        if token != " ":
            tokens.append(_BRACKETS.get(token, token).replace(" ", "\xa0"))
        start += len(token)
    return tokens


def _token_at(text: str, start: int, companies: set[str]) -> str:
    if verb := _NEGATED.match(text, start):
        return verb[0]
    matches = [match[0] for pattern in _TOKENS if (match := pattern.match(text, start))]
    return max(matches + [name for name in companies if text.startswith(name, start)], key=len)


def _is_punctuation(token: str) -> bool:
    if token.isascii():
        return token in PUNCTUATION or not token.strip('.-"')
    return len(token) == 1 and unicodedata.category(token)[0] in "PC"
