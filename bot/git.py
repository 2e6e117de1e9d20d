"""Runs git with no hooks, no prompts and no credentials on the command line.

Objects are read through long-lived `git cat-file` processes, and the lock files that a killed git
leaves behind are removed.
"""

import atexit
import hashlib
import io
import os
import re
import socket
import subprocess
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from bot.errors import InputError, ServiceError
from bot.text.secrets import redact

ABANDONED_AFTER_SECONDS = 30
"""The age at which a ref's lock counts as abandoned. A live git holds one for milliseconds."""

# Never the index's lock: `git commit` holds that for as long as its editor is open.
_REF_LOCK = re.compile(
    rb"Unable to create '(.+/(?:refs/.+|packed-refs|HEAD|ORIG_HEAD)\.lock)': File exists"
)
TIMEOUT_SECONDS = 300
DEFAULT_BRANCH_KEY = "countersign.defaultBranch"
_FORCED_CONFIG = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "core.fsync": "committed",  # by default, a power cut can leave a branch on an empty object
    "core.quotePath": "false",
    "commit.gpgSign": "false",
    "gc.autoDetach": "false",
    "protocol.ext.allow": "never",
}
# Set when we are started from a hook; each would point git at another repository.
_HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY")
# These never reach a remote, so a lock that they name is one of this repository's.
_REF_COMMANDS = ("update-ref", "branch", "merge", "switch")
_MAX_LOCK_WAITS = 5
_OUR_BRANCHES = ("countersign/", "countersign-state", "countersign-setup-")
_AUTH_FAILURES = ("Authentication failed", "could not read Username", "error: 401")
_READ_OBJECTS = ("cat-file", "--batch-command")
_MAX_IDLE_READERS = 8
_OBJECT_HEADER = re.compile(rb"([0-9a-f]{40,}) (\w+) (\d+)\n")
_KINDS_BY_MODE = {b"40000": "tree", b"160000": "commit"}


class GitError(ServiceError):
    reason = "git-failed"


@dataclass(frozen=True)
class Author:
    name: str
    email: str

    def __str__(self) -> str:
        return f"{self.name} <{self.email}>"


BOT = Author("Countersign", "countersign@localhost")


@dataclass(frozen=True)
class Remote:
    """A repository's address. `credentials(renew)` gives the git settings that sign a request."""

    url: str
    credentials: Callable[[bool], Mapping[str, str]] | None = None


class TreeEntry(NamedTuple):
    kind: str
    """Git's type of the entry: `blob`, `tree`, or `commit` for a submodule."""
    id: str


class _Object(NamedTuple):
    id: str
    kind: str
    content: bytes


@dataclass(frozen=True)
class Git:
    """Runs git in one repository on disk. With a `remote`, commands carry its credentials."""

    path: Path
    remote: Remote | None = None
    environment: Mapping[str, str] = field(default_factory=dict)

    def attempt(self, *args: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        """Runs git and leaves the exit status to the caller.

        An expired token is renewed once, and a ref's lock that a killed git left is removed.
        """
        done = self._spawn(args, stdin)
        for _ in range(_MAX_LOCK_WAITS):
            if not (done.returncode and args[0] in _REF_COMMANDS and _await_lock(done.stderr)):
                break
            done = self._spawn(args, stdin)
        refused = done.returncode and any(s.encode() in done.stderr for s in _AUTH_FAILURES)
        if refused and self.remote and self.remote.credentials:
            return self._spawn(args, stdin, renew=True)
        return done

    def output(self, *args: str, stdin: bytes = b"") -> bytes:
        """Runs git and returns its output as bytes. Raises GitError if git fails."""
        done = self.attempt(*args, stdin=stdin)
        if done.returncode:
            raise self.failure(args[0], done)
        return done.stdout

    def run(self, *args: str, stdin: bytes = b"") -> str:
        """Runs git and returns its output as stripped text. Raises GitError if git fails."""
        return self.output(*args, stdin=stdin).decode(errors="replace").strip()

    def failure(self, command: str, done: subprocess.CompletedProcess[bytes]) -> GitError:
        said = redact((done.stderr or done.stdout).decode(errors="replace").strip())
        return GitError(f"git {command} failed: {said}", where=str(self.path))

    def resolve(self, revision: str) -> str | None:
        """Returns the id of a ref, a commit or `COMMIT:PATH`, or None if there is none."""
        commit, _, path = revision.partition(":")
        # A path is looked up in its folder, or a partial clone would fetch the file's content.
        found = self._entry(commit, path) if path else self._object("info", revision)
        return found.id if found else None

    def read(self, commit: str, path: str) -> bytes | None:
        """Returns the content of a file in `commit`, or None if there is no such file."""
        entry = self._entry(commit, path)
        return self.read_blob(entry.id) if entry else None

    def read_blob(self, blob: str) -> bytes:
        return self._require(blob, "blob").content

    def read_tree(self, tree: str) -> dict[str, TreeEntry]:
        """Returns the entries of a tree, or of a commit's top folder, by name."""
        found = self._require(f"{tree}^{{tree}}", "tree")
        rows = re.findall(rb"(?s)(\d+) ([^\0]+)\0(.{%d})" % (len(found.id) // 2), found.content)
        return {
            os.fsdecode(name): TreeEntry(_KINDS_BY_MODE.get(mode.lstrip(b"0"), "blob"), raw.hex())
            for mode, name, raw in rows
        }

    def files(self, commit: str, folder: str = "", *, recursive: bool = True) -> dict[str, str]:
        """Returns the blob id of each file in a commit's `folder`, by path."""
        prefix = f"{folder.rstrip('/')}/" if folder else ""
        if recursive:
            listing = self.output("ls-tree", "-rz", commit, "--", *filter(None, [prefix]))
            rows = (row.split("\t", 1) for row in os.fsdecode(listing).split("\0") if row)
            return {path: meta.split()[2] for meta, path in rows if meta.split()[1] == "blob"}
        entries = self._folder(commit, prefix.split("/")[:-1])
        return {prefix + name: each.id for name, each in entries.items() if each.kind == "blob"}

    def has_checked_out(self, branch: str) -> bool:
        ref = f"refs/heads/{branch}"
        with suppress(OSError):  # the usual answer needs no process
            if (self.path / ".git/HEAD").read_bytes() == os.fsencode(f"ref: {ref}\n"):
                return True
        return self.attempt("symbolic-ref", "--quiet", "HEAD").stdout.strip() == os.fsencode(ref)

    def new_name_of(self, branch: str) -> str:
        """Returns the name that the reflog says a branch was renamed to, or "" if there is none."""
        renamed = f"--grep-reflog=renamed refs/heads/{branch} to "
        found = self.run("log", "-g", "-1", "-F", renamed, "--format=%gD", "--branches")
        return found.rpartition("@{")[0].removeprefix("refs/heads/")

    def uncommitted(self, *args: str) -> list[str]:
        """Lists the changed and untracked files. `args` are passed on to `git status`."""
        status = ("status", "--porcelain", "-z", "--no-renames", "-uall")
        listing = os.fsdecode(self.output("--no-optional-locks", *status, *args))
        return [row[3:] for row in listing.split("\0") if row]

    def is_ancestor(self, older: str, newer: str) -> bool:
        done = self.attempt("merge-base", "--is-ancestor", older, newer)
        if done.returncode > 1:
            raise self.failure("merge-base", done)
        return done.returncode == 0

    def commit(
        self,
        parent: str | None,
        changes: Mapping[str, bytes | None],
        message: str,
        author: Author = BOT,
    ) -> str:
        """Commits `changes` (None deletes) on `parent`, touching no branch, index or work tree."""
        scratch = f"refs/countersign/scratch/{uuid.uuid4().hex}"
        head = f"commit {scratch}\nmark :1\ncommitter {author} {int(time.time())} +0000\n"
        stream = [head.encode(), _data(f"{message}\n".encode())]
        if parent:
            stream.append(f"from {parent}\n".encode())
        for path, content in changes.items():
            if content is None:
                stream.append(b"D %b\n" % _quoted(path))
            else:
                stream += [b"M 100644 inline %b\n" % _quoted(path), _data(content)]
        stream.append(f"\nget-mark :1\nreset {scratch}\nfrom {'0' * 40}\n\ndone\n".encode())
        return self.run("fast-import", "--quiet", "--done", stdin=b"".join(stream))

    def _entry(self, commit: str, path: str) -> TreeEntry | None:
        top = self._object("info", f"{commit}^{{tree}}")
        *folders, name = path.rstrip("/").split("/")
        return self._folder(top.id, folders).get(name) if top else None

    def _folder(self, commit: str, names: Sequence[str]) -> dict[str, TreeEntry]:
        """Returns the entries of the folder that `names` lead to, or none if it doesn't exist."""
        entries = self.read_tree(commit)
        for name in names:
            entry = entries.get(name)
            entries = self.read_tree(entry.id) if entry and entry.kind == "tree" else {}
        return entries

    def _require(self, name: str, kind: str) -> _Object:
        """Reads an object that must exist. A partial clone may have failed to fetch it."""
        found = self._object("contents", name)
        if found and found.kind == kind:
            return found
        # Run alone, git renews an expired token or says what is wrong.
        content = self.output("cat-file", kind, name)
        return _Object(self.run("rev-parse", name), kind, content)

    def _object(self, command: str, name: str) -> _Object | None:
        """Asks the long-lived reader for an object's `info` or `contents`."""
        if "\n" in name or "\0" in name:
            return None
        request = os.fsencode(f"{command} {name}\n")
        try:
            return _READERS.ask(self.path, self._environment(renew=False), request)
        except TimeoutError:
            raise self._timed_out("cat-file") from None
        except (OSError, EOFError):
            # Run alone, git renews an expired token or says what is wrong.
            return _read_answer(request, io.BytesIO(self.output(*_READ_OBJECTS, stdin=request)))

    def _timed_out(self, command: str) -> GitError:
        what = f"git {command} gave no answer in {TIMEOUT_SECONDS} seconds"
        return GitError(what, where=str(self.path))

    def _spawn(
        self, args: Sequence[str], stdin: bytes, *, renew: bool = False
    ) -> subprocess.CompletedProcess[bytes]:
        try:
            return subprocess.run(
                ["git", "-C", str(self.path), *args],
                input=stdin,
                capture_output=True,
                env=self._environment(renew),
                timeout=TIMEOUT_SECONDS,
                check=False,
            )
        except FileNotFoundError:
            raise GitError("git isn't installed", remedy="Install git and run again.") from None
        except subprocess.TimeoutExpired:
            raise self._timed_out(args[0]) from None

    def _environment(self, renew: bool) -> dict[str, str]:
        config = dict(_FORCED_CONFIG)
        if self.remote and self.remote.credentials:
            config |= self.remote.credentials(renew)
        env = {name: value for name, value in os.environ.items() if name not in _HOOK_VARIABLES}
        first = int(env.get("GIT_CONFIG_COUNT") or 0)
        for number, (key, value) in enumerate(config.items(), first):
            env[f"GIT_CONFIG_KEY_{number}"] = key
            env[f"GIT_CONFIG_VALUE_{number}"] = value
        env["GIT_CONFIG_COUNT"] = str(first + len(config))
        fixed = {"GIT_TERMINAL_PROMPT": "0", "GIT_LITERAL_PATHSPECS": "1", "LC_ALL": "C"}
        return env | fixed | dict(self.environment)


def default_branch(git: Git) -> str:
    """Names the default branch of a repository on this disk, whatever is checked out there.

    The first of these counts: the owner's only branch, the recorded name, a bare repository's HEAD,
    origin's default, and `main`, `master` or git's `init.defaultBranch` if it has no likely rival.
    """
    refs = ("refs/heads", "refs/remotes/origin/HEAD")
    rows = git.run("for-each-ref", "--format=%(refname) %(symref) %(HEAD)", *refs).splitlines()
    fields = {name: rest for name, *rest in map(str.split, rows)}
    cloned = "".join(fields.pop(refs[1], [])).removeprefix("refs/remotes/origin/")
    heads = {name.removeprefix("refs/heads/"): rest == ["*"] for name, rest in fields.items()}
    branches = [name for name in heads if not name.startswith(_OUR_BRANCHES)]
    if cloned.startswith(_OUR_BRANCHES):  # it was cloned while a proposal was checked out
        cloned = ""
    if cloned and branches and cloned not in branches:
        cloned = git.new_name_of(cloned) or cloned
    if len(branches) == 1 and cloned in ("", *branches):
        return branches[0]

    entries = git.run("config", "--null", "--list").split("\0")
    config = {key: value for key, _, value in (entry.partition("\n") for entry in entries)}
    is_bare = config.get("core.bare") == "true"
    # A clone that lacks origin's default branch may well have an old `master`.
    usual = [cloned] if cloned else ["main", "master", config.get("init.defaultbranch")]
    likely = [name for name in branches if not cloned and name in (*usual, "trunk")]
    if {"main", "master"} <= {*likely} and git.is_ancestor("refs/heads/master", "refs/heads/main"):
        likely.remove("master")
    candidates = [
        config.get(DEFAULT_BRANCH_KEY.lower()),
        *(name for name in branches if is_bare and heads[name]),
        *(() if likely[1:] else usual),
    ]
    for name in candidates:
        if name and name in branches:
            return name
    if not branches and not cloned:
        raise InputError(
            "this repository has no branch with a commit on it",
            where=str(git.path),
            remedy="Commit its files to main.",
        )
    missing = f"Run `git branch {cloned} origin/{cloned}`, or name" if cloned else "Name"
    has = f"has {', '.join(branches[:10]) or 'none of yours'}"
    detail = f"could be {' or '.join(likely)}" if likely[1:] else has
    raise InputError(
        f"its default branch isn't known (it {detail})",
        where=str(git.path),
        remedy=f"{missing} it there with `git config {DEFAULT_BRANCH_KEY} NAME`.",
    )


def add_origin(git_dir: Path, **settings: str) -> None:
    """Writes the settings of the remote `origin` into a new repository's config file."""
    rows = [b"\t%b = %b\n" % (key.encode(), _quoted(value)) for key, value in settings.items()]
    with (git_dir / "config").open("ab") as config:
        config.write(b'[remote "origin"]\n' + b"".join(rows))


def blob_id(content: bytes) -> str:
    digest = hashlib.sha1(b"blob %d\0" % len(content), usedforsecurity=False)
    digest.update(content)
    return digest.hexdigest()


def include_options(paths: Iterable[str]) -> list[str]:
    """Returns options that limit `git apply` to these paths, with glob characters escaped."""
    return ["--include=" + re.sub(r"[\\*?\[]", r"\\\g<0>", path) for path in paths]


def remove_all_locks(git_dir: Path) -> None:
    """Deletes git's lock files in a repository of our own, which the caller has to itself."""
    for pattern in ("*.lock", "refs/**/*.lock"):
        for stale in git_dir.glob(pattern):
            stale.unlink(missing_ok=True)


def _await_lock(stderr: bytes) -> bool:
    """Waits for the ref lock that git's error names, and deletes the lock if it is abandoned.

    Returns whether the command is worth running again. This is safe where people use git too.
    """
    if not (named := _REF_LOCK.search(stderr)):
        return False
    lock = Path(os.fsdecode(named[1]))
    with suppress(FileNotFoundError):
        made = lock.stat().st_mtime
        age = max(time.time() - made, 0)  # the clock may have been set back
        for _ in range(int(age), ABANDONED_AFTER_SECONDS):
            time.sleep(1)
            if lock.stat().st_mtime != made:
                return True
        if lock.name == "packed-refs.lock":
            lock.with_suffix(".new").unlink(missing_ok=True)
        lock.unlink()
    return True


class _ObjectReader:
    """A running `git cat-file` that answers one request at a time.

    Git looks at the disk again for each request, so it sees refs and objects written meanwhile.
    """

    def __init__(self, path: Path, environment: Mapping[str, str]) -> None:
        self._socket, child_end = socket.socketpair()  # unlike a pipe, a socket can time out
        self._socket.settimeout(TIMEOUT_SECONDS)
        self._answers = self._socket.makefile("rb")
        with child_end:
            try:
                self._process = subprocess.Popen(
                    ["git", "-C", str(path), *_READ_OBJECTS],
                    stdin=child_end.fileno(),
                    stdout=child_end.fileno(),
                    stderr=subprocess.DEVNULL,
                    env=environment,
                )
            except OSError:
                self.disconnect()
                raise

    def ask(self, request: bytes) -> _Object | None:
        self._socket.sendall(request)
        return _read_answer(request, self._answers)

    def disconnect(self) -> None:
        self._answers.close()
        self._socket.close()

    def close(self) -> None:
        self.disconnect()
        self._process.terminate()  # it may be waiting for a server
        self._process.wait()


class _ReaderPool:
    """Keeps object readers between requests. A reader serves only one thread at a time."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._idle: list[tuple[object, _ObjectReader]] = []

    def ask(self, path: Path, environment: Mapping[str, str], request: bytes) -> _Object | None:
        # Git reads its settings only once, so a new token or config file needs a new process.
        files = (path / ".git/config", path / "config")
        key = (path.absolute(), environment, path.stat().st_ino, *map(_file_version, files))
        with self._lock:
            found = next((each for each in self._idle if each[0] == key), None)
            if found:
                self._idle.remove(found)
        reader = found[1] if found else _ObjectReader(path, environment)
        try:
            answer = reader.ask(request)
        except BaseException:
            reader.close()
            raise
        with self._lock:
            self._idle.append((key, reader))
            if len(self._idle) > _MAX_IDLE_READERS:
                self._idle.pop(0)[1].close()
        return answer

    def close(self) -> None:
        """Ends the idle `git cat-file` processes. A later read starts a new one."""
        with self._lock:
            while self._idle:
                self._idle.pop()[1].close()

    def forget_after_fork(self) -> None:
        """Leaves the running readers to the parent process."""
        for _, reader in self._idle:
            reader.disconnect()
        self._lock, self._idle = threading.Lock(), []


_READERS = _ReaderPool()
close_readers = _READERS.close
atexit.register(close_readers)
os.register_at_fork(after_in_child=_READERS.forget_after_fork)


def _read_answer(request: bytes, answers: io.BufferedIOBase) -> _Object | None:
    """Parses one answer of `git cat-file`. Gives None if git has no such object."""
    line = answers.readline()
    if not line.endswith(b"\n"):
        raise EOFError
    if not (header := _OBJECT_HEADER.fullmatch(line)):
        return None
    content = b""
    if request.startswith(b"contents "):
        content = answers.read(int(header[3]))
        if answers.read(1) != b"\n":
            raise EOFError
    return _Object(header[1].decode(), header[2].decode(), content)


def _file_version(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = path.stat()
        return status.st_ino, status.st_mtime_ns
    return None


def _data(content: bytes) -> bytes:
    return b"data %d\n%b\n" % (len(content), content)


def _quoted(path: str) -> bytes:
    escaped = path.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'"{escaped}"'.encode()
