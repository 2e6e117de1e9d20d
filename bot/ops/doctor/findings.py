"""What a check says."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, ParamSpec

from bot.errors import CountersignError, InputError
from bot.text import escape
from bot.text.secrets import redact

Status = Literal["failed", "warning", "not checked", "ok"]
WORST_FIRST: tuple[Status, ...] = ("failed", "warning", "not checked", "ok")

P = ParamSpec("P")


@dataclass(frozen=True)
class Finding:
    status: Status
    message: str
    remedy: str = ""

    def __post_init__(self) -> None:
        # They quote files and services, and are shown as JSON too.
        for name in ("message", "remedy"):
            object.__setattr__(self, name, escape.line(redact(getattr(self, name)), 1000))


Findings = Iterator[Finding]


class CannotCheck(CountersignError):
    """What a check needs isn't here. That says nothing about the thing to be checked."""


def ok(message: str) -> Finding:
    return Finding("ok", message)


def warning(message: str, remedy: str) -> Finding:
    return Finding("warning", message, remedy)


def failed(message: str, remedy: str) -> Finding:
    return Finding("failed", message, remedy)


def from_error(error: CountersignError) -> Finding:
    message = f"{error.where}: {error.what}" if error.where else error.what
    is_input = isinstance(error, InputError)
    usual = "Correct it." if is_input else "Check its address and credentials, and run again."
    return failed(message, error.remedy or usual)


def alone(look: Callable[P, Iterable[Finding]], *args: P.args, **kwargs: P.kwargs) -> Findings:
    """Turns an error into one more finding, so that it hides nothing that comes after."""
    try:
        yield from look(*args, **kwargs)
    except CannotCheck as error:
        yield Finding("not checked", error.what, error.remedy)
    except CountersignError as error:
        yield from_error(error)
    except OSError as error:
        yield failed(str(error), "Check that it exists and that this user may read it.")
