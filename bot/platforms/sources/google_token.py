"""Trades a service account's key for a token that can read Analytics.

Only a key that the owner names is used: never the machine's own identity.
"""

import json
import os
from functools import partial
from pathlib import Path

from bot.assets import extra_advice
from bot.errors import InputError
from bot.platforms.http import PlatformError
from bot.text import escape
from bot.text.decode import read_document

SERVICE = "GA4"
SCOPE = "https://www.googleapis.com/auth/analytics.readonly"

_TEXT, _FILE = "GA4_CREDENTIALS", "GOOGLE_APPLICATION_CREDENTIALS"
_REMEDY = f"Put a service account's JSON key in {_TEXT}, or the path of its file in {_FILE}."


def access_token(timeout: float) -> str:
    try:
        from google.auth.exceptions import GoogleAuthError
        from google.auth.transport.requests import Request
        from google.oauth2.service_account import Credentials
    except ImportError:
        remedy = extra_advice("ga4")
        raise PlatformError(SERVICE, "the `ga4` extra is missing", remedy) from None

    variable, key = _key()
    try:
        account = Credentials.from_service_account_info(json.loads(key), scopes=[SCOPE])  # type: ignore[no-untyped-call]
    except (ValueError, TypeError, AttributeError, GoogleAuthError):
        # The exception's own text may quote the key.
        raise PlatformError(SERVICE, f"{variable} isn't a service account's key", _REMEDY) from None
    try:
        account.refresh(partial(Request(), timeout=timeout))
    except (GoogleAuthError, ValueError, TypeError) as error:
        what = f"Google gave no token: {escape.line(str(error.args[0] if error.args else error))}"
        raise PlatformError(SERVICE, what, f"Check the key in {variable}.") from None
    return str(account.token)


def _key() -> tuple[str, str]:
    """The variable that gives the key, and the key's text."""
    if text := os.environ.get(_TEXT, "").strip():
        return _TEXT, text
    if not (path := os.environ.get(_FILE, "").strip()):
        raise PlatformError(SERVICE, f"{_TEXT} isn't set", _REMEDY)
    try:
        return _FILE, read_document(Path(path)).text
    except (InputError, OSError):
        raise PlatformError(SERVICE, f"the file in {_FILE} can't be read", _REMEDY) from None
