"""Finds and removes secrets: the values in this process's environment, and known key formats."""

import os
import re

_SECRET_NAME = re.compile(
    r"(^|_)(KEY|TOKEN|SECRET|PASSWORD|CREDENTIALS)(_|$)|_(APPRISE|HEARTBEAT)_"
)
_MIN_SECRET_LENGTH = 8  # a shorter value would also match ordinary words
_KNOWN_FORMATS = re.compile(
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
    """Returns the values of the environment variables with secret names, longest first."""
    values = {
        value.strip()
        for name, value in os.environ.items()
        if _SECRET_NAME.search(name.upper()) and not name.startswith("GIT_CONFIG_KEY_")
    }
    long_enough = (value for value in values if len(value) >= _MIN_SECRET_LENGTH)
    return sorted(long_enough, key=len, reverse=True)


def redact(text: str) -> str:
    """Replaces the environment's secrets, keys in known formats and URL passwords."""
    for value in environment_secrets():
        text = text.replace(value, "[secret]")
    return _URL_PASSWORD.sub("[secret]", _KNOWN_FORMATS.sub("[secret]", text))


def contains_secret(text: str) -> bool:
    """Whether the text holds a key of a known format, or a secret from the environment."""
    has_own = any(value in text for value in environment_secrets())
    return has_own or bool(_KNOWN_FORMATS.search(text))
