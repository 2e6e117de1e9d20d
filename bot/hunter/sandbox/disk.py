"""Removes the credentials that set-up wrote to disk, before anything else can read them."""

import base64
import mmap
import os
import re
import stat
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from urllib.parse import quote, unquote

from bot.errors import ServiceError

_CREDENTIAL_FILES = frozenset(
    ".npmrc .yarnrc .yarnrc.yml .netrc .pypirc .git-credentials pip.conf uv.toml auth.toml "
    "credentials.toml".split()
)
_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASS|AUTH|CREDENTIAL", re.IGNORECASE)
_LOGIN = re.compile(r"://([^/\s@]+)@")
# "development", a path or a plain URL is a setting, and erasing it would break what was installed.
_SETTING = re.compile(r"[a-z]+|/.*|\w+://[^?]*")
_SHORTEST = 8


def secrets_in(variables: Mapping[str, str]) -> list[bytes]:
    """The secrets in these variables, in each form that an installer writes, longest first."""
    forms = set()
    for name, value in variables.items():
        for secret in _secrets(name, value.strip()):
            plain = unquote(secret)
            forms |= {os.fsencode(secret), os.fsencode(plain)}
            if len(secret) >= _SHORTEST:
                forms.add(quote(os.fsencode(secret), safe="").encode())
                forms.add(base64.b64encode(os.fsencode(plain)).rstrip(b"="))
    return sorted((form for form in forms if len(form) >= _SHORTEST), key=len, reverse=True)


def scrub(folder: Path, secrets: list[bytes]) -> None:
    """Deletes credential files, and overwrites `secrets` in all others. Follows no link."""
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


def without(secrets: list[bytes], text: str) -> str:
    for secret in secrets:
        text = text.replace(os.fsdecode(secret), "[secret]")
    return text


def _secrets(name: str, value: str) -> Iterator[str]:
    if logins := _LOGIN.findall(value):
        for login in logins:
            yield login
            yield login.partition(":")[2]
    elif _SECRET_NAME.search(name) or not _SETTING.fullmatch(value):
        yield value


def _overwrite(path: Path, secrets: list[bytes]) -> None:
    """With filler of the same length, so that binary files stay whole."""
    with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as content:
        for secret in secrets:
            at = content.find(secret, 0)
            while at >= 0:
                content[at : at + len(secret)] = b"x" * len(secret)
                at = content.find(secret, at + len(secret))


# JOINED: Handles, from outside, files that a sandbox has written: any may be a link, a FIFO or lock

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
