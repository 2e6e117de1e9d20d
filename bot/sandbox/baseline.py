"""The commit that a checkout starts from, and the git folders that stand on it."""

import os
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bot.git import BOT
from bot.sandbox.mirror import Mirror

SUBMODULE = "160000"

# Files are their blobs, byte for byte. This outranks every .gitattributes.
_ATTRIBUTES = "* -text -filter -ident !eol !working-tree-encoding !diff\n"
# A copy keeps a file's size and time of change, but not its inode.
_CONFIG = f"""\
[core]
repositoryFormatVersion = 0
checkStat = minimal
trustCtime = false
[gc]
auto = 0
[user]
name = {BOT.name}
email = {BOT.email}
"""


@dataclass(frozen=True)
class Entry:
    mode: str
    blob: str
    size: int


@dataclass(frozen=True)
class Baseline:
    mirror: Mirror
    commit: str
    entries: dict[str, Entry]
    folders: frozenset[str]

    @classmethod
    def read(cls, mirror: Mirror, revision: str) -> "Baseline":
        commit = mirror.git.run(
            "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}"
        )
        entries, folders = {}, set()
        listing = os.fsdecode(mirror.git.output("ls-tree", "-rtlz", commit))
        for row in listing.split("\0")[:-1]:
            meta, path = row.split("\t", 1)
            mode, kind, blob, size = meta.split()
            if kind == "tree":
                folders.add(path)
            else:
                entries[path] = Entry(mode, blob, int(size) if kind == "blob" else 0)
        return cls(mirror, commit, entries, frozenset(folders))

    @property
    def objects(self) -> Path:
        return self.mirror.path / "objects"

    def write_git_folder(self, folder: Path, objects: Path | str) -> None:
        """Makes a git folder at the commit, which borrows the mirror's objects from `objects`."""
        files = {
            "HEAD": "ref: refs/heads/hunt\n",
            "refs/heads/hunt": f"{self.commit}\n",
            "config": _CONFIG,
            "info/attributes": _ATTRIBUTES,
            "objects/info/alternates": f"{objects}\n",
        }
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        (folder / "hooks").mkdir()
        with suppress(FileNotFoundError):
            shutil.copy(self.mirror.path / "shallow", folder)
