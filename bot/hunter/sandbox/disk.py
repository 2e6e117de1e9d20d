"""Reads, copies, cleans and removes, from the host, the files that a sandbox has written.

Any of those files may be a link, a FIFO or unreadable, and set-up may have left secrets in them.
"""

import base64
import mmap
import os
import re
import stat
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote, unquote

from bot.errors import ServiceError
from bot.languages import all_names

T = TypeVar("T")

_PATHS_AT_ONCE = 200
_FREE_BYTES_NEEDED = 1024 * 1024
_CREDENTIAL_FILES = all_names(lambda each: each.setup_credentials, ".netrc .git-credentials")
_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASS|AUTH|CREDENTIAL", re.IGNORECASE)
_LOGIN = re.compile(r"://([^/\s@]+)@")
# "development", a path or a plain URL is a setting, and erasing it would break what was installed.
_SETTING = re.compile(r"[a-z]+|/.*|\w+://[^?]*")
_SHORTEST_SECRET = 8


def read_regular(path: Path, limit: int) -> bytes | None:
    """Reads a file. Returns None if it is missing, longer than `limit` or not a regular file."""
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


def copy(source: Path, paths: Sequence[str], target: Path) -> None:
    """Copies some paths of one folder to another. Hard links would share later writes too."""
    options = ("-a", "--reflink=auto", "--parents", "--target-directory", target)
    for batch in _batches(paths):
        if error := _error_from("cp", *options, "--", *batch, folder=source):
            raise _no_room(f"The checkout can't be copied: {error}", target.parent)


def require_room(folder: Path) -> None:
    """Raises an error if the disk is full, since a command then fails just as a red test does."""
    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            file.write(bytes(_FREE_BYTES_NEEDED))
    except OSError as error:
        raise _no_room(f"The sandbox can't write: {error.strerror}", folder) from None


def unlock(folder: Path) -> None:
    """Restores our access to everything under `folder`, without following any link."""
    if not folder.is_symlink():
        _error_from("chmod", "-R", "u+rwX", "--", folder)


def remove(*paths: Path) -> None:
    """Removes files and folders, even those that are locked or too deep for `shutil.rmtree`."""
    for batch in _batches(paths):
        if _error_from("rm", "-rf", "--", *batch):
            for path in batch:
                unlock(path)
            if error := _error_from("rm", "-rf", "--", *batch):
                raise ServiceError(f"The checkout can't be removed: {error}")


def secrets_in(variables: Mapping[str, str]) -> list[bytes]:
    """Returns these variables' secrets, in each form that an installer writes, longest first."""
    forms = set()
    for name, value in variables.items():
        for secret in _secret_parts(name, value.strip()):
            plain = unquote(secret)
            forms |= {os.fsencode(secret), os.fsencode(plain)}
            if len(secret) >= _SHORTEST_SECRET:
                forms.add(quote(os.fsencode(secret), safe="").encode())
                forms.add(base64.b64encode(os.fsencode(plain)).rstrip(b"="))
    return sorted((form for form in forms if len(form) >= _SHORTEST_SECRET), key=len, reverse=True)


def remove_credentials(folder: Path, secrets: list[bytes]) -> None:
    """Deletes the credential files under `folder`, and overwrites `secrets` in all other files."""
    pending = [folder]
    while pending:
        for path in list(pending.pop().iterdir()):
            if path.is_symlink():
                if any(secret in os.fsencode(path.readlink()) for secret in secrets):
                    path.unlink()
            elif path.is_dir():
                pending.append(path)
            elif path.name in _CREDENTIAL_FILES:
                path.unlink()
            elif secrets and path.is_file() and path.stat().st_size:
                _overwrite(path, secrets)


def hide_secrets(secrets: list[bytes], text: str) -> str:
    for secret in secrets:
        text = text.replace(os.fsdecode(secret), "[secret]")
    return text


def _secret_parts(name: str, value: str) -> Iterator[str]:
    """Yields the secret parts of a variable's value: a URL's login, or else the whole value."""
    if logins := _LOGIN.findall(value):
        for login in logins:
            yield login
            yield login.partition(":")[2]
    elif _SECRET_NAME.search(name) or not _SETTING.fullmatch(value):
        yield value


def _overwrite(path: Path, secrets: list[bytes]) -> None:
    """Replaces each secret in a file with filler of the same length, so binaries stay valid."""
    with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as content:
        for secret in secrets:
            at = content.find(secret, 0)
            while at >= 0:
                content[at : at + len(secret)] = b"x" * len(secret)
                at = content.find(secret, at + len(secret))


def _no_room(what: str, folder: Path) -> ServiceError:
    remedy = "Check the free space, then run again."
    return ServiceError(what, where=str(folder), remedy=remedy, reason="system-error")


def _batches(paths: Sequence[T]) -> Iterator[Sequence[T]]:
    return (paths[at : at + _PATHS_AT_ONCE] for at in range(0, len(paths), _PATHS_AT_ONCE))


def _error_from(*argv: str | Path, folder: Path | None = None) -> str:
    """Runs a program on the host, and returns its error message, or nothing if it succeeded."""
    done = subprocess.run(
        argv, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, check=False
    )
    if done.returncode == 0:
        return ""
    return done.stderr.decode(errors="replace")[-500:].strip() or f"{argv[0]} was stopped"
