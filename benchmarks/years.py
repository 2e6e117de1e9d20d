import json
import os
import shutil
from datetime import UTC, datetime, timedelta
from functools import partial
from unittest.mock import patch

from benchmarks.measuring import COUNTERSIGN, Row, in_turn, ratio, run, serving
from bot.store.branch import BRANCH
from tests.support import content, samples
from tests.support.github import GitHub
from tests.support.platforms import devto
from tests.support.platforms.server import Platforms
from tests.support.site import Site, git

ARTICLES = 200
DAILY_RUNS = (
    "observer-blog-1",
    "observer-blog-2",
    "publisher-blog-1",
    "gate-1",
    "gate-2",
    "hunter-1",
)


def day_of_files(day, number):
    """Distinct files of a realistic size. No command under test may need to read them."""
    filler = json.dumps({"date": str(day), "notes": ["Something that happened."] * 20})
    runs = [f"runs/{day:%Y-%m}/{day}-{name}.json" for name in DAILY_RUNS]
    others = [f"{content.DATA}/snapshot-{day}{half}.json" for half in ("", "-pm")]
    others += [f"hunts/{day}/app-{n}.json" for n in range(6)]
    others += [f"{content.DATA}/drafts/{day}-a.md", f"{content.DATA}/queue/done/{day}-a.json"] * (
        day.weekday() < 5
    )
    record = {
        "role": "gate",
        "domain": None,
        "date": str(day),
        "slot": None,
        "attempt": 1,
        "dry_run": False,
    }
    record |= {
        "started": f"{day}T07:00:00Z",
        "ended": f"{day}T07:01:00Z",
        "outcome": "done",
        "notes": [filler],
    }
    files = {path: json.dumps(record | {"id": path}) for path in runs}
    return files | {path: f"{filler[:-1]}, {json.dumps(path)}: {number}}}" for path in others}


def make_workspace(folder, settings, days, hub):
    """A commit for each month, then one scheduled run, as there would have been that morning."""
    folder.mkdir()
    site = Site(
        folder / "workspace", {"countersign.toml": settings, samples.PATH: samples.STRATEGY}, hub
    )
    today, months = datetime.now(UTC).date(), {}
    for number in range(days):
        day = today - timedelta(days - number)
        files = months.setdefault(f"{day:%Y-%m}", {})
        path = f"{content.DATA}/article-performance-{day:%Y-%m}.jsonl"
        rows = samples.lines(
            samples.row(day, str(n), 7 * number + n, number // 9) for n in range(ARTICLES)
        )
        files |= day_of_files(day, number) | {path: files.get(path, "") + rows}
    for files in months.values():
        site.put(files)
    run(*COUNTERSIGN, "-C", site.root, "gate", env={"COUNTERSIGN_CRON": "scheduled"})
    git(site.repo.path if hub else site.root, "gc", "--quiet")
    return site


def from_a_fresh_clone(site, environment, command):
    clone = site.root.with_name("clone")
    shutil.rmtree(clone, ignore_errors=True)
    origin = [site.repo.path, "--single-branch"] if site.repo else [site.root]
    git(site.root, "clone", "--quiet", *origin, clone)
    return run(*COUNTERSIGN, "-C", clone, command, env=environment)


def three_years(folder):
    with (
        serving(Platforms()) as platforms,
        GitHub(folder / "week") as young,
        GitHub(folder / "years") as old,
    ):
        for _ in range(ARTICLES):
            platforms.add("devto", views=100)
        settings = content.settings(platforms, samples.NO_MODEL, platform="devto")
        for place, hubs in (("on Actions", (young, old)), ("locally", (None, None))):
            trials = []
            for hub, days in zip(hubs, (7, 1095), strict=True):
                environment = {"DEVTO_API_KEY": devto.KEY} | (on_actions(hub) if hub else {})
                with patch.dict(os.environ, environment):
                    site = make_workspace(folder / f"{days} {place}", settings, days, hub)
                trials.append(partial(from_a_fresh_clone, site, environment))
            for command in ("status", "gate", "observe"):
                week, years = in_turn(*(partial(trial, command) for trial in trials), times=3)
                yield ratio(
                    f"`{command}` {place}, three years",
                    years.seconds,
                    week.seconds,
                    2,
                    of=" with a week",
                )
        largest = max(
            int(row.split()[3]) for row in git(site.root, "ls-tree", "-rl", BRANCH).splitlines()
        )
        yield Row(
            "… the largest file", f"{largest / 1e6:.1f} MB", "far from 100 MB", largest < 25e6
        )


def idle_gate(folder):
    with GitHub(folder / "github") as hub:
        site = Site(
            folder / "workspace",
            {"countersign.toml": samples.NO_MODEL, samples.PATH: samples.STRATEGY},
            hub,
        )
        env = on_actions(hub) | {"COUNTERSIGN_CRON": "sweep"}
        sweep = partial(run, *COUNTERSIGN, "-C", site.root, "gate", env=env)
        sweep()  # opens the dashboard, and starts the state that the pull requests imply
        for number in range(120):
            site.repo.open_pull(
                f"countersign/EVO-{number:04}", by=hub.app.login, files={"a": "b"}
            ).close()
        for _ in range(2):
            hub.requests.clear()
            sweep()
        count = len(hub.requests)
        yield Row(
            "An idle sweep, 120 closed pull requests", f"{count} API requests", "≤ 5", count <= 5
        )


def on_actions(hub):
    return hub.environment | {"GITHUB_ACTIONS": "true", "GITHUB_REPOSITORY": "owner/workspace"}
