"""Injects a fault into each writing command, runs it again, and looks at what is there.

With ALL_FAULTS set, every fault strikes every step that it can. Otherwise a seeded sample runs.
"""

import os
import random
import shutil
import tempfile
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.faults import by_hand, scenarios
from tests.faults.harness import Fault, run_with_fault
from tests.faults.scenarios import Hunt
from tests.support import samples
from tests.support.github.hub import GitHub
from tests.support.model import Model
from tests.support.platforms.server import Platforms
from tests.support.site import Site

SCENARIOS = [*scenarios.SCENARIOS, *by_hand.SCENARIOS]
EVERYTHING = bool(os.environ.get("ALL_FAULTS"))
FEWEST_STEPS_IF_LONG = 8  # counting them takes a whole run, which the sample can't afford
_steps_by_scenario = {}


def faults_for(scenario):
    if scenario.forge == "github":
        return [*Fault]
    if scenario.calls_a_platform:
        return [fault for fault in Fault if fault is not Fault.EXPIRED_TOKEN]
    return [Fault.KILL, Fault.KILL_INSIDE_GIT, Fault.FULL_DISK]


def sample():
    """One fault for each scenario. Those that can take the rarest kinds are given them."""
    chosen = {}
    for scenario in SCENARIOS:
        rarest_first = sorted(faults_for(scenario), key=[fault for _, fault in MATRIX].count)
        chosen[scenario] = min(rarest_first, key=[*chosen.values()].count)
    return [*chosen.items()]


MATRIX = [(scenario, fault) for scenario in SCENARIOS for fault in faults_for(scenario)]


@dataclass
class Stage:
    """What one case is set on. No case sees anything that an earlier one did."""

    folder: Path
    patch: pytest.MonkeyPatch
    hub: GitHub | None
    platforms: Platforms
    model: Model

    def site(self, settings=samples.NO_MODEL, files=(), state=None):
        binding = {"countersign.toml": settings, samples.PATH: samples.STRATEGY, **dict(files)}
        site = Site(self.folder / "workspace", binding, self.hub)
        self.patch.setattr("bot.workspace.workspace.utc_now", lambda: site.now)
        self.platforms.now = lambda: site.now
        metrics = {"domains/blog/data/article-performance.jsonl": samples.starving()}
        site.put(metrics if state is None else state)
        return site

    def listen_on_telegram(self):
        self.set_variables(self.platforms.telegram_environment)

    def set_variables(self, variables):
        for name, value in variables.items():
            self.patch.setenv(name, value)


@pytest.fixture
def staged(tmp_path, platforms, model, no_pauses, starts_processes):
    @contextmanager
    def stage_for(scenario):
        folder = Path(tempfile.mkdtemp(dir=tmp_path))
        for memory in (platforms.devto, platforms.qiita, platforms.titles_used, platforms.messages):
            memory.clear()
        with ExitStack() as stack:
            patch = stack.enter_context(pytest.MonkeyPatch.context())
            stage = Stage(folder, patch, None, platforms, model)
            if scenario.forge == "github":
                stage.hub = stack.enter_context(GitHub(folder / "github"))
                stage.set_variables(
                    stage.hub.environment | {"GITHUB_REPOSITORY": "owner/workspace"}
                )
            yield scenario(stage)
        shutil.rmtree(folder, ignore_errors=True)  # a failed case keeps its files

    return stage_for


def steps_of(scenario, staged):
    """Learnt from a run without a fault."""
    if scenario not in _steps_by_scenario:
        with staged(scenario) as scene:
            run = run_with_fault(scene)
            assert run.result.code == 0, run.result.err
            scene.check()
        _steps_by_scenario[scenario] = run.steps
    return _steps_by_scenario[scenario]


def targets(scenario, fault, staged):
    dice = random.Random(scenario.__name__)
    if scenario.is_long and fault is not Fault.KILL_INSIDE_GIT and not EVERYTHING:
        return [dice.randrange(FEWEST_STEPS_IF_LONG)]
    possible = range(sum(map(fault.can_strike, steps_of(scenario, staged))))
    return possible if EVERYTHING else [dice.choice(possible)]


@pytest.mark.parametrize(("scenario", "fault"), MATRIX if EVERYTHING else sample())
def test_a_rerun_leaves_the_work_done_once(scenario, fault, staged, subtests, request):
    if issubclass(scenario, Hunt):
        request.getfixturevalue("needs_sandbox")
        request.getfixturevalue("needs_tool")("node")
    for at in targets(scenario, fault, staged):
        with subtests.test(step=at), staged(scenario) as scene:
            faulted = run_with_fault(scene, fault, at).result
            if faulted and faulted.code == 0:
                scene.check()
            elif faulted:
                assert faulted.err.strip(), "it failed without a word"
            again = scene.run_again()
            assert again.code == 0 or scenario.refuses_a_repeat, again.err
            scene.check()
            if scene.hub:
                assert len(scene.site.repo.issues) <= 1, "there is a second dashboard"


def test_the_sample_has_every_fault():
    assert {fault for _, fault in sample()} == set(Fault)
