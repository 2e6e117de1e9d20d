"""Writes files atomically."""

import shutil
from pathlib import Path


def replace_whole(file: Path, content: bytes) -> None:
    """Replaces a file whole or not at all, so that a kill or a full disk can't spoil it."""
    file = file.resolve()  # a link stays a link
    file.parent.mkdir(parents=True, exist_ok=True)
    aside = file.with_name(f".{file.name}.new")
    try:
        aside.write_bytes(content)
        if file.exists():
            shutil.copymode(file, aside)
        aside.replace(file)
    finally:
        aside.unlink(missing_ok=True)
