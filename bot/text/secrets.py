"""Finds and removes secrets, both those we hold and those that only look like one."""

import os
import re

_SECRET_NAME = re.compile(
    r"(^|_)(KEY|TOKEN|SECRET|PASSWORD|CREDENTIALS)(_|$)|_(APPRISE|HEARTBEAT)_"
)
_SHORTEST = 8  # a shorter value would also match ordinary words
_SHAPES = re.compile(
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----"
    # A key that was cut short has no last line, but its body is still secret.
    r"(?:.*?-----END [A-Z ]*PRIVATE KEY-----|(?:(?:\s|\\n)+[\w+/=]{16,})*)"
    r"|\bgh[pousr]_[\w.-]{20,}"
    r"|\bgithub_pat_\w{20,}"
    r"|\bsk-(?:ant|proj)-[\w-]{16,}"
    r"|\b[sr]k_live_\w{16,}"
    r"|\bxox[abprs]-[\w-]{10,}"
    r"|\b(?:AKIA|ASIA)[0-9A-Z]{16}\b"
    r"|\bAIza[\w-]{35}"
    r"|\bnpm_[A-Za-z0-9]{36}"
    r"|(?<!\d)\d{8,10}:[\w-]{35}",
    re.DOTALL,
)
_URL_PASSWORD = re.compile(r"(?<=://)[^/\s:@]+:[^/\s@]+(?=@)")


def environment_secrets() -> list[str]:
    """The secrets in this process's environment, longest first."""
    values = {
        value.strip()
        for name, value in os.environ.items()
        if _SECRET_NAME.search(name.upper()) and not name.startswith("GIT_CONFIG_KEY_")
    }
    return sorted((value for value in values if len(value) >= _SHORTEST), key=len, reverse=True)


def redact(text: str) -> str:
    for value in environment_secrets():
        text = text.replace(value, "[secret]")
    return _URL_PASSWORD.sub("[secret]", _SHAPES.sub("[secret]", text))


def contains_secret(text: str) -> bool:
    return bool(_SHAPES.search(text)) or any(value in text for value in environment_secrets())
