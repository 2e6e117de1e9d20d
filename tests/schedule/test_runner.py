import json
from datetime import date

import pytest

from bot.errors import ServiceError
from bot.schedule.runner import RunOptions, run_once
from tests.support import samples


def stored(site, run_id):
    return json.loads(site.state.read(f"runs/2026-06/{run_id}.json"))


def raising(error):
    def work(context):
        raise error

    return work


def test_every_run_has_a_record_and_a_rerun_is_the_next_attempt(site):
    site("evolve")
    site("evolve")

    record = stored(site, "2026-06-27-evolver-blog-2")
    assert (record["role"], record["domain"], record["attempt"]) == ("evolver", "blog", 2)
    assert (record["slot"], record["outcome"]) == ("2026-06-27T09:00:00Z", "done")
    assert site.state.index.last_runs["evolver/blog"].id == record["id"]


@pytest.mark.parametrize(
    ("error", "reason"),
    [
        (ServiceError("down"), "service-failed"),
        (OSError(28, "No space left on device"), "system-error"),
        (KeyError("a bug"), "crashed"),
    ],
)
def test_a_failed_run_has_a_record_too(site, error, reason):
    record = run_once(site.open(), "evolver", "blog", raising(error), RunOptions())

    assert record.exit_code == 1
    assert (stored(site, record.id)["outcome"], stored(site, record.id)["reason"]) == (
        "failed",
        reason,
    )


def test_a_killed_run_is_left_on_record_as_running(site):
    with pytest.raises(KeyboardInterrupt):
        run_once(site.open(), "evolver", "blog", raising(KeyboardInterrupt), RunOptions())
    assert stored(site, "2026-06-27-evolver-blog-1")["outcome"] == "running"


def test_no_secret_reaches_a_record(site, monkeypatch):
    monkeypatch.setenv("SOME_TOKEN", "a-value-to-keep-quiet")
    error = ServiceError("POST /a-value-to-keep-quiet failed")
    record = run_once(site.open(), "evolver", "blog", raising(error), RunOptions())
    assert stored(site, record.id)["failures"][0]["message"] == "POST /[secret] failed"


def test_a_late_run_is_filed_under_its_own_slot(site, monkeypatch):
    monkeypatch.setenv("COUNTERSIGN_CRON", "7 9 * * 6")
    site.wait(hours=20)

    record = site("evolve", "--json").run

    assert (record["date"], record["slot"]) == ("2026-06-27", "2026-06-27T09:00:00Z")


def test_replaying_an_old_day_does_not_pass_for_the_last_run(site):
    site("evolve")
    site("evolve", "--date", "2026-06-06")
    assert site.state.index.last_runs["evolver/blog"].day == date(2026, 6, 27)


def test_a_dry_run_shows_the_change_and_leaves_no_trace(site):
    before = site.state.commit
    result = site("evolve", "--dry-run")

    assert (result.code, site.state.commit) == (0, before)
    assert "+basis: gained" in result.out
    assert site.open().forge.open_pulls() == []


def test_one_domain_failing_does_not_stop_the_next(make_site):
    broken = samples.STRATEGY.replace("below:", "belwo:")
    site = make_site(files={"domains/a-first/strategy.md": broken})

    result = site("evolve", "--json")

    assert result.code == 2
    assert [record["outcome"] for record in result.json["runs"]] == ["failed", "done"]
    assert site.statuses() == ["open"]


def test_a_pause_stops_the_agents_but_not_the_gate_and_only_a_human_ends_it(site):
    assert site("pause").code == 0
    record = site("evolve", "--json").run
    assert (record["outcome"], record["reason"]) == ("skipped", "paused")
    assert site("gate", "--json").run["outcome"] == "done"

    assert site("resume").code == 1
    assert site("resume", typing="").code == 0
    assert site("evolve", "--json").run["outcome"] == "done"
