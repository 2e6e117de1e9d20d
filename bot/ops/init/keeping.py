"""Holds the App's key from when GitHub hands it over, once, until it is stored as a secret."""

import json
import os
from dataclasses import asdict
from pathlib import Path
from urllib.parse import quote

from bot.errors import InputError
from bot.forge.github.manifest import Registration
from bot.forge.github.tokens import server_url


class Keeping:
    def __init__(self, repository: str) -> None:
        """Makes its folder at once: failing to write must come before there is a key to lose."""
        state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state")
        folder = state / "countersign"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        (folder / ".gitignore").write_text("*\n")  # some keep their home in git
        self.path = folder / f"{quote(f'{server_url()}/{repository}'.lower(), safe='')}.json"

    def held(self) -> Registration | None:
        try:
            return Registration(**json.loads(self.path.read_bytes()))
        except FileNotFoundError:
            return None
        except (TypeError, ValueError):
            remedy = "Delete it, and run again to create a new App."
            raise InputError("it can't be read", where=str(self.path), remedy=remedy) from None

    def hold(self, app: Registration) -> None:
        """If the disk won't take it, storing it on GitHub at once is its only chance."""
        try:
            self.path.touch(mode=0o600)
            self.path.write_text(json.dumps(asdict(app)))
        except OSError:
            self.release()

    def release(self) -> None:
        self.path.unlink(missing_ok=True)
