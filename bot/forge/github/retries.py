"""When a request that failed may be sent again. One policy, in place of each SDK's own."""

from collections.abc import Callable, Mapping
from time import sleep, time
from typing import TypeVar

from bot.errors import ServiceError
from bot.text.escape import line
from bot.text.secrets import redact

TIMEOUT_SECONDS = 30
BACKOFF_SECONDS = (0.5, 2.0, 5.0)
RATE_LIMIT_PATIENCE_SECONDS = 180

T = TypeVar("T")


class RequestFailed(ServiceError):
    """GitHub said no, or (with no `status`) said nothing that we could read."""

    reason = "github-failed"

    def __init__(
        self,
        doing: str,
        said: str,
        *,
        where: str,
        status: int | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        self.said = line(redact(said), 400)
        self.status = status
        self.headers = headers or {}
        answer = f"GitHub answered {status}" if status else "no usable answer from GitHub"
        super().__init__(f"couldn't {doing}: {answer} ({self.said})", where=where)
        if self.rate_limit_wait is not None:
            self.reason = "rate-limited"
            self.remedy = "Run again when the rate limit has reset."
        elif self.is_transient:
            self.remedy = "Run again later."

    @property
    def is_transient(self) -> bool:
        return self.status is None or self.status >= 500

    @property
    def rate_limit_wait(self) -> float | None:
        """The seconds that GitHub wants us to wait; None if this isn't a rate limit."""
        if self.status not in (403, 429):
            return None
        if (after := self.headers.get("retry-after", "")).isdecimal():
            return max(int(after), 1)
        reset = self.headers.get("x-ratelimit-reset", "")
        if self.headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
            return max(int(reset) - time(), 0) + 1
        return 60 if self.status == 429 or "rate limit" in self.said.lower() else None


def with_retries(send: Callable[[], T], *, repeatable: bool) -> T:
    """Calls `send` until it works or our patience ends.

    A rate-limited request took no effect, so it can always go again. After a 5xx or a lost answer
    nobody knows, so only a `repeatable` one does.
    """
    patience: float = RATE_LIMIT_PATIENCE_SECONDS
    for backoff in BACKOFF_SECONDS:
        try:
            return send()
        except RequestFailed as failure:
            wait = failure.rate_limit_wait
            if wait is not None and wait <= patience:
                patience -= wait
                sleep(wait)
            elif repeatable and failure.is_transient:
                sleep(backoff)
            else:
                raise
    return send()


def poll(look: Callable[[], T | None]) -> T | None:
    """Asks a few times for something that GitHub is still working out."""
    for backoff in BACKOFF_SECONDS:
        if (found := look()) is not None:
            return found
        sleep(backoff)
    return look()


def explanation(body: object) -> str:
    """The words in an error's JSON body."""
    if not isinstance(body, dict):
        return "no message"
    errors = body.get("errors") or []
    details = [e.get("message") or e.get("code") if isinstance(e, dict) else e for e in errors]
    return ": ".join(str(part) for part in (body.get("message"), *details) if part) or "no message"
