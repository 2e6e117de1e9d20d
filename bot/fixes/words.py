"""Turns prose, names and code into plain words, so that one pattern matches all three."""

import re
import unicodedata


def plain_words(text: str, *, by_case: bool = True) -> str:
    """Returns `text` in lower case and without accents, with one space between its words.

    With `by_case`, `unitPrice` and `SQLInjection` are two words each.
    """
    bare = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))
    bare = unicodedata.normalize("NFC", bare)  # Japanese keeps its voicing marks
    if by_case:
        bare = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z](?![is]\b)[a-z])", " ", bare)
    bare = re.sub(r"(?<=[A-Za-z])(?=[^\x00-\x7f])|(?<=[^\x00-\x7f])(?=[A-Za-z])", " ", bare)
    return re.sub(r"[\W\d_]+", " ", bare).lower().strip()
