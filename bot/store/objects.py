"""Reads trees and blobs from the store's clone. They never change, so each is read only once."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from bot.errors import InputError
from bot.git import Git, blob_id

_LARGEST_KEPT = 256_000
_MOST_KEPT = 256


@dataclass(frozen=True)
class Folder:
    files: dict[str, str] = field(default_factory=dict)
    """Path to blob id."""
    folders: dict[str, str] = field(default_factory=dict)
    """Name to tree id."""


class Objects:
    def __init__(self, git: Git, *, partial: bool) -> None:
        self._git = git
        self._partial = partial
        self._blobs: dict[str, bytes] = {}
        self.unreadable: dict[str, InputError] = {}
        """The files that were set aside, by where their fault is."""
        self.derived: dict[Hashable, Any] = {}
        self._tree = lru_cache(_MOST_KEPT)(self._list)

    def folder(self, commit: str | None, path: str) -> Folder:
        """Empty if there is no such folder."""
        if not commit or not path:
            return self._tree(commit, "") if commit else Folder()
        parent, _, name = path.rpartition("/")
        tree = self.folder(commit, parent).folders.get(name)
        return self._tree(tree, f"{path}/") if tree else Folder()

    def read(self, blobs: Sequence[str]) -> list[bytes]:
        kept = self._blobs.copy()
        if missing := [blob for blob in dict.fromkeys(blobs) if blob not in kept]:
            self.fetch(missing)
            for blob in missing:
                kept[blob] = self._git.read_blob(blob)
                self._keep(blob, kept[blob])
        return [kept[blob] for blob in blobs]

    def fetch(self, blobs: Sequence[str]) -> None:
        """Left to itself, git would ask the server for each missing blob in turn."""
        if self._partial and len(blobs) > 1:
            self._git.attempt(
                *("-c", "fetch.negotiationAlgorithm=noop", "fetch", "origin", "--no-tags"),
                *("--no-write-fetch-head", "--no-auto-gc", "--filter=blob:none", "--stdin"),
                stdin="".join(f"{blob}\n" for blob in blobs).encode(),
            )

    def remember(self, content: bytes) -> str:
        """Gives the id that git will give it."""
        blob = blob_id(content)
        self._keep(blob, content)
        return blob

    def _keep(self, blob: str, content: bytes) -> None:
        if len(self._blobs) >= _MOST_KEPT:
            self._blobs = {}
        if len(content) <= _LARGEST_KEPT:
            self._blobs[blob] = content

    def _list(self, tree: str, prefix: str) -> Folder:
        folder = Folder()
        for name, (kind, object_id) in self._git.read_tree(tree).items():
            if kind == "tree":
                folder.folders[name] = object_id
            elif kind == "blob":
                folder.files[prefix + name] = object_id
        return folder
