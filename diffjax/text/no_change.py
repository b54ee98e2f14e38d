"""Whether a caption says that nothing changed: as references in any language do, or in English."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence

from diffjax.text.tokenizer import ptb_tokenize, scoring_tokens

# The whole caption must fit, so that "no change but a new roof" is a change.
_ANY = r"(?!(?:but|except|besides|apart|other|only|not|no|now|moved|gone|missing)\b)[a-z]+"
_WHERE = (
    r"(?: (?:in|between|to|on|of|across|from|since|as)(?: (?:the|this|these|that|both|either))?"
    rf"(?: two| 2| before and after)? {_ANY}(?: (?:scene|image|picture|photo)s?)?"
    r"| at all| here| overall| whatsoever){0,2}"
)
_HARDLY = (
    "(?:almost |nearly |virtually |basically |essentially |exactly |absolutely |still |much )?"
)
_VISIBLE = (
    "(?:visible|noticeable|significant|obvious|apparent|discernible|detectable|real|major|notable)"
)
_HAPPENED = (
    r"(?: (?:(?:has|have|was|were|is|are|can) )?(?:been |be )?"
    r"(?:occurred|happened|made|found|seen|detected|observed|noticed|noted|spotted|exists?"
    rf"|taken place|{_VISIBLE}))?"
)
_NO_CHANGE = re.compile(
    rf"(?:(?:there (?:is|are|was|were|'s|(?:has|have) been|(?:seems?|appears?) to be) "
    r"|i (?:can )?see )?"
    rf"{_HARDLY}no (?:{_VISIBLE} )?(?:change|difference)s?{_HAPPENED}"
    r"|(?:i (?:ca n't|can not|do n't|do not) (?:see|find|spot)|there (?:is|are) (?:not|n't))"
    r" any (?:change|difference)s?"
    rf"|(?:there (?:is|'s) )?{_HARDLY}nothing "
    r"(?:(?:has|was|is|'s|seems|looks|appears) )?(?:been |to have |to be )?"
    r"(?:changed|modified|altered|different|moved|happened|new)"
    rf"|(?:(?:everything|it|they|all|both|(?:the|both|these|this)(?: two| 2)? {_ANY}"
    r"|images|pictures) "
    r"(?:(?:has |have )?(?:remain|stay|seem|look|appear)(?:s|ed)?(?: to be)?|is|are|was|were|'s) )?"
    rf"{_HARDLY}(?:(?:the )?same|identical|unchanged|alike|as (?:it was|they were|before))"
    rf"|(?:the|this) {_ANY} (?:has|have|did) (?:not|n't) changed?){_WHERE}"
)
_CLAUSE_END = re.compile(r"[.!;,](?!\d)|\n|—| [-–] ")
_PREAMBLE = re.compile(
    r"no|overall|(?:after |when |upon )?(?:comparing|looking at) (?:the|both|these)(?: two)? [a-z]+"
)


def says_no_change(caption: str) -> bool:
    """The rule before any reference is known, which is what labels the references.

    Each of several sentences must deny a change.
    """
    clauses = filter(None, map(_words, _CLAUSE_END.split(caption)))
    denials = (
        bool(_NO_CHANGE.fullmatch(words)) for words in clauses if not _PREAMBLE.fullmatch(words)
    )
    return (next(denials, False) and all(denials)) or bool(_NO_CHANGE.fullmatch(_words(caption)))


def _words(text: str) -> str:
    return " ".join(ptb_tokenize(text))


class ChangeReader:
    def __init__(self, pairs: Iterable[tuple[Sequence[str], bool]]):
        """Each pair's references, and whether the pair is unchanged."""
        self._sentences: tuple[Counter[tuple[str, ...]], ...] = (Counter(), Counter())
        for texts, unchanged in pairs:
            self._sentences[unchanged].update(filter(None, map(tuple, map(scoring_tokens, texts))))
        self._words = [
            Counter(word for words in sentences.elements() for word in words)
            for sentences in self._sentences
        ]

    def unchanged_sentences(self) -> list[tuple[str, ...]]:
        changed, unchanged = self._sentences
        return [words for words, count in unchanged.items() if count > changed[words]]

    def denies_change(self, caption: str) -> bool:
        """As most references with these very words do. A new sentence is judged by its words."""
        words = tuple(scoring_tokens(caption))
        changed, unchanged = (sentences[words] for sentences in self._sentences)
        if changed != unchanged:
            return unchanged > changed
        return says_no_change(caption) or self._sounds_unchanged(words)

    def _sounds_unchanged(self, words: Sequence[str]) -> bool:
        """Naive Bayes, for a sentence made wholly of words that unchanged pairs use."""
        changed, unchanged = self._words
        if not all(word in unchanged for word in words):
            return False
        balance = (changed.total() + 1) / (unchanged.total() + 1)
        return sum(math.log(balance * unchanged[w] / (changed[w] + 0.5)) for w in words) > 0
