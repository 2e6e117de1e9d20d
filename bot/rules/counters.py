"""What a domain counts. The evaluator knows nothing else about a domain."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Counters:
    names: tuple[str, ...]
    sample: str
    """The counter that says whether there is enough data for a verdict."""
    tally: str | None = None
    """The counter, if any, that is 1 for each item and so is in no metrics line."""

    @property
    def stored(self) -> tuple[str, ...]:
        return tuple(name for name in self.names if name != self.tally)


CONTENT = Counters(("views", "reactions", "comments", "articles"), "views", tally="articles")

HUNTER = "hunter"
"""The domain that holds the hunter's priorities and counts. It has no articles."""
HUNTS = Counters(("found", "proposed", "merged", "closed"), sample="proposed")


def counters_of(domain: str) -> Counters:
    return HUNTS if domain == HUNTER else CONTENT
