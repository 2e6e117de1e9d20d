"""Every way in which a run can end without a submission, and what to do about each."""

from typing import Literal

from bot.errors import ServiceError
from bot.text import escape
from bot.text.secrets import redact

Reason = Literal[
    "no-credentials",
    "bad-credentials",
    "unknown-model",
    "request-refused",
    "model-unavailable",
    "cost-cap",
    "turn-cap",
    "deadline",
    "empty-reply",
    "reply-cut-off",
    "reply-too-large",
    "context-full",
    "model-refused",
    "schema-failed",
    "unknown-stop",
    "no-submission",
    "submission-rejected",
    "tool-crashed",
]

_AGAIN = "Run again; if it repeats, read the transcript and check the prompt and the model."
REMEDIES: dict[Reason, str] = {
    "no-credentials": (
        "Set ANTHROPIC_API_KEY or set up identity federation; "
        'or set [model] name = "none" to work without a model.'
    ),
    "bad-credentials": "Check the key or the federation rule, and the account's access and credit.",
    "unknown-model": "Check the model's name in countersign.toml, and ANTHROPIC_BASE_URL if set.",
    "request-refused": "If it names web search, turn that on for your organisation in the Console.",
    "model-unavailable": "Check the provider's status and ANTHROPIC_BASE_URL, then run again.",
    "cost-cap": "Raise this role's dollar cap, or choose a cheaper model.",
    "turn-cap": "Read the transcript for a loop; if there is none, allow this role more turns.",
    "deadline": "Run again, or allow this role more time.",
    "empty-reply": _AGAIN,
    "reply-cut-off": _AGAIN,
    "reply-too-large": _AGAIN,
    "context-full": "Give the role less to read, or choose a model with a larger context window.",
    "model-refused": "Read the transcript for what drew the refusal, or choose another model.",
    "schema-failed": _AGAIN,
    "unknown-stop": "Update Countersign: the API may be newer than this version.",
    "no-submission": _AGAIN,
    "submission-rejected": _AGAIN,
    "tool-crashed": "This is a bug in Countersign. Please report it, with the transcript.",
}


class AgentFailed(ServiceError):
    """A run ended without a submission. This is never the same as finding nothing."""

    def __init__(self, reason: Reason, what: str) -> None:
        # `what` often quotes the model or the API, and ends up in logs and run records.
        super().__init__(escape.line(redact(what), 600), remedy=REMEDIES[reason], reason=reason)


class Unavailable(AgentFailed):
    """A fault that may pass: overload, a rate limit, a lost connection, a broken stream."""

    def __init__(self, what: str, retry_after: float | None = None) -> None:
        super().__init__("model-unavailable", what)
        self.retry_after = retry_after
