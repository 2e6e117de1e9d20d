"""The main job, through real git and the real PyGithub, githubkit and anthropic clients."""

import pytest

from tests.support import samples
from tests.support.model import call, submit


@pytest.mark.journey("evolver")
def test_from_metrics_to_a_countersigned_change(make_site, model, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    site = make_site("github", samples.WITH_MODEL)
    site.repo.protect("main")
    repair = samples.idea(findings=[1])
    model.script(
        call("backtest", edits=repair["edits"]),
        submit(summary="The rule is starved.", proposals=[repair]),
    )

    assert site("evolve").code == 0
    (pull,) = site.repo.pulls
    assert pull.branch == "countersign/EVO-0001"
    assert all(part in pull.body for part in ("+basis: gained", "0 of 19", "```mermaid"))
    assert site.gate() == (0, {"EVO-0001": ("waiting", "unreviewed")})

    pull.review()
    assert site.gate() == (0, {"EVO-0001": ("waiting", "no-label")})
    assert site.read().decode() == samples.STRATEGY

    pull.label("evolve-approve")
    assert site.gate() == (0, {"EVO-0001": ("merged", "approved")})
    assert site.read().decode() == samples.STRATEGY.replace("basis: published", "basis: gained")
    record = site.proposal()
    assert (record.status, record.decided_by) == ("applied", "owner")
    assert record.merge_commit == site.repo.tip("main")
    assert site.gate() == (0, {})
