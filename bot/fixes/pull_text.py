"""The words of a fix's pull request and commit: the bug, the fix and the proof's output."""

from collections.abc import Sequence

from bot.fixes.record import Fix
from bot.text import escape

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
