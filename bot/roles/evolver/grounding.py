"""Checks that the figures and quotations in a model's prose were given to it, not made up."""

import re
import unicodedata
from dataclasses import dataclass, field
from decimal import Decimal

_FIGURE = re.compile(
    r"(?<![\d.])(\d{1,3}(?:,\d{3})+(?!\d)|\d+(?:[.,]\d+)?)(\s?(?:%|percent|x\b|×))?"
)
_QUOTATION = re.compile(r'"([^"\n]*)"|“([^”\n]*)”|「([^」\n]*)」')
_SMALL_COUNT = 10  # "2 keys" or "3 logs" is counting, not citing
_SHORT_QUOTATION = 20  # shorter than this, it is a term in quotes


@dataclass
class Ground:
    """All the text that code has shown the model."""

    shown: list[str] = field(default_factory=list)

    def unsupported(self, prose: str, own_text: str) -> list[str]:
        """What `prose` cites that is neither in what was shown nor in the change itself."""
        known = " ".join([*self.shown, own_text])
        figures = {figure for figure, _ in _figures(known)}
        invented = [
            written
            for (value, unit), written in _figures(prose)
            if (value, unit) not in figures and (unit or value % 1 or value > _SMALL_COUNT)
        ]
        flat = _flat(known)
        quoted = ("".join(groups) for groups in _QUOTATION.findall(prose))
        misquoted = [q for q in quoted if len(q) > _SHORT_QUOTATION and _flat(q) not in flat]
        return list(dict.fromkeys([*invented, *(f"“{quote}”" for quote in misquoted)]))


def _figures(text: str) -> list[tuple[tuple[Decimal, str], str]]:
    found = []
    for match in _FIGURE.finditer(unicodedata.normalize("NFKC", text)):
        digits = re.sub(r",(?=\d{3}(?!\d))", "", match[1]).replace(",", ".")
        unit = (match[2] or "").strip().replace("percent", "%").replace("×", "x")
        found.append(((Decimal(digits), unit), match[0]))
    return found


def _flat(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.casefold()))
