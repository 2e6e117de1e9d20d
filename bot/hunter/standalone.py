"""Tries a repository, or proves one of its commits, with the hunt's own code and no workspace."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bot.errors import InputError
from bot.fixes.proof_result import Proof
from bot.git import Git, GitError, Remote
from bot.hunter.proof.prove import prove
from bot.hunter.sandbox.bubblewrap import require_sandbox
from bot.hunter.sandbox.checkout import PreparedRepo
from bot.hunter.sandbox.copies import scratch_folder
from bot.hunter.sandbox.mirror import Mirror
from bot.hunter.trial import Progress, Trial, try_repository
from bot.settings.hunt import RepoHunt
from bot.settings.table import short_name
from bot.text.secrets import redact


def check(typed: str, settings: RepoHunt, progress: Progress) -> Trial:
    """Installs and tests the commit that a repository has checked out, or its default branch."""
    source = _source(typed)
    if Path(source, ".git").exists() and Git(Path(source)).uncommitted():
        progress("Changes that aren't committed are left out.")
    with _mirror(source) as mirror:
        commit = _fetch(mirror, "HEAD", source, remedy="Commit its files first.")
        with _prepared(mirror, commit, source, settings, progress) as repo:
            return try_repository(repo, short_name(source), progress)


def prove_commit(
    typed: str, revision: str, base: str | None, settings: RepoHunt, progress: Progress
) -> tuple[Trial, Proof | None]:
    """Proves what a commit changes from `base`. There is no proof if the base's tests can't run."""
    source = _source(typed)
    with _mirror(source) as mirror:
        commit = _fetch(
            mirror, revision, source, remedy="Name a commit, a branch or a tag that it has."
        )
        start = _fetch(mirror, base or f"{revision}^", source, remedy="Name the base with --base.")
        patch = mirror.git.output(
            "diff-tree", "-r", "--patch", "--binary", "--no-renames", start, commit
        )
        with _prepared(mirror, start, source, settings, progress) as repo:
            trial = try_repository(repo, short_name(source), progress)
            if trial.error:
                return trial, None
            progress(f"proving {commit[:12]}")
            return trial, prove(repo, trial.checks, patch, settings.proof_minutes * 60)


def _source(typed: str) -> str:
    """Returns the folder or the address of a repository. `owner/name` is one on GitHub."""
    path = Path(typed).expanduser()
    if path.is_dir():
        git = Git(path)
        found = (
            git.attempt("rev-parse", "--show-toplevel").stdout
            or git.attempt("rev-parse", "--absolute-git-dir").stdout
        )
        if not found:
            raise InputError(
                "this isn't a git repository",
                where=typed,
                remedy="Run `git init` there, and commit its files.",
            )
        return found.decode().strip()
    if re.match(r"\w+://|[\w.-]+@[\w.-]+:", typed):
        return typed
    if re.fullmatch(r"\w[\w-]*/[\w.-]+", typed) and not Path(typed.partition("/")[0]).exists():
        return f"https://github.com/{typed}"
    raise InputError(
        "there is no such folder", where=typed, remedy="Give a repository's folder or its address."
    )


@contextmanager
def _mirror(source: str) -> Iterator[Mirror]:
    require_sandbox()
    with scratch_folder() as folder:
        yield Mirror(folder / "mirror", Remote(source))


def _fetch(mirror: Mirror, revision: str, source: str, remedy: str) -> str:
    try:
        commit = mirror.fetch_revision(revision)
    except GitError as error:
        raise GitError(
            error.what, where=redact(source), remedy="Check the address, or give a local clone."
        ) from None
    if not commit:
        raise InputError(f"it has no commit {revision}", where=redact(source), remedy=remedy)
    return commit


@contextmanager
def _prepared(
    mirror: Mirror, commit: str, source: str, settings: RepoHunt, progress: Progress
) -> Iterator[PreparedRepo]:
    progress(f"checking out {commit[:12]}")
    hidden = [Path(source)] if Path(source).is_dir() else []
    with PreparedRepo.open(mirror, commit, settings, hidden) as repo:
        yield repo
