import pytest

from bot.schedule.runner import RunOptions, run_once
from tests.support import samples


@pytest.fixture
def site(make_site, platforms, monkeypatch):
    """On a schedule, with only the Evolver and the gate."""
    for name, value in platforms.telegram_environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("COUNTERSIGN_CRON", "scheduled")
    sound = {samples.PATH: "# Strategy\n"}
    schedule = '[schedule]\ngate = "daily 21:00"\n'
    settings = f'parts = ["evolver"]\n{samples.NO_MODEL}{platforms.settings}{schedule}'
    site = make_site(settings=settings, files=sound)
    site("evolve")
    return site


def sweep_daily(site, days):
    for _ in range(days):
        assert site("gate").code == 0
        site.wait(days=1)


def alerts(platforms):
    return [message["text"].partition(". See")[0] for message in platforms.messages]


def overdue(site):
    return [role["name"] for role in site("status", "--json").json["roles"] if role["is_overdue"]]


@pytest.mark.journey("watchdog")
def test_a_missed_slot_raises_one_alert_and_a_late_run_is_still_filed_under_it(site, platforms):
    site.wait(hours=12)
    sweep_daily(site, 8)
    assert alerts(platforms) == ["evolver/blog has had no finished run for Sat 2026-07-04 09:00"]
    assert overdue(site) == ["evolver/blog"]

    sweep_daily(site, 1)
    assert site("evolve", "--json").run["slot"] == "2026-07-04T09:00:00Z"
    assert (len(alerts(platforms)), overdue(site)) == (1, [])


def test_roles_that_were_dead_for_weeks_are_noticed(site, platforms):
    site.wait(days=18)
    assert overdue(site) == ["gate", "evolver/blog"]
    site("gate")
    assert (
        "evolver/blog has had no finished run for Sat 2026-07-04 09:00, nor for 1 more"
        in alerts(platforms)[1]
    )


def test_a_run_that_was_killed_does_not_account_for_its_slot(site, platforms):
    def killed(context):
        raise KeyboardInterrupt

    site.wait(hours=12)
    with pytest.raises(KeyboardInterrupt):
        run_once(site.open(), "gate", None, killed, RunOptions(scheduled=True))
    site.wait(hours=7)
    site("evolve")
    assert alerts(platforms) == ["gate has had no finished run for Sat 2026-06-27 21:00"]


def test_the_heartbeat_is_sent_even_when_nothing_is_due_and_its_failure_is_loud(
    site, platforms, monkeypatch
):
    monkeypatch.setenv("COUNTERSIGN_HEARTBEAT_URL", platforms.feed_url)
    assert (site("evolve").code, platforms.requests[-1].path) == (0, "/feed.xml")
    platforms.fail("GET", "feed", 404)
    result = site("evolve")
    assert (result.code, "the heartbeat" in result.err, platforms.feed_url in result.err) == (
        1,
        True,
        False,
    )


def test_neither_a_new_schedule_nor_a_run_by_hand_raises_a_false_alert(
    site, platforms, monkeypatch
):
    site.wait(hours=15)  # past the gate's slot, and past midnight
    with monkeypatch.context() as by_hand:
        by_hand.delenv("COUNTERSIGN_CRON")
        site("gate")
    site.commit(
        {"countersign.toml": site.read("countersign.toml").decode() + 'evolver = "daily 12:00"\n'}
    )
    site.wait(hours=6)
    site("gate")
    assert alerts(platforms) == []
