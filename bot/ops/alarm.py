"""Tells the owner of a failure that came before any run could record it, such as bad settings.

The outbox is in the state, which may be what is broken, so the message is sent directly.
"""

import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from bot.errors import CountersignError
from bot.notify.channels import channels
from bot.settings.content import Platforms
from bot.settings.load import FILE_NAME, load_settings
from bot.text import escape
from bot.text.secrets import redact
from bot.workspace import workspace as workspaces


def sound(start: Path, error: Exception, tell: Callable[[str], None]) -> None:
    """Once a day for the same failure, which cron meets every few minutes."""
    if not (root := workspaces.find_root(start)):
        return
    text = f"`countersign run` can't work in {root}:\n{escape.shorten(redact(str(error)), 600)}"
    today = workspaces.utc_now().date()
    kind = zlib.crc32(re.sub(r"\w*\d\w*", "", text).encode(errors="replace"))  # ids and times vary
    for channel in channels(_platforms(root)):
        try:
            # An empty file, which even a full disk can usually take.
            sent = workspaces.home_of(root) / f"alarm-{today}-{channel.name}-{kind}"
            if not sent.exists():
                channel.send(escape.plain(text), False)
                for earlier in sent.parent.glob("alarm-*"):
                    if not earlier.name.startswith(f"alarm-{today}"):
                        earlier.unlink()
                sent.touch()
        except (CountersignError, OSError) as failure:
            tell(f"The owner couldn't be told: {failure}")


def _platforms(root: Path) -> Platforms:
    with suppress(CountersignError, OSError):
        return load_settings(root / FILE_NAME).platforms
    return Platforms()
