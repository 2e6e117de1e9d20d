"""What each stand-in is asked, and how it says no."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone
from email.message import Message
from typing import Any

JAPAN = timezone(timedelta(hours=9))


@dataclass
class Request:
    method: str
    path: str
    query: dict[str, str]
    headers: Message
    body: Any


class Refusal(Exception):
    def __init__(self, status, body):
        self.status, self.body = status, body


def require(condition, status, message):
    if not condition:
        raise Refusal(status, {"error": message, "status": status})


def page_of(items, page, size):
    return items[(page - 1) * size : page * size]


def newest_first(articles, key):
    return sorted(articles, key=lambda each: each[key] or "9", reverse=True)


def moment(value):
    """A datetime, a date or ISO text. Without an offset it is in UTC."""
    parsed = datetime.fromisoformat(str(value))
    return parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)
