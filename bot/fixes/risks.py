"""Names a patch's risks, from the patch itself and never from what an agent says about it."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from bot.fixes.build_files import build_risks
from bot.fixes.name_guard import is_about_money
from bot.fixes.security import is_security_patch
from bot.languages import is_test
from bot.text.diffs import FileChange
from bot.text.secrets import contains_secret

SMALL_LINES = 20
SMALL_FILES = 2

NEVER_PUSHED = {
    "holds-secret": "it holds what looks like a secret",
    "changes-workflows": "it changes a workflow",
}
# CI would run such a patch with the repository's secrets, so a human reads it before it is pushed.
HELD = {
    "changes-ci": "it changes how the code is built or checked",
    "changes-dependencies": "it changes dependencies",
    "changes-harness": "it changes how the tests are set up or run",
}
_WORKFLOWS = re.compile(r"^\.(github|gitea|forgejo)/(workflows|actions)(/|$)|^\.github$")
_MIGRATIONS = re.compile(r"migrat|(^|/)alembic/|(^|/)schema\.|\.(sql|prisma)$")
_AUTH = re.compile(
    r"auth(?!ors?(?![a-z]))|log_?in|sign_?in|session|passw|permission|jwt|token|credential|csrf|rbac"
)
_DEFINES = re.compile(r"\b(def|class|function|func|fn|struct|impl)\s")
_CONTROL_FLOW = re.compile(r"\W*(if|elif|else|for|while|switch|match|case|try|except|catch|with)\s")
_ASSIGNED_SECRET = re.compile(
    r"""(key|secret|token|password)\w*["']?\s*[:=]\s*["'](?=\S*\d)(?=\S*[a-z])[\w/+=-]{24,}["']""",
    re.IGNORECASE,
)


def risks(
    changes: Sequence[FileChange],
    granted: Iterable[str] = (),
    before: Mapping[str, str] = {},
    scripts: Collection[str] = (),
) -> list[str]:
    """Returns the names of a patch's risks.

    `granted` are the values of variables that the settings let into the sandbox, `before` holds
    each changed file as it was, by path, and `scripts` are the repository's `ci_scripts`.
    """
    found: set[str] = set()
    for change in changes:
        text = "\n".join([before.get(change.path, ""), *(line.text for line in change.added)])
        found |= build_risks(change.path, text)
    added = "\n".join(text for c in changes for text in (c.path, *(line.text for line in c.added)))
    if contains_secret(added) or _ASSIGNED_SECRET.search(added) or any(v in added for v in granted):
        found.add("holds-secret")
    source = [change for change in changes if not is_test(change.path)]
    lines = [line for change in source for line in (*change.removed, *change.added)]
    enclosing = [text for c in source for text in _enclosing_lines(c, before.get(c.path, ""))]
    code = [*(c.path for c in changes), *(line.text for line in lines), *enclosing]
    names = [
        *(part for change in changes for part in change.path.split("/")),
        *(line.text for line in lines if _DEFINES.search(line.text)),
        *(text for text in enclosing if not _CONTROL_FLOW.match(text)),
    ]
    facts = {
        "changes-workflows": any(_WORKFLOWS.search(change.path.lower()) for change in changes),
        "changes-migrations": any(_MIGRATIONS.search(change.path.lower()) for change in changes),
        "changes-ci": any(change.path in scripts for change in changes),
        "security": is_security_patch(changes, enclosing),
        "changes-money": is_about_money(code, names),
        "changes-auth": _AUTH.search(" ".join(code).lower()),
        "not-plain-text": any(c.is_binary or c.is_link or c.mode_changed for c in changes),
        "not-small": len(lines) > SMALL_LINES or len(source) > SMALL_FILES,
    }
    return sorted(found | {name for name, applies in facts.items() if applies})


def _enclosing_lines(change: FileChange, before: str) -> Iterator[str]:
    """Yields the opening line of each function, class or block around a change, by indentation."""
    rows = before.expandtabs().split("\n")
    for line in (*change.removed, *change.added):
        depth = _indent(line.text.expandtabs())
        for row in reversed(rows[: line.number]):
            # The `)` that ends a long signature stands as far out as the signature's name.
            if re.search(r"\w", row) and not row.lstrip().startswith(")") and _indent(row) < depth:
                depth = _indent(row)
                yield row


def _indent(row: str) -> int:
    return len(row) - len(row.lstrip())
