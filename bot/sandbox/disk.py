"""Handles, from outside, files that a sandbox has written: any may be a link, a FIFO or locked."""

import os
import stat
import subprocess
import tempfile
from pathlib import Path

from bot.errors import ServiceError

_ROOM = 1024 * 1024


def read_regular(path: Path, limit: int) -> bytes | None:
    """The file's bytes; None if it is missing, longer than `limit` or not a regular file."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError:
        return None
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode) or status.st_size > limit:
            return None
        with os.fdopen(descriptor, "rb", closefd=False) as file:
            return file.read(status.st_size)
    finally:
        os.close(descriptor)


def copy(source: Path, target: Path) -> None:
    """Shares blocks where the file system can. Hard links would share later writes too."""
    if fault := _call("cp", "-a", "--reflink=auto", "--", source, target):
        raise _no_room(f"The checkout can't be copied: {fault}", target.parent)


def require_room(folder: Path) -> None:
    """On a full disk a command fails like a test or a patch does, so its result shows nothing."""
    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            file.write(bytes(_ROOM))
    except OSError as error:
        raise _no_room(f"The sandbox can't write: {error.strerror}", folder) from None


def unlock(folder: Path) -> None:
    """Gives us back the access that a command took away. chmod follows no link that it meets."""
    if not folder.is_symlink():
        _call("chmod", "-R", "u+rwX", "--", folder)


def remove(path: Path) -> None:
    """Unlike shutil.rmtree, rm copes with any depth."""
    if _call("rm", "-rf", "--", path):
        unlock(path)
        if fault := _call("rm", "-rf", "--", path):
            raise ServiceError(f"The checkout can't be removed: {fault}")


def _no_room(what: str, folder: Path) -> ServiceError:
    remedy = "Check the free space, then run again."
    return ServiceError(what, where=str(folder), remedy=remedy, reason="system-error")


def _call(*argv: str | Path) -> str:
    """What went wrong, if anything."""
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if done.returncode == 0:
        return ""
    return done.stderr.decode(errors="replace")[-500:].strip() or f"{argv[0]} was stopped"
