"""Turns a patch into a commit with no checkout, so none of the repository's code can run."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from bot.fixes.pull_text import commit_message
from bot.fixes.record import Fix
from bot.git import Git, only_paths
from bot.text.diffs import is_test, parse_patch

_APPLY = ("apply", "--cached", "--whitespace=nowarn")


def tree_with(git: Git, base: str, patch: bytes) -> str:
    with _index_of(git, base) as scratch:
        scratch.run(*_APPLY, stdin=patch)
        return scratch.run("write-tree", "--missing-ok")


def real_patch(git: Git, base: str, tree: str) -> bytes:
    """What really differs, as git sees it, whatever the patch that made `tree` looked like."""
    return git.output("diff-tree", "-p", "--binary", "--full-index", "--no-renames", base, tree)


def is_on(git: Git, commit: str, patch: bytes) -> bool:
    """Whether `commit` has the patch's changes already, whatever has become of its tests."""
    only = only_paths(each.path for each in parse_patch(patch) if not is_test(each.path))
    with _index_of(git, commit) as scratch:
        return not scratch.attempt(*_APPLY, "--check", "--reverse", *only, stdin=patch).returncode


def is_outdated(git: Git, fix: Fix, tip: str) -> bool:
    """Whether a branch made from the fix's base must not, or can't, be pushed now.

    It would bring back commits that were taken off the branch, or conflict with it, or have old
    workflow files, which GitHub takes for a change to them.
    """
    if tip == fix.base:
        return False
    if not (git.resolve(f"{fix.base}^{{commit}}") and git.is_ancestor(fix.base, tip)):
        return True
    workflows = {git.resolve(f"{commit}:.github/workflows") for commit in (fix.base, tip)}
    with _index_of(git, tip) as scratch:
        conflicts = scratch.attempt(*_APPLY, "--check", stdin=fix.patch).returncode
    return bool(conflicts) or (len(workflows) > 1 and not fix.repo.path)


def commit_of(git: Git, fix: Fix) -> str:
    """The same commit every time, so a rerun finds its own push."""
    details = {"NAME": fix.author.name, "EMAIL": fix.author.email, "DATE": fix.opened.isoformat()}
    signed = {
        f"GIT_{who}_{key}": text for who in ("AUTHOR", "COMMITTER") for key, text in details.items()
    }
    tree = tree_with(git, fix.base, fix.patch)
    message = commit_message(fix).encode(errors="replace")
    return replace(git, environment=signed).run("commit-tree", tree, "-p", fix.base, stdin=message)


@contextmanager
def _index_of(git: Git, commit: str) -> Iterator[Git]:
    with tempfile.TemporaryDirectory(prefix="countersign-") as folder:
        scratch = replace(git, environment={"GIT_INDEX_FILE": str(Path(folder, "index"))})
        scratch.run("read-tree", commit)
        yield scratch
