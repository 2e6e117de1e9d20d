import pytest

from bot.store.branch import BRANCH
from tests.support import content, samples
from tests.support.content import stock
from tests.support.model import submit
from tests.support.site import git, write_files

METRICS = "domains/blog/data/article-performance.jsonl"


def test_no_dry_run_commits_what_waits_in_the_checkout_and_none_loses_it(make_site, model):
    site = make_site(settings=content.settings(topics=1), files=stock())
    site("plan")
    before = git(site.root, "rev-parse", BRANCH)
    edits = {"stray.txt": "Mine.", METRICS: samples.starving(weeks=21)}
    write_files(site.root / ".countersign/state", edits)
    write_files(site.root, {"export.jsonl": samples.starving(weeks=22)})
    model.script(submit(summary="All is well.", proposals=[]))

    for command in ("evolve", "write", "plan", "observe", "publish", "gate", "hunt"):
        assert site(command, "--dry-run").code == 0, command
    assert site("import", site.root / "export.jsonl", "--domain", "blog", "--dry-run").code == 0
    site("doctor")

    changed = git(site.root, "diff", "--name-only", before, BRANCH).split()
    assert changed == ["index.json", "runs/2026-06/2026-06-27-evolver-blog-1.json"]
    assert site.state.read_all(edits) == {path: text.encode() for path, text in edits.items()}


def test_the_store_refuses_any_other_write_in_a_dry_run(site):
    store = site.open().store
    with store.dry_run(), pytest.raises(RuntimeError, match="may not change numbers"):
        store.transact("Take", lambda state: state.index.take_id("EVO"))


@pytest.mark.parametrize(
    "command", ["plan", "write", "evolve", "run", "observe", "publish", "gate"]
)
def test_the_help_says_which_dry_runs_call_a_model(site, command):
    said = " ".join(site(command, "--help").out.split())
    assert ("model is still called" in said) == (command in ("plan", "evolve", "run"))
