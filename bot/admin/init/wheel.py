"""Where the workflows get this very version from. Never by name: no registry has it."""

import base64
import hashlib
import io
import json
import re
import zipfile
from collections.abc import Iterator
from importlib.metadata import distributions
from pathlib import Path

import bot
from bot.assets import asset

NAME = "countersign-bot"
_STEM = f"countersign_bot-{bot.__version__}"
WHEEL_NAME = f"{_STEM}-py3-none-any.whl"

_PACKAGE = Path(bot.__file__).resolve().parent
# Enough for the set-up action, which installs the pinned dependencies itself.
_BARE_INFO = {
    "METADATA": f"Metadata-Version: 2.1\nName: {NAME}\nVersion: {bot.__version__}\n",
    "entry_points.txt": "[console_scripts]\ncountersign = bot.cli:main\n",
}
_WHEEL = b"Wheel-Version: 1.0\nGenerator: countersign\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
_ASSETS = (
    ".github/actions/setup/*",
    ".github/workflows/countersign-*.yml",
    "countersign.toml",
    "domains/**/*",
    "prompts/*",
    "repos.txt",
    "requirements.txt",
)


def git_requirement() -> str | None:
    """The commit that this copy came from, if a runner could fetch it with no credentials."""
    origin = json.loads(_installed("direct_url.json") or "{}")
    vcs, url = origin.get("vcs_info", {}), origin.get("url", "")
    if vcs.get("vcs") != "git" or not re.fullmatch(r"https://[^\s@$]+", url):
        return None
    folder = f"#subdirectory={origin['subdirectory']}" if "subdirectory" in origin else ""
    return f"{NAME} @ git+{url}@{vcs['commit_id']}{folder}"


def wheel() -> bytes:
    """This copy, packed again, since the file that it came from is seldom still there.

    The same code gives the same bytes, so running `init` again has nothing to commit.
    """
    info = f"{_STEM}.dist-info"
    files = dict(sorted(_package_files()))
    for name, bare in _BARE_INFO.items():
        files[f"{info}/{name}"] = (_installed(name) or bare).encode()
    files[f"{info}/WHEEL"] = _WHEEL
    record = [f"{name},sha256={_digest(data)},{len(data)}\n" for name, data in files.items()]
    files[f"{info}/RECORD"] = "".join([*record, f"{info}/RECORD,,\n"]).encode()

    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name)  # dated 1980, not now
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def _package_files() -> Iterator[tuple[str, bytes]]:
    assets = asset(".")
    for path in _PACKAGE.rglob("*"):
        if path.is_file() and "__pycache__" not in path.relative_to(_PACKAGE).parts:
            yield path.relative_to(_PACKAGE.parent).as_posix(), path.read_bytes()
    if not assets.is_relative_to(_PACKAGE):  # a checkout keeps them at its root
        for path in (path for pattern in _ASSETS for path in assets.glob(pattern)):
            if path.is_file():
                yield f"bot/_assets/{path.relative_to(assets).as_posix()}", path.read_bytes()


def _installed(name: str) -> str | None:
    """A file of this copy's `.dist-info`. A checkout that is run in place has none."""
    here = distributions(name=NAME, path=[str(_PACKAGE.parent)])
    return next((found.read_text(name) for found in here), None)


def _digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
