"""Runs real git, with no hooks, no prompts and no credentials on the command line."""

import hashlib
import os
import re
import subprocess
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bot import gitlocks
from bot.errors import InputError, ServiceError
from bot.text.secrets import redact

TIMEOUT_SECONDS = 300
DEFAULT_BRANCH_KEY = "countersign.defaultBranch"
_ALWAYS = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "core.fsync": "committed",  # by default, a power cut can leave a branch on an empty object
    "core.quotePath": "false",
    "commit.gpgSign": "false",
    "gc.autoDetach": "false",
    "protocol.ext.allow": "never",
}
# Set when we are started from a hook; each would point git at another repository.
_INHERITED = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY")
# These never reach a remote, so a lock that they name is one of this repository's.
_MOVE_REFS = ("update-ref", "branch", "merge", "switch")
_MOST_LOCKS = 5
_OUR_BRANCHES = ("countersign/", "countersign-state", "countersign-setup-")
_AUTH_FAILURES = ("Authentication failed", "could not read Username", "error: 401")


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
    """Where a repository is. `credentials(renew)` gives the git settings that sign a request."""

    url: str
    credentials: Callable[[bool], Mapping[str, str]] | None = None


@dataclass(frozen=True)
class Git:
    """One repository on disk. With a `remote`, every command can reach it."""

    path: Path
    remote: Remote | None = None
    environment: Mapping[str, str] = field(default_factory=dict)

    def attempt(self, *args: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        """Runs git and leaves the exit status to the caller.

        An expired token is renewed once, and a ref's lock that a killed git left is removed.
        """
        done = self._spawn(args, stdin, renew=False)
        for _ in range(_MOST_LOCKS):
            if not (done.returncode and args[0] in _MOVE_REFS and gitlocks.outwait(done.stderr)):
                break
            done = self._spawn(args, stdin, renew=False)
        refused = done.returncode and any(s.encode() in done.stderr for s in _AUTH_FAILURES)
        if refused and self.remote and self.remote.credentials:
            return self._spawn(args, stdin, renew=True)
        return done

    def output(self, *args: str, stdin: bytes = b"") -> bytes:
        done = self.attempt(*args, stdin=stdin)
        if done.returncode:
            raise self.failure(args[0], done)
        return done.stdout

    def run(self, *args: str, stdin: bytes = b"") -> str:
        return self.output(*args, stdin=stdin).decode(errors="replace").strip()

    def failure(self, command: str, done: subprocess.CompletedProcess[bytes]) -> GitError:
        said = redact((done.stderr or done.stdout).decode(errors="replace").strip())
        return GitError(f"git {command} failed: {said}", where=str(self.path))

    def resolve(self, revision: str) -> str | None:
        """The id of a ref, a commit or `COMMIT:PATH`; None if there is no such thing."""
        done = self.attempt("rev-parse", "--verify", "--quiet", "--end-of-options", revision)
        if done.returncode > 1:
            raise self.failure("rev-parse", done)
        return done.stdout.decode().strip() or None

    def read(self, commit: str, path: str) -> bytes | None:
        blob = self.resolve(f"{commit}:{path}")
        return self.output("cat-file", "blob", blob) if blob else None

    def read_blobs(self, blobs: Sequence[str]) -> Iterator[bytes]:
        """The contents of many blobs, in order, through one process."""
        batch = self.output("cat-file", "--batch", stdin="".join(f"{b}\n" for b in blobs).encode())
        start = 0
        for blob in blobs:
            body = batch.index(b"\n", start) + 1
            header = batch[start:body].split()
            if header[1] != b"blob":
                raise GitError(f"object {blob} can't be read", where=str(self.path))
            start = body + int(header[2]) + 1
            yield batch[body : start - 1]

    def files(self, commit: str, folder: str = "", *, recursive: bool = True) -> dict[str, str]:
        """Path to blob id, for the files in `folder`."""
        scope = [f"{folder.rstrip('/')}/"] if folder else []
        listing = self.output("ls-tree", "-rz" if recursive else "-z", commit, "--", *scope)
        rows = (row.split("\t", 1) for row in os.fsdecode(listing).split("\0") if row)
        return {path: meta.split()[2] for meta, path in rows if meta.split()[1] == "blob"}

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

    def _spawn(
        self, args: Sequence[str], stdin: bytes, *, renew: bool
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
            what = f"git {args[0]} gave no answer in {TIMEOUT_SECONDS} seconds"
            raise GitError(what, where=str(self.path)) from None

    def _environment(self, renew: bool) -> dict[str, str]:
        config = dict(_ALWAYS)
        if self.remote and self.remote.credentials:
            config |= self.remote.credentials(renew)
        env = {name: value for name, value in os.environ.items() if name not in _INHERITED}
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
    if cloned and branches and cloned not in branches:  # git notes a rename in the reflog
        renamed = f"--grep-reflog=renamed refs/heads/{cloned} to "
        found = git.run("log", "-g", "-1", "-F", renamed, "--format=%gD", "--branches")
        cloned = found.rpartition("@{")[0].removeprefix("refs/heads/") or cloned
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
    doubt = f"could be {' or '.join(likely)}" if likely[1:] else has
    raise InputError(
        f"its default branch isn't known (it {doubt})",
        where=str(git.path),
        remedy=f"{missing} it there with `git config {DEFAULT_BRANCH_KEY} NAME`.",
    )


def blob_id(content: bytes) -> str:
    digest = hashlib.sha1(b"blob %d\0" % len(content), usedforsecurity=False)
    digest.update(content)
    return digest.hexdigest()


def only_paths(paths: Iterable[str]) -> list[str]:
    """Options that limit `git apply` to these paths. It reads each as a glob, as in `[id].js`."""
    return ["--include=" + re.sub(r"[\\*?\[]", r"\\\g<0>", path) for path in paths]


def _data(content: bytes) -> bytes:
    return b"data %d\n%b\n" % (len(content), content)


def _quoted(path: str) -> bytes:
    escaped = path.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'"{escaped}"'.encode()
