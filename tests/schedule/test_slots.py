from datetime import UTC, datetime, timedelta

import pytest

from bot.admin.init.workflows import crons_in
from bot.assets import asset
from bot.schedule.slots import cron_lines, workflow_path, workflows_for
from bot.settings.schema import Settings


def starts_at(line, moment):
    minute, hours, _, _, days = line.split()
    return (
        moment.minute == int(minute)
        and str(moment.hour) in hours.split(",")
        and (days == "*" or moment.strftime("%w") in days.split(","))
    )


def test_the_shipped_workflows_are_those_of_the_default_settings():
    paths = {name: asset(workflow_path(name)) for name in workflows_for(Settings().parts)}
    assert set(paths.values()) == set(asset(".github/workflows").glob("countersign-*.yml"))
    for name, path in paths.items():
        assert crons_in(path.read_bytes()) == cron_lines(Settings(), name)


@pytest.mark.parametrize(
    "zone", ["America/Los_Angeles", "Asia/Kathmandu", "Australia/Lord_Howe", "Pacific/Kiritimati"]
)
@pytest.mark.parametrize("when", ["saturday 09:00", "mon, sun 00:10 23:53"])
def test_a_start_follows_each_slot_of_the_year_closely(zone, when):
    settings = Settings(timezone=zone, schedule={"evolver": when})
    lines = cron_lines(settings, "evolve")
    assert not any(line.startswith("0 ") for line in lines)
    slot = datetime(2027, 1, 1, tzinfo=UTC)
    while slot.year == 2027:
        slot = settings.schedule.evolver.next(slot, settings.zone).astimezone(UTC)
        soon = [slot + timedelta(minutes=n) for n in range(1, 15)]
        assert any(starts_at(line, moment) for line in lines for moment in soon), slot


def test_the_hunter_alone_needs_no_content_workflow():
    assert workflows_for({"hunter"}) == ["gate", "hunt", "wake", "manage"]
