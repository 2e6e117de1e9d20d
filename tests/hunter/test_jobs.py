"""A hunt that fails midway and is run again loses nothing, repeats nothing and keeps its caps."""

import json
import shutil
import tempfile
from pathlib import Path

import pytest

from bot.errors import ServiceError
from bot.fixes import filing
from bot.hunter import hunt as hunt_step
from bot.hunter import hunter
from bot.hunter.sandbox import disk
from tests.support import samples
from tests.support.hunting import (
    BUGGY,
    NEW_TEST,
    NODE,
    NODE_FIX,
    commit,
    fixing,
    make_repo,
    table,
    verdict,
)
from tests.support.model import http_error, submit

ALL = ("plan", "fetch", "hunt", "land", "report")
NOTHING = submit(summary="Nothing.").using(output_tokens=7000)
FULL = Path("/dev/full")
CLEAN = ("clean", "nothing-found")


class Killed(BaseException):
    pass


def die(*args, **keywords):
    raise Killed


def steps(site, *names, flags=()):
    """The last one's result. Those before it must succeed."""
    for name in names:
        result = site("hunt", "--step", name, "--json", *flags)
        assert name == names[-1] or result.code == 0, (name, result.err)
    return result


def rows(result):
    return [(row["outcome"], row["reason"]) for row in result.json["repos"]]


def spent(site):
    return sum(roles["hunter"] for roles in site.state.index.spend.values())


def announced(site):
    return [key for key in site.state.index.announced if key.startswith("hunt ")]


@pytest.fixture
def attempt(monkeypatch):
    """Starts an attempt of a workflow run, with only the artifacts that are named."""

    def start(site, number, *artifacts):
        monkeypatch.setenv("GITHUB_RUN_ID", "7")
        monkeypatch.setenv("GITHUB_RUN_ATTEMPT", str(number))
        shutil.rmtree(site.root / ".countersign/journals", ignore_errors=True)
        for folder in site.root.glob(".countersign/night/*"):
            if folder.name not in artifacts:
                shutil.rmtree(folder)

    return start


@pytest.fixture
def several(make_site, model, tmp_path):
    """Repositories that share a day on which the hunt can reserve for `room` of them."""

    def make(count, room):
        limits = table("budget", day=room, hunt_share=1) + table("hunt", parallel=1)
        site = make_site("local", samples.WITH_MODEL + limits)
        site.repos = [make_repo(tmp_path / f"r{n}") for n in range(count)]
        site.commit({"repos.txt": "".join(f"{repo} main\n" for repo in site.repos)})
        model.always(NOTHING)
        return site

    return make


def test_an_unchanged_repository_takes_no_dollars_from_a_busy_one(several, needs_sandbox):
    site = several(2, room=1)
    assert rows(site("hunt", "--json")) == [CLEAN, ("skipped", "over-budget")]
    for night in range(2):
        site.wait(days=1)
        commit(site.repos[1], {"lib.py": f"{BUGGY}# {night}\n"})
        assert rows(site("hunt", "--json")) == [("skipped", "unchanged"), CLEAN]


def test_a_repository_whose_job_never_ends_has_had_its_turn(several):
    site = several(2, room=1)
    lost, waiting = ("failed", "no-result"), ("skipped", "over-budget")
    assert rows(steps(site, "plan", "report")) == [lost, waiting]
    site.wait(days=1)
    assert rows(steps(site, "plan", "report")) == [waiting, lost]


def test_a_killed_hunt_keeps_only_the_dollars_of_what_began(several, needs_sandbox, monkeypatch):
    site = several(2, room=2)
    with monkeypatch.context() as patched:
        patched.setattr(hunt_step, "run_builtin_agent", die)
        patched.setattr("bot.hunter.hunt.ThreadPoolExecutor.submit", lambda _, f, a: f(a))
        with pytest.raises(Killed):
            site("hunt")
    result = site("hunt", "--json")
    assert (result.code, rows(result)) == (1, [CLEAN, ("failed", "budget-held")])
    assert spent(site) == pytest.approx(1 + result.json["repos"][0]["usd"])


def test_a_plan_that_could_not_be_handed_on_gives_its_dollars_back(several, monkeypatch):
    site = several(2, room=2)
    with monkeypatch.context() as patched:
        patched.setattr(hunter, "_write", lambda *args: FULL.write_text("{}"))
        assert steps(site, "plan").code == 1
    assert (steps(site, "plan").code, spent(site), len(site.state.index.holds)) == (0, 2, 1)


def test_dollars_that_another_machine_may_be_spending_stay_charged_and_say_so(several):
    site = several(3, room=2)
    assert [steps(site, "plan").code for _ in range(2)] == [0, 1]
    result = steps(site, "report")
    assert rows(result) == [("failed", "budget-held")] * 2 + [("skipped", "over-budget")]
    assert (result.code, spent(site)) == (1, 2)


def test_the_report_gives_back_only_what_its_own_attempt_never_began(several, attempt, monkeypatch):
    site = several(1, room=2)
    for number in (1, 2):
        attempt(site, number)
        steps(site, "plan")
    attempt(site, 2)
    monkeypatch.setenv("COUNTERSIGN_HUNT_RESULT", "skipped")
    assert "no plan" in steps(site, "report").err
    assert spent(site) == 1


def test_a_hunt_job_that_failed_is_red_and_running_it_again_repairs_the_night(
    several, needs_sandbox, model
):
    site = several(1, room=1)
    model.always(http_error(429))
    assert steps(site, "plan", "fetch", "hunt").code == 1
    assert rows(steps(site, "land", "report")) == [("failed", "model-unavailable")]
    model.always(NOTHING)
    result = steps(site, *ALL[1:])
    assert (result.code, rows(result)) == (0, [CLEAN])
    assert spent(site) == pytest.approx(result.json["repos"][0]["usd"])


def test_a_failed_fetch_fails_the_step_after_it(several):
    site = several(1, room=1)
    steps(site, "plan")
    shutil.rmtree(site.repos[0])
    assert steps(site, "fetch", "hunt").code == 1
    assert rows(steps(site, "report")) == [("failed", "git-failed")]


def test_each_try_is_charged_once_and_none_passes_the_cap(several, needs_sandbox, attempt, model):
    site = several(1, room=1.1)
    attempt(site, 1)
    cost = steps(site, *ALL).json["repos"][0]["usd"]
    assert 0.05 < cost < 0.1
    attempt(site, 2, "plan")
    steps(site, *ALL[1:], "report")
    assert (spent(site), site.state.index.tallies["clean"]) == (pytest.approx(2 * cost), 1)
    attempt(site, 3, "plan")
    result = steps(site, "fetch", "hunt")
    assert (result.code, "Too little" in result.err, len(model.requests)) == (1, True, 2)


def test_a_second_try_does_not_settle_for_a_first_that_vanished(hunting, attempt, model):
    site = hunting(forge="github").site
    model.always(NOTHING)
    attempt(site, 1)
    steps(site, "plan")
    attempt(site, 2, "plan")
    cost = steps(site, *ALL[1:]).json["repos"][0]["usd"]
    assert spent(site) == pytest.approx(1 + cost)


def test_a_dry_run_does_not_keep_the_real_hunt_from_settling(several, needs_sandbox):
    site = several(1, room=2)
    steps(site, *ALL, "report", flags=["--dry-run"])
    cost = steps(site, *ALL).json["repos"][0]["usd"]
    assert (spent(site), site.state.index.holds) == (pytest.approx(2 * cost), {})


def test_landing_again_opens_the_pull_request_that_was_lost(hunting):
    hunt = hunting(fixing(), forge="github")
    steps(hunt.site, *ALL[:3])
    hunt.site.hub.fail("POST", r"/pulls$", 502)
    assert [steps(hunt.site, name).code for name in ("land", "report")] == [1, 1]
    result = steps(hunt.site, "land", "report")
    assert (result.code, rows(result), len(hunt.repo.pulls)) == (0, [("proposed", "pr-only")], 1)
    assert hunt.site.state.index.tallies["found"] == 1


def test_landing_and_reporting_again_change_nothing(hunting, monkeypatch):
    site = hunting(fixing(), "auto-merge", has_ci=False).site
    with monkeypatch.context() as patched:
        patched.setattr(filing, "publish", die)
        with pytest.raises(Killed):
            steps(site, *ALL[:4])
    for _ in range(2):
        assert rows(steps(site, "land", "report")) == [("merged", "proven")]
        assert site.state.index.tallies == {"found": 1, "fixed": 1, "merged": 1, "clean": 0}
        assert len(announced(site)) == 2  # the repository, and the summary


def test_a_second_night_in_one_folder_is_not_the_first_again(hunting):
    hunt = hunting(verdict(fixed=0))
    site, files = hunt.site, hunt.site.root / ".countersign/night"
    steps(site, *ALL)
    (old,) = files.glob("catches/*")
    yesterdays = old.read_bytes()
    site.wait(days=1)
    commit(hunt.repo, {"test_partial.py": NEW_TEST})
    steps(site, "plan")
    old.parent.mkdir()
    old.write_bytes(yesterdays)
    assert rows(steps(site, *ALL[1:])) == [("reported", "checks-failing")]


@pytest.mark.parametrize("where", ["copy", "require_room"])
def test_a_full_disk_in_the_proof_fails_the_night_and_files_nothing(hunting, monkeypatch, where):
    hunt, prove = hunting(fixing()), hunt_step.prove

    def full(*args):
        raise ServiceError("No space left on device", reason="system-error")

    def prove_on_a_full_disk(*args):
        patched.setattr(disk, where, full)
        return prove(*args)

    with monkeypatch.context() as patched:
        patched.setattr(hunt_step, "prove", prove_on_a_full_disk)
        assert (hunt.night(), hunt.result.code) == (("failed", "system-error"), 1)
    assert hunt.site.state.index.fixes == {}


def test_a_disk_with_no_room_is_noticed(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda dir: FULL.open("wb"))
    with pytest.raises(ServiceError, match="No space left"):
        disk.require_room(tmp_path)


def test_requirements_for_the_docs_do_not_hide_red_node_tests(hunting, needs_tool):
    needs_tool("node")
    red = {"partial.test.js": NODE_FIX["partial.test.js"], "requirements.txt": "mkdocs\n"}
    hunt = hunting(verdict(fixed=0), files=NODE | red, setup="")
    assert (hunt.night(), hunt.row["tests_pass"]) == (("reported", "checks-failing"), False)


def test_no_tests_are_not_passing_tests(hunting):
    hunt = hunting(verdict(fixed=0), files={"lib.py": BUGGY})
    assert (hunt.night(), hunt.row["tests_pass"]) == (("reported", "no-tests"), None)


def test_a_repositorys_failure_fails_its_own_step_and_the_report(several, needs_sandbox):
    site = several(1, room=1)
    site.commit({"repos.txt": f"{site.repos[0]} no-such-branch\n"})
    assert [site("hunt", "--step", name).code for name in ALL] == [1, 0, 0, 0, 1]


def test_a_plan_with_fields_of_another_release_is_refused_and_stays_charged(several):
    site = several(1, room=1)
    steps(site, "plan")
    plan = site.root / ".countersign/night/plan/night.json"
    fields = json.loads(plan.read_text())
    fields["assignments"][0]["holed"] = ["lib.py"]
    plan.write_text(json.dumps(fields))

    result = steps(site, "fetch")

    assert (result.code, "re-run the Plan job" in result.err, spent(site)) == (2, True, 1)
