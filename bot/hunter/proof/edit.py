"""One file before and after a patch."""

import json
from collections import Counter
from dataclasses import dataclass
from functools import cached_property


@dataclass(frozen=True)
class Edit:
    path: str
    old: str | None
    """None: the file isn't there."""
    new: str | None

    @cached_property
    def added(self) -> list[str]:
        return _only_in(self.new, self.old)

    @cached_property
    def removed(self) -> list[str]:
        return _only_in(self.old, self.new)

    def as_patch(self) -> bytes:
        """A patch that replaces every line of a file that is on both sides."""
        old, new = _signed("-", self.old or ""), _signed("+", self.new or "")
        source, target = (json.dumps(f"{side}/{self.path}", ensure_ascii=False) for side in "ab")
        header = f"diff --git {source} {target}\n--- {source}\n+++ {target}\n"
        hunk = f"@@ -{bool(old):d},{len(old)} +{bool(new):d},{len(new)} @@\n"
        return "".join((header, hunk, *old, *new)).encode(errors="surrogateescape")


def _signed(sign: str, text: str) -> list[str]:
    *lines, unfinished = text.split("\n")
    last = [f"{sign}{unfinished}\n\\ No newline at end of file\n"] if unfinished else []
    return [f"{sign}{line}\n" for line in lines] + last


def _only_in(text: str | None, other: str | None) -> list[str]:
    return list(Counter((text or "").splitlines()) - Counter((other or "").splitlines()))
