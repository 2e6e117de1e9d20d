import pytest

from bot.gate.verdict import REASONS
from tests.support.site import PROJECT

TESTS = [p for name in ("gate", "proposals", "tasks") for p in PROJECT.glob(f"tests/{name}/*.py")]
TESTED = "".join(path.read_text() for path in [*TESTS, PROJECT / "tests/forge/test_local.py"])


@pytest.mark.parametrize("reason", REASONS)
def test_every_reason_has_a_test_and_a_row_in_the_manual(reason):
    outcome, _ = REASONS[reason]
    assert f'"{reason}"' in TESTED
    assert f"| `{reason}` | {outcome} |" in (PROJECT / "docs/proposals.md").read_text()
