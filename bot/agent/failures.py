"""Lists the ways in which an agent's run can end without a submission, each with its remedy."""

import re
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

_RUN_AGAIN = "Run again; if it repeats, read the transcript and check the prompt and the model."
REMEDIES: dict[Reason, str] = {
    "no-credentials": (
        "Set ANTHROPIC_API_KEY or set up identity federation; "
        'or set [model] name = "none" to work without a model.'
    ),
    "bad-credentials": "Check the key or the federation rule, and the account's access and credit.",
    "unknown-model": "Check the model's name in countersign.toml, and ANTHROPIC_BASE_URL if set.",
    "request-refused": "Check the settings under [model] against the API's message.",
    "model-unavailable": "Check the provider's status and ANTHROPIC_BASE_URL, then run again.",
    "cost-cap": "Raise this role's dollar cap, or choose a cheaper model.",
    "turn-cap": "Read the transcript for a loop; if there is none, allow this role more turns.",
    "deadline": "Run again, or allow this role more time.",
    "empty-reply": _RUN_AGAIN,
    "reply-cut-off": "Lower model.effort, or raise model.max_tokens.",
    "reply-too-large": _RUN_AGAIN,
    "context-full": "Give the role less to read, or choose a model with a larger context window.",
    "model-refused": "Read the transcript for what drew the refusal, or choose another model.",
    "schema-failed": _RUN_AGAIN,
    "unknown-stop": "Update Countersign: the API may be newer than this version.",
    "no-submission": _RUN_AGAIN,
    "submission-rejected": _RUN_AGAIN,
    "tool-crashed": "This is a bug in Countersign. Please report it, with the transcript.",
}

_ADD_CREDIT = "Add credit to the account, under Billing in the Console."
# The API gives all of these one status and one type of error, so only its words tell them apart.
_REMEDIES_BY_WORDS = {
    r"credit balance|billing": _ADD_CREDIT,
    r"usage limits?|spend(ing)? (limit|cap)": "Raise the spend limit in the Console, or wait.",
    r"workspace.id": "Set ANTHROPIC_WORKSPACE_ID to the id of a workspace that the key can use.",
    r"web.(search|fetch)": (
        "Turn web search and fetch on for your organisation in the Console, "
        "or set this role's max_searches and max_fetches to 0."
    ),
    r"\beffort\b": "Remove model.effort, or give it a level that this model has.",
    r"max_tokens": "Set model.max_tokens to what this model allows.",
}
_RETRIED_STATUSES = (408, 409, 429)
_REASON_BY_STATUS: dict[int, Reason] = {
    401: "bad-credentials",
    402: "bad-credentials",
    403: "bad-credentials",
    404: "unknown-model",
    413: "context-full",
}


class AgentFailed(ServiceError):
    """An agent's run ended without a submission. This is never the same as finding nothing."""

    def __init__(self, reason: Reason, what: str, remedy: str | None = None) -> None:
        remedy = remedy or REMEDIES[reason]
        # `what` often quotes the model or the API, and ends up in logs and run records.
        super().__init__(escape.line(redact(what), 600), remedy=remedy, reason=reason)


class Unavailable(AgentFailed):
    """A failure worth retrying: overload, a rate limit, a lost connection or a broken stream."""

    def __init__(self, what: str, retry_after: float | None = None) -> None:
        super().__init__("model-unavailable", what)
        self.retry_after = retry_after


def http_failure(status: int, message: str, retry_after: str = "") -> AgentFailed:
    """Returns the failure for an HTTP error from the model's API, with the remedy for its cause."""
    what = f"the model's API answered {status}: {message}"
    if status >= 500 or status in _RETRIED_STATUSES:
        return Unavailable(what, float(retry_after) if retry_after.isdecimal() else None)
    if "prompt is too long" in message:
        return AgentFailed("context-full", what)
    named = (r for words, r in _REMEDIES_BY_WORDS.items() if re.search(words, message.lower()))
    remedy = _ADD_CREDIT if status == 402 else next(named, None)
    return AgentFailed(_REASON_BY_STATUS.get(status, "request-refused"), what, remedy)
