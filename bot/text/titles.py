"""Compares article titles by their words, and makes slugs of them."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from rapidfuzz import fuzz

_FILLER = frozenset(
    "a an and are at by for from how i in into is it my of on or our that the this to use using "
    "we what when why with you your guide tutorial como con de del el en la las los mi para por "
    "que un una y as com da do e em meu minha na no o os um uma".split()
)
_UNSPACED = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]+")
_MIN_SHARED_TERMS = 0.75
_MIN_TYPO_SIMILARITY = 93


@lru_cache(maxsize=8192)
def terms(text: str) -> frozenset[str]:
    """Returns the stems of a text's significant words, and character pairs for Japanese text."""
    folded = _fold(text)
    pairs = {run[n : n + 2] for run in _UNSPACED.findall(folded) for n in range(len(run) - 1 or 1)}
    # "5 ways" and "7 ways … in 2027" are one topic; "Python 3.12" and "Python 3.13" are two.
    spaced = re.sub(r"^\d+\s|\b20\d\d\b", " ", _UNSPACED.sub(" ", folded))
    words = (word for word in re.findall(r"\d+(?:\.\d+)*|\w+", spaced) if word not in _FILLER)
    return frozenset(pairs | {re.sub(r"(?<=\D{3})(ing|ed|es|e|s)$", "", word) for word in words})


def is_repeat(one: str, other: str) -> bool:
    """Whether two titles name the same topic, perhaps in other words."""
    ours, theirs = terms(one), terms(other)
    if not ours or not theirs:
        return _fold(one) == _fold(other)
    if _has_number(ours - theirs) and _has_number(theirs - ours):
        return False
    shared = len(ours & theirs)
    is_contained = shared >= 3 and shared == min(len(ours), len(theirs))
    if is_contained or shared / len(ours | theirs) >= _MIN_SHARED_TERMS:
        return True
    return bool(shared and fuzz.ratio(_fold(one), _fold(other), score_cutoff=_MIN_TYPO_SIMILARITY))


def find_repeat(title: str, earlier: Iterable[str]) -> str | None:
    """Returns the first of the earlier titles that names the same topic as `title`, if any."""
    return next((other for other in earlier if is_repeat(title, other)), None)


def coverage(title: str, text: str) -> float:
    """Returns the share of the title's terms that the text uses."""
    wanted = terms(title)
    return len(wanted & terms.__wrapped__(text)) / len(wanted) if wanted else 1


def slug(text: str, limit: int = 60) -> str:
    """Returns a form of the text that is safe in a file name, and differs for different texts."""
    plain = "-".join(re.findall(r"\w+", text.lower()))
    if plain and plain == text and len(plain) <= limit:
        return plain
    digest = hashlib.sha256(text.encode(errors="replace")).hexdigest()[:6]
    return f"{plain[: limit - 7]}-{digest}".lstrip("-")


def _has_number(words: frozenset[str]) -> bool:
    return any(re.search(r"\d", word) for word in words)


@lru_cache(maxsize=8192)
def _fold(text: str) -> str:
    letters = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.casefold()))
    return " ".join(unicodedata.normalize("NFC", letters).split())
