"""The owner's own token, for setting up and checking at a desk. No role ever uses it."""

import os
import subprocess
from urllib.parse import urlsplit

from bot.forge.github.tokens import server_url

TOKEN_VARIABLES = ("GH_TOKEN", "GITHUB_TOKEN")


def owner_token() -> str | None:
    return next(filter(None, (os.environ.get(name, "").strip() for name in TOKEN_VARIABLES)), None)


def token_from_gh() -> str | None:
    """What GitHub's own command line is signed in with. Only `init` asks for it."""
    command = ["gh", "auth", "token", "--hostname", urlsplit(server_url()).netloc]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=30, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    return done.stdout.strip() or None
