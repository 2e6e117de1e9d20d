"""The controls that an owner starts from the Actions tab."""

import pytest

from tests.gate.steps import countersign, reason
from tests.proposals.drafts import REPAIR, edited
from tests.support.samples import STRATEGY


@pytest.fixture
def dispatch(site, monkeypatch):
    site.repo.collaborators |= {"helper[bot]": "write", "reader": "read"}

    def run(action, target="", actor="owner", **more):
        environment = {
            "GITHUB_ACTIONS": "true",
            "GITHUB_EVENT_NAME": "workflow_dispatch",
            "GITHUB_ACTOR": actor,
            "GITHUB_TRIGGERING_ACTOR": actor,
            "COUNTERSIGN_ACTION": action,
            "COUNTERSIGN_TARGET": target,
        }
        for name, value in (environment | more).items():
            monkeypatch.setenv(name, value)
        return site("dispatch")

    return run


def test_anyone_may_pause_and_only_a_human_writer_may_resume_or_unmute(site, dispatch):
    assert dispatch("pause", actor="helper[bot]").code == 0
    for who in (
        {"actor": "helper[bot]"},
        {"actor": "reader"},
        {"GITHUB_TRIGGERING_ACTOR": "helper[bot]"},
        {"GITHUB_EVENT_NAME": "schedule"},
    ):
        for action in ("resume", "unmute"):
            result = dispatch(action, "titles", **who)
            assert (result.code, "only a human" in result.err) == (1, True)
    assert site.state.index.paused
    assert dispatch("resume").code == 0
    assert not site.state.index.paused


def test_a_pause_does_not_depend_on_looking_up_who_asked(site, dispatch):
    site.hub.fail("GET", "/permission", 502, times=99)
    assert dispatch("pause").code == 0
    assert site.state.index.paused


def test_a_dispatched_revert_goes_through_the_same_gate(site, pull, dispatch):
    countersign(pull)
    site.gate()
    assert dispatch("revert", "EVO-0001", COUNTERSIGN_REASON="It fires too often").code == 0
    assert reason(site, name="EVO-0002") == "unreviewed"
    assert site.read() == edited(REPAIR)
    countersign(site.repo.pulls[-1])
    assert reason(site, name="EVO-0002") == "approved"
    assert (site.read(), site.statuses()) == (STRATEGY.encode(), ["reverted", "applied"])
    assert site.proposal().reason_if_rejected == "It fires too often"


def test_a_terminal_cannot_approve_what_lives_on_github(site, pull):
    result = site("proposals", "approve", "1", typing="y\n")
    assert (result.code, pull.merged) == (1, False)
    assert "approved on GitHub" in result.err
