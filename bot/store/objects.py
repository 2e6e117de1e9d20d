"""Reads trees and blobs from the store's clone. They never change, so each is read only once."""

import os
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
            for blob, content in zip(missing, self._git.read_blobs(missing), strict=True):
                kept[blob] = content
                self._keep(blob, content)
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
        for row in filter(None, os.fsdecode(self._git.output("ls-tree", "-z", tree)).split("\0")):
            details, name = row.split("\t", 1)
            _, kind, object_id = details.split()
            if kind == "tree":
                folder.folders[name] = object_id
            elif kind == "blob":
                folder.files[prefix + name] = object_id
        return folder
