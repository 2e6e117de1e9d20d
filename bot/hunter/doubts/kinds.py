"""The table of the doubts that plain code can find."""

from bot.fixes.proof_result import Doubt
from bot.text.secrets import redact

KINDS = {
    "unneeded-change": "The tests pass without this change",
    "special-case": "The fix singles out the test's own input",
    "test-misses-code": "The test passes without running the changed code",
    "test-reads-source": "The test looks at the source code, and not at what it does",
    "test-asks-mock": "The test checks only how a mock was called",
    "weak-test": "The test doesn't check the changed code's result",
    "error-swallowed": "The fix catches an error and drops it",
    "validation-removed": "The fix removes or loosens a check that rejected bad input",
    "debug-output": "The fix leaves debugging code in",
    "scratch-file": "The patch adds a file that nothing needs",
    "does-not-parse": "A file no longer parses",
    "other-results-change": "The fix changes what happens for input that the bug didn't touch",
    "not-examined": "The search for doubts didn't finish",
}

_LONGEST_DETAIL = 240


def doubt(kind: str, detail: str) -> Doubt:
    """Returns a doubt whose message is the sentence for its kind, followed by `detail`."""
    text = " ".join(redact(detail).encode(errors="replace").decode().split())
    more = "…" if len(text) > _LONGEST_DETAIL else "."
    return Doubt(kind=kind, message=f"{KINDS[kind]}: {text[:_LONGEST_DETAIL]}{more}")
