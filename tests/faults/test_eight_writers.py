"""Eight processes, each with a clone of its own, write to one state branch at the same moment."""

from collections import Counter
from contextlib import closing, suppress

from bot.fixes import filing as fix_filing
from bot.fixes import record as fixes
from bot.fixes.proof_result import Proof
from bot.fixes.repos import read_repos
from bot.git import BOT
from bot.proposals import filing, record
from bot.proposals.admission import WEEKLY_QUOTA
from bot.proposals.patch import read_base
from bot.store import ledger
from bot.workspace.workspace import Workspace
from tests.faults.harness import FORK
from tests.proposals.drafts import draft
from tests.support import samples
from tests.support.hunting import table
from tests.support.site import git

WRITERS = range(8)
# One each: proposals that are at all alike would share a theme, and only one would be filed.
SENTENCES = [line for line in samples.STRATEGY.splitlines() if line.endswith(".")]
IDEAS = "Diagrams Interviews Podcasts Checklists Glossaries Quizzes Screenshots Footnotes".split()
CAPS = table("hunt", max_open=2, max_open_total=3) + table("budget", day=5)


def propose(workspace, writer):
    base = read_base(workspace.forge, samples.PATH)
    theme = f"theme-{writer}"
    edit = (SENTENCES[writer], IDEAS[writer])
    fields = {"base_commit": base.commit, "base_blob": base.blob, "theme": theme, "themes": [theme]}
    filing.file(workspace, draft(edit, title=f"Writer {writer}", **fields), workspace.today())


def fix(workspace, writer):
    path = f"lib{writer}.py"
    patch = f"diff --git a/{path} b/{path}\n--- a/{path}\n+++ b/{path}\n@@ -1 +1 @@\n-bad\n+good\n"
    found = fixes.Fix(
        repo=read_repos(workspace.binding)[writer % 2],
        title=f"Writer {writer}",
        bug="It is wrong.",
        remedy="Put it right.",
        recommendation="needs-review",
        proof=Proof(proven=True, reason="proven", explanation=""),
        risks=[],
        base="c" * 40,
        author=BOT,
        opened=workspace.now(),
        patch=patch.encode(),
    )
    fix_filing.file(workspace, found)


def reserve(workspace, writer):
    def take(state):
        ledger.reserve(state.index, workspace.settings.budget, "marketer", workspace.today(), 1)
        state.write(f"granted/{writer}", "$1")

    with suppress(ledger.OverBudget):
        workspace.store.transact("Reserve a dollar", take)


def write(clone, writer, together):
    with closing(Workspace.open(clone)) as workspace:
        together.wait(timeout=120)
        for work in (propose, fix, reserve):
            work(workspace, writer)


def test_every_record_survives_and_no_cap_is_passed(make_site, tmp_path):
    site = make_site("github", samples.NO_MODEL + CAPS, {"repos.txt": "owner/a\nowner/b\n"})
    together = FORK.Barrier(len(WRITERS))
    processes = []
    for writer in WRITERS:
        git(tmp_path, "clone", "-q", site.repo.path, clone := tmp_path / f"clone{writer}")
        processes.append(FORK.Process(target=write, args=[clone, writer, together]))
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0] * len(WRITERS)

    state = site.state
    proposals, filed = record.load_all(state), fixes.undecided(state)
    for prefix, records in (("EVO", proposals), ("FIX", filed)):
        assert sorted(each.title for each in records) == [f"Writer {n}" for n in WRITERS]
        assert sorted(each.id for each in records) == [f"{prefix}-{n + 1:04}" for n in WRITERS]
    assert site.statuses().count("open") == len(site.repo.pulls) == WEEKLY_QUOTA
    open_by_repo = Counter(each.repo.name for each in filed if each.status == "open")
    assert sorted(open_by_repo.values()) == [1, 2]
    assert ledger.spent(state.index, samples.SATURDAY, samples.SATURDAY) == 5
    assert len(state.list("granted")) == 5
