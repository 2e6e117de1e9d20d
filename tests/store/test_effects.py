from datetime import UTC, datetime

import pytest

from bot.errors import ServiceError
from bot.store.effects import LEASE, Busy, Effects, LeaseHolder

NOON = datetime(2026, 6, 27, 12, tzinfo=UTC)


class Killed(BaseException):
    pass


class World:
    def __init__(self):
        self.posts = []

    def look(self):
        return self.posts[0] if self.posts else None

    def do(self):
        self.posts.append("posted")
        return "posted"

    def once(self, effects, do=None):
        def record(state, result):
            state.index.take_id("recorded")

        return effects.once("post", look=self.look, do=do or self.do, record=record)

    def ending_in(self, error, *, done):
        def do():
            if done:
                self.do()
            raise error

        return do


@pytest.fixture
def world():
    return World()


@pytest.fixture
def run_on(clone):
    def start(machine, at=NOON):
        store = clone(machine)
        return Effects(store, LeaseHolder(store.path.parent / "owners"), lambda: at)

    return start


def test_a_repeat_does_nothing(world, run_on):
    assert [world.once(run_on(machine)) for machine in "aab"] == ["posted"] * 3
    assert world.posts == ["posted"]
    assert run_on("a").store.read().index.numbers == {"recorded": 1}


def test_an_overlapping_run_stands_back(world, run_on):
    def do():
        for machine in "ab":
            with pytest.raises(Busy):
                world.once(run_on(machine))
        return world.do()

    world.once(run_on("a"), do)
    assert world.posts == ["posted"]


@pytest.mark.parametrize("done", [False, True])
def test_a_rerun_on_the_same_machine_takes_over_from_a_dead_run(world, run_on, done):
    first = run_on("a")
    with pytest.raises(Killed):
        world.once(first, world.ending_in(Killed, done=done))
    first.holder.release()

    assert world.once(run_on("a")) == "posted"
    assert world.posts == ["posted"]
    assert first.store.read().index.numbers == {"recorded": 1}


def test_another_machine_waits_for_the_lease_to_run_out(world, run_on):
    with pytest.raises(Killed):
        world.once(run_on("a"), world.ending_in(Killed, done=False))

    with pytest.raises(Busy):
        world.once(run_on("b"))
    assert world.once(run_on("b", NOON + LEASE)) == "posted"


def test_a_job_that_is_rerun_takes_over_from_its_last_attempt(world, run_on, monkeypatch):
    monkeypatch.setenv("GITHUB_RUN_ID", "77")
    with pytest.raises(Killed):
        world.once(run_on("a"), world.ending_in(Killed, done=False))
    monkeypatch.setenv("GITHUB_RUN_ATTEMPT", "2")

    assert world.once(run_on("b")) == "posted"


def test_an_error_after_the_write_took_effect_is_a_success(world, run_on):
    assert world.once(run_on("a"), world.ending_in(ServiceError("502"), done=True)) == "posted"
    assert world.posts == ["posted"]


def test_a_failure_frees_the_lease(world, run_on):
    with pytest.raises(ServiceError):
        world.once(run_on("a"), world.ending_in(ServiceError("502"), done=False))
    assert world.once(run_on("b")) == "posted"
