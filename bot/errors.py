"""The errors that a user can meet, with one class for each kind of cause."""

from collections.abc import Iterator
from contextlib import contextmanager


class CountersignError(Exception):
    """An error that says what happened, where, and what to do. It is shown with no traceback."""

    exit_code = 1
    reason = "error"

    def __init__(
        self, what: str, *, where: str = "", remedy: str = "", reason: str | None = None
    ) -> None:
        super().__init__(what)
        self.what = what
        self.where = where
        self.remedy = remedy
        if reason:
            self.reason = reason

    def __str__(self) -> str:
        problem = f"{self.where}: {self.what}" if self.where else self.what
        return f"{problem.rstrip('.')}. {self.remedy}" if self.remedy else problem


class InputError(CountersignError):
    """A file, setting or argument is wrong. Running again won't help until it is mended."""

    exit_code = 2
    reason = "bad-input"


class Refused(CountersignError):
    """The request was understood, and a guard said no. `reason` names the guard."""

    reason = "refused"


class ServiceError(CountersignError):
    """Git, GitHub, a model or a platform failed. Running again may help."""

    reason = "service-failed"


@contextmanager
def collecting(errors: list[CountersignError]) -> Iterator[None]:
    """Adds a CountersignError raised in the block to `errors`, so that later work still runs."""
    try:
        yield
    except CountersignError as error:
        errors.append(error)
