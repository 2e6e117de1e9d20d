"""Reads the state at one commit, through a cache, and collects a transaction's changes to it."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, TypeVar

from bot.errors import InputError
from bot.git import Git, blob_id
from bot.store.index import INDEX_PATH, RESTORE_REMEDY, Index

_MAX_CACHED_BYTES = 256_000
_MAX_CACHED_OBJECTS = 256

T = TypeVar("T")


class Snapshot:
    """The state at one commit. A commit of None is the empty state of a new workspace."""

    def __init__(self, objects: "Objects", commit: str | None) -> None:
        self.commit = commit
        self._objects = objects

    @cached_property
    def index(self) -> Index:
        content = self.read(INDEX_PATH)
        return Index() if content is None else Index.parse(content)

    def list(self, folder: str) -> list[str]:
        """Returns the paths of the files directly in `folder`, in name order."""
        return sorted(self._objects.folder(self.commit, folder).files)

    def folders(self, folder: str) -> tuple[str, ...]:
        """Returns the names of the folders directly in `folder`."""
        return tuple(self._objects.folder(self.commit, folder).folders)

    def walk(self, folder: str) -> Iterator[str]:
        """Yields the paths of the files in `folder`, at any depth."""
        yield from self.list(folder)
        for name in self.folders(folder):
            yield from self.walk(f"{folder}/{name}".lstrip("/"))

    def exists(self, path: str) -> bool:
        return self._blob(path) is not None

    def read(self, path: str) -> bytes | None:
        blob = self._blob(path)
        return self._objects.read([blob])[0] if blob else None

    def read_all(self, paths: Iterable[str]) -> dict[str, bytes]:
        """Reads many small files in one round trip. A missing file is left out, and set aside."""
        blobs = self._blobs(paths)
        return dict(zip(blobs, self._objects.read([*blobs.values()]), strict=True))

    def require(self, path: str) -> bytes:
        """Reads a file that must exist, because another record or the index refers to it."""
        content = self.read(path)
        if content is None:
            raise _missing(path)
        return content

    def load_each(self, paths: Iterable[str], load: Callable[[str], T]) -> dict[str, T]:
        """Calls `load` on each path. A file that can't be read is left out, and set aside."""
        loaded = {}
        for path in paths:
            try:
                loaded[path] = load(path)
            except InputError as error:
                error.where = error.where or path
                self.set_aside(error)
        return loaded

    def set_aside(self, error: InputError) -> None:
        """Records that an unreadable file was skipped. The command reports it when it ends."""
        self._objects.unreadable.setdefault(error.where or error.what, error)

    def stream(self, paths: Iterable[str]) -> Iterator[tuple[str, bytes]]:
        """Yields the path and content of large files, with only one in memory at a time."""
        blobs = self._blobs(paths)
        self._objects.fetch([*blobs.values()])
        for path, blob in blobs.items():
            yield path, self._objects.read([blob])[0]

    def prefetch(self, paths: Iterable[str]) -> None:
        """Fetches these files in one round trip, for a caller that will read them all."""
        self._objects.fetch([*filter(None, map(self._blob, paths))])

    def derive(self, folder: str, key: Hashable, compute: Callable[[], T]) -> T:
        """Returns the result of `compute`, which is cached until a file in `folder` changes."""
        parent, _, name = folder.rpartition("/")
        tree = self._objects.folder(self.commit, parent).folders.get(name)
        if (folder, tree, key) not in self._objects.derived:
            self._objects.derived[folder, tree, key] = compute()
        result: T = self._objects.derived[folder, tree, key]
        return result

    def digest(self, paths: Iterable[str]) -> str:
        """Returns a hash that changes when any of these files does, without reading them."""
        return blob_id(repr(self._blobs(paths)).encode())

    def _blob(self, path: str) -> str | None:
        return self._objects.folder(self.commit, _folder_of(path)).files.get(path)

    def _blobs(self, paths: Iterable[str]) -> dict[str, str]:
        blobs = {}
        for path in paths:
            if blob := self._blob(path):
                blobs[path] = blob
            else:
                self.set_aside(_missing(path))
        return blobs


class Transaction(Snapshot):
    """A snapshot that can be written to, and that reads its own writes."""

    def __init__(self, objects: "Objects", commit: str | None) -> None:
        super().__init__(objects, commit)
        self.changes: dict[str, bytes | None] = {}

    def write(self, path: str, content: str | bytes) -> None:
        encoded = content.encode(errors="backslashreplace") if isinstance(content, str) else content
        self.set_content(path, encoded)

    def delete(self, path: str) -> None:
        self.set_content(path, None)

    def set_content(self, path: str, content: bytes | None) -> None:
        """Writes a file, or deletes it if `content` is None."""
        if any(part.lower() in ("", ".", "..", ".git") for part in path.split("/")):
            raise ValueError(f"{path!r} is not a path inside the state")
        self.changes[path] = content
        blob = None if content is None else self._objects.remember(content)
        if self._blob(path) == blob:
            del self.changes[path]

    def list(self, folder: str) -> list[str]:
        written = (path for path in self.changes if _folder_of(path) == folder)
        return sorted(filter(self.exists, {*super().list(folder), *written}))

    def folders(self, folder: str) -> tuple[str, ...]:
        prefix = f"{folder}/" if folder else ""
        written = (path for path, content in self.changes.items() if content is not None)
        inside = (path.removeprefix(prefix) for path in written if path.startswith(prefix))
        added = sorted(path.partition("/")[0] for path in inside if "/" in path)
        return tuple(dict.fromkeys([*super().folders(folder), *added]))

    def exists(self, path: str) -> bool:
        return self.changes[path] is not None if path in self.changes else super().exists(path)

    def read(self, path: str) -> bytes | None:
        return self.changes[path] if path in self.changes else super().read(path)

    def read_all(self, paths: Iterable[str]) -> dict[str, bytes]:
        wanted = tuple(paths)
        files = super().read_all(path for path in wanted if path not in self.changes) | self.changes
        return {path: content for path in wanted if (content := files.get(path)) is not None}

    def stream(self, paths: Iterable[str]) -> Iterator[tuple[str, bytes]]:
        return (file for path in paths for file in self.read_all([path]).items())

    def digest(self, paths: Iterable[str]) -> str:
        wanted = tuple(paths)
        stored = super().digest(path for path in wanted if path not in self.changes)
        changed = [(path, self.changes[path]) for path in wanted if path in self.changes]
        return blob_id(repr((stored, changed)).encode()) if changed else stored

    def derive(self, folder: str, key: Hashable, compute: Callable[[], T]) -> T:
        is_changed = any(path.startswith(f"{folder}/") for path in self.changes)
        return compute() if is_changed else super().derive(folder, key, compute)


StateChange = Callable[[Transaction], None]


@dataclass(frozen=True)
class Folder:
    """One folder of the state: its files' blob ids by path, and its folders' tree ids by name."""

    files: dict[str, str] = field(default_factory=dict)
    folders: dict[str, str] = field(default_factory=dict)


class Objects:
    """Reads and caches the state's git trees and blobs, which never change."""

    def __init__(self, git: Git, *, partial: bool) -> None:
        self._git = git
        self._partial = partial
        self._blobs: dict[str, bytes] = {}
        self.unreadable: dict[str, InputError] = {}
        """The errors of the unreadable files that were skipped, by each error's location."""
        self.derived: dict[Hashable, Any] = {}
        self._tree = lru_cache(_MAX_CACHED_OBJECTS)(self._list)

    def folder(self, commit: str | None, path: str) -> Folder:
        """Lists a folder of a commit. The result is empty if there is no such folder."""
        if not commit or not path:
            return self._tree(commit, "") if commit else Folder()
        parent, _, name = path.rpartition("/")
        tree = self.folder(commit, parent).folders.get(name)
        return self._tree(tree, f"{path}/") if tree else Folder()

    def read(self, blobs: Sequence[str]) -> list[bytes]:
        cached = self._blobs.copy()
        if missing := [blob for blob in dict.fromkeys(blobs) if blob not in cached]:
            self.fetch(missing)
            for blob in missing:
                cached[blob] = self._git.read_blob(blob)
                self._cache(blob, cached[blob])
        return [cached[blob] for blob in blobs]

    def fetch(self, blobs: Sequence[str]) -> None:
        """Fetches blobs in one round trip, where git would ask the server for each in turn."""
        if self._partial and len(blobs) > 1:
            self._git.attempt(
                *("-c", "fetch.negotiationAlgorithm=noop", "fetch", "origin", "--no-tags"),
                *("--no-write-fetch-head", "--no-auto-gc", "--filter=blob:none", "--stdin"),
                stdin="".join(f"{blob}\n" for blob in blobs).encode(),
            )

    def remember(self, content: bytes) -> str:
        """Caches new content, and returns the blob id that git will give it."""
        blob = blob_id(content)
        self._cache(blob, content)
        return blob

    def _cache(self, blob: str, content: bytes) -> None:
        if len(self._blobs) >= _MAX_CACHED_OBJECTS:
            self._blobs = {}
        if len(content) <= _MAX_CACHED_BYTES:
            self._blobs[blob] = content

    def _list(self, tree: str, prefix: str) -> Folder:
        folder = Folder()
        for name, (kind, object_id) in self._git.read_tree(tree).items():
            if kind == "tree":
                folder.folders[name] = object_id
            elif kind == "blob":
                folder.files[prefix + name] = object_id
        return folder


def _missing(path: str) -> InputError:
    return InputError("this stored file is missing", where=path, remedy=RESTORE_REMEDY)


def _folder_of(path: str) -> str:
    return path.rpartition("/")[0]
