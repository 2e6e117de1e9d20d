"""The state at one commit, and the changes that a transaction makes to it."""

import hashlib
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import PurePosixPath

from bot.git import Git
from bot.store.index import INDEX_PATH, Index


class Snapshot:
    """Reads one commit of the state; None stands for a branch that doesn't exist yet."""

    def __init__(self, git: Git, commit: str | None, *, partial: bool = False) -> None:
        self.commit = commit
        self._git = git
        self._partial = partial
        self._listings: dict[str, dict[str, str]] = {}

    @cached_property
    def index(self) -> Index:
        content = self.read(INDEX_PATH)
        return Index() if content is None else Index.parse(content)

    def list(self, folder: str) -> list[str]:
        """The paths of the files directly in `folder`, in name order."""
        return sorted(self._listing(folder))

    def folders(self, folder: str) -> tuple[str, ...]:
        """The names of the folders directly in `folder`."""
        if not self.commit:
            return ()
        paths = self._git.run("ls-tree", "-dz", "--name-only", self.commit, "--", f"{folder}/")
        return tuple(PurePosixPath(path).name for path in paths.split("\0") if path)

    def exists(self, path: str) -> bool:
        return path in self._listing(_folder_of(path))

    def read(self, path: str) -> bytes | None:
        blob = self._listing(_folder_of(path)).get(path)
        return self._git.output("cat-file", "blob", blob) if blob else None

    def read_all(self, paths: Iterable[str]) -> dict[str, bytes]:
        """Many small files, in one round trip."""
        blobs = self._fetched(paths)
        contents = self._git.read_blobs([*blobs.values()]) if blobs else ()
        return dict(zip(blobs, contents, strict=True))

    def stream(self, paths: Iterable[str]) -> Iterator[tuple[str, bytes]]:
        """Large files, with only one in memory at a time."""
        for path, blob in self._fetched(paths).items():
            yield path, self._git.output("cat-file", "blob", blob)

    def _listing(self, folder: str) -> dict[str, str]:
        if folder not in self._listings:
            found = self._git.files(self.commit, folder, recursive=False) if self.commit else {}
            self._listings[folder] = found
        return self._listings[folder]

    def _fetched(self, paths: Iterable[str]) -> dict[str, str]:
        blobs = {path: self._listing(_folder_of(path))[path] for path in paths}
        if self._partial and len(blobs) > 1:
            # Left to itself, git would ask the server for each missing blob in turn.
            self._git.attempt(
                *("-c", "fetch.negotiationAlgorithm=noop", "fetch", "origin", "--no-tags"),
                *("--no-write-fetch-head", "--no-auto-gc", "--filter=blob:none", "--stdin"),
                stdin="\n".join(blobs.values()).encode() + b"\n",
            )
        return blobs


class Transaction(Snapshot):
    """A snapshot that can be written to, and that reads its own writes."""

    def __init__(self, git: Git, commit: str | None, *, partial: bool = False) -> None:
        super().__init__(git, commit, partial=partial)
        self.changes: dict[str, bytes | None] = {}

    def write(self, path: str, content: str | bytes) -> None:
        encoded = content.encode(errors="backslashreplace") if isinstance(content, str) else content
        self._change(path, encoded)

    def delete(self, path: str) -> None:
        self._change(path, None)

    def list(self, folder: str) -> list[str]:
        written = (path for path in self.changes if _folder_of(path) == folder)
        return sorted(filter(self.exists, {*super().list(folder), *written}))

    def exists(self, path: str) -> bool:
        return self.changes[path] is not None if path in self.changes else super().exists(path)

    def read(self, path: str) -> bytes | None:
        return self.changes[path] if path in self.changes else super().read(path)

    def read_all(self, paths: Iterable[str]) -> dict[str, bytes]:
        wanted = tuple(paths)
        stored = super().read_all(path for path in wanted if path not in self.changes)
        return {path: stored.get(path) or self.changes.get(path) or b"" for path in wanted}

    def stream(self, paths: Iterable[str]) -> Iterator[tuple[str, bytes]]:
        return ((path, self.read(path) or b"") for path in paths)

    def _change(self, path: str, content: bytes | None) -> None:
        if any(part.lower() in ("", ".", "..", ".git") for part in path.split("/")):
            raise ValueError(f"{path!r} is not a path inside the state")
        self.changes[path] = content
        if self._listing(_folder_of(path)).get(path) == _blob_id(content):
            del self.changes[path]


def _folder_of(path: str) -> str:
    return path.rpartition("/")[0]


def _blob_id(content: bytes | None) -> str | None:
    if content is None:
        return None
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest()
