"""Turns a fix into its commit and its pull request's text."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from bot.fixes.record import Fix
from bot.git import Git, only_paths
from bot.languages import is_test
from bot.text import escape
from bot.text.diffs import parse_patch

# JOINED: The words of a fix's pull request and commit: the bug, the fix and the proof's output.

_LISTED = 10
_OUTPUT = 6000


def pull_title(fix: Fix) -> str:
    return fix.headline if fix.proof.proven else f"Unproven: {fix.headline}"


def pull_body(fix: Fix) -> str:
    proof = fix.proof
    parts = [
        "### The bug",
        escape.markdown(fix.bug),
        "### The fix",
        escape.markdown(fix.remedy),
        "### The proof",
    ]
    if proof.proven:
        parts.append(f"Run by the harness in a clean checkout of {fix.base[:12]}.")
    else:
        why = escape.markdown_line(proof.explanation, 800)
        parts.insert(0, f"> **This fix is not proven** (`{proof.reason}`): {why}")
        parts.append("The words above are the agent's. The harness couldn't confirm them.")
    parts += _tests("These fail without the fix and pass with it:", proof.turned_green)
    parts += _tests("These fail on the base too, with or without it:", proof.already_failing)
    for name, output in (("Without the fix", proof.output_before), ("With it", proof.output_after)):
        if output.strip():
            block = escape.code_block(output[-_OUTPUT:], "text")
            parts.append(f"<details><summary>{name}</summary>\n\n{block}\n\n</details>")
    parts += ["---", "If you close this, say why in a comment. It won't be filed again."]
    return "\n\n".join(parts)


def commit_message(fix: Fix) -> str:
    """On the local forge this is all that there is to read."""
    proof = fix.proof
    verdict = f"Proven by: {', '.join(proof.turned_green[:_LISTED]) or 'the verify command'}"
    if not proof.proven:
        verdict = f"Not proven: {proof.explanation}"
    old = f"Failing on the base too: {', '.join(proof.already_failing[:_LISTED])}"
    paragraphs = [
        pull_title(fix),
        fix.bug,
        fix.remedy,
        verdict,
        old if proof.already_failing else "",
    ]
    # Each on one line, so that none can pass for a trailer.
    inert = (escape.unlinked(escape.line(text, 2000)) for text in paragraphs)
    trailers = f"Base: {fix.repo.branch}\n"
    if fix.signoff:
        trailers += f"Signed-off-by: {fix.author.name} <{fix.author.email}>\n"
    return "\n\n".join([*filter(None, dict.fromkeys(inert)), trailers])


def _tests(heading: str, names: Sequence[str]) -> list[str]:
    lines = [f"- {escape.markdown_line(name)}" for name in names[:_LISTED]]
    more = [f"- and {len(names) - _LISTED} more"] if len(names) > _LISTED else []
    return [heading, "\n".join([*lines, *more])] if names else []


# JOINED: Turns a patch into a commit with no checkout, so none of the repository's code can run.

_APPLY = ("apply", "--cached", "--whitespace=nowarn")


def tree_with(git: Git, base: str, patch: bytes) -> str:
    with _index_of(git, base) as scratch:
        scratch.run(*_APPLY, stdin=patch)
        return scratch.run("write-tree", "--missing-ok")


def real_patch(git: Git, base: str, tree: str) -> bytes:
    """What really differs, as git sees it, whatever the patch that made `tree` looked like."""
    return git.output("diff-tree", "-p", "--binary", "--full-index", "--no-renames", base, tree)


def has_patch(git: Git, commit: str, patch: bytes) -> bool:
    """Whether `commit` has the patch's changes already, whatever has become of its tests."""
    only = only_paths(each.path for each in parse_patch(patch) if not is_test(each.path))
    with _index_of(git, commit) as scratch:
        return not scratch.attempt(*_APPLY, "--check", "--reverse", *only, stdin=patch).returncode


def is_outdated_on(git: Git, fix: Fix, tip: str) -> bool:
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
