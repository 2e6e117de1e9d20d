"""Each writing command: what comes before it, and what must be true once it has done its work."""

import json

from bot.content import queue
from bot.fixes import record as fixes
from bot.fixes.repos import read_list
from bot.forge.protocol import APPROVE_LABEL, REJECT_LABEL
from bot.proposals import registry
from tests.support import content, hunting, samples
from tests.support.content import DATA
from tests.support.site import git, write_files

REPAIRED = samples.STRATEGY.replace("basis: published", "basis: gained")


class Scenario:
    forge = "local"
    command = ()
    typing = None
    calls_a_platform = False
    refuses_a_repeat = False
    """Once the work is done, the command says so and exits 1."""

    def __init__(self, stage):
        self.platforms, self.model = stage.platforms, stage.model
        self.prepare(stage)

    def prepare(self, stage):
        raise NotImplementedError

    def check(self):
        """All of the work is there, and none of it twice."""
        raise NotImplementedError

    def run(self):
        return self.site(*self.command, typing=self.typing)

    def first(self, *command, typing=None):
        result = self.site(*command, typing=typing)
        assert result.code == 0, result.err

    def told(self, opening):
        return sum(message["text"].startswith(opening) for message in self.platforms.messages)

    def check_told(self, opening):
        """Telegram can't be asked what it has delivered, so one repeat is allowed."""
        assert self.told(opening) in (1, 2)

    def branches(self):
        return git(self.site.root, "branch", "--list", "--format=%(refname:short)", "countersign/*")

    def merges(self):
        return int(git(self.site.root, "rev-list", "--count", "--merges", "main"))

    def waiting(self):
        return queue.waiting(self.site.state, self.site.open().domain("blog"))

    def stored_views(self):
        state = self.site.state
        files = [path for path in state.list(DATA) if "article-performance" in path]
        rows = [json.loads(line) for path in files for line in state.read(path).splitlines()]
        return sorted(row["views"] for row in rows)


class Evolve(Scenario):
    forge, command = "github", ["evolve"]

    def prepare(self, stage):
        self.site = stage.site(samples.NO_MODEL + self.platforms.settings)
        stage.listen_on_telegram()

    def check(self):
        (pull,) = self.site.repo.pulls
        (proposal,) = registry.everything(self.site.state)
        assert (proposal.status, proposal.pull, pull.state) == ("open", pull.number, "open")
        assert self.site.repo.read(samples.PATH, pull.head).decode() == REPAIRED
        self.check_told("New proposal EVO-0001")


class GateMerge(Scenario):
    forge, command = "github", ["gate"]

    def prepare(self, stage):
        self.site = stage.site(samples.NO_MODEL + self.platforms.settings)
        self.first("evolve")
        (self.pull,) = self.site.repo.pulls
        self.pull.review()
        self.pull.label(APPROVE_LABEL)
        stage.listen_on_telegram()

    def check(self):
        state = self.site.state
        (proposal,) = registry.everything(state)
        assert (proposal.status, proposal.decided_by, proposal.note) == ("applied", "owner", None)
        assert proposal.merge_commit == self.pull.merge_commit == self.site.repo.tip("main")
        assert (self.site.read().decode(), state.index.open) == (REPAIRED, {})
        self.check_told("Applied EVO-0001")


class GateReject(Scenario):
    forge, command = "github", ["gate"]

    def prepare(self, stage):
        self.site = stage.site()
        self.first("evolve")
        (self.pull,) = self.site.repo.pulls
        self.pull.label(REJECT_LABEL)

    def check(self):
        state = self.site.state
        (proposal,) = registry.everything(state)
        (question,) = self.pull.comments
        assert "What was wrong" in question.body
        assert (proposal.status, proposal.decided_by) == ("rejected", "owner")
        assert (self.pull.state, self.pull.merged) == ("closed", False)
        assert (state.index.open, [*state.index.listening]) == ({}, ["EVO-0001"])


class Hunt(Scenario):
    forge, command = "github", ["hunt"]

    def prepare(self, stage):
        script = f"if grep -q floor lib.js; then\n{hunting.fixing(hunting.NODE_FIX)}else\n"
        script += f"{hunting.verdict(fixed=0)}fi\n"
        table = hunting.table("hunt", agent_command=hunting.agent(script), has_ci=False)
        self.site = stage.site(samples.NO_MODEL + table, {"repos.txt": "owner/app main auto-merge"})
        self.repo = self.site.hub.create_repo("owner/app", hunting.NODE)

    def check(self):
        state = self.site.state
        (pull,) = self.repo.pulls
        (fix,) = fixes.of_repo(state, *read_list(self.site.root))
        assert (fix.status, fix.gate_reason, state.index.fixes) == ("merged", "proven", {})
        assert pull.merge_commit == self.repo.tip("main")
        assert self.repo.read("lib.js").decode() == hunting.NODE_FIX["lib.js"]
        assert (state.index.tallies["fixed"], state.index.tallies["merged"]) == (1, 1)
        # With no channel set up, what the owner is to be told stays in the outbox.
        news = [notice.text for notice in state.index.outbox.values()]
        assert sum(fix.url in text and "merged" in text.lower() for text in news) == 1, news


class Observe(Scenario):
    command = ["observe"]

    def prepare(self, stage):
        self.site = stage.site(content.settings(self.platforms, platform="devto"), state={})
        for views in (10, 20):
            self.platforms.add("devto", views=views)

    def check(self):
        assert self.stored_views() == [10, 20]
        snapshot = self.site.state.read(f"{DATA}/snapshot-{samples.SATURDAY}.json")
        assert json.loads(snapshot)["total_views"] == 30


class Import(Scenario):
    def prepare(self, stage):
        self.site = stage.site(state={})
        diff = "@@ -9,9 +9,9 @@\n-Keep titles short.\n+Keep titles long.\n"
        old = {
            "data/article-performance.jsonl": samples.starving(weeks=3),
            "data/evolution/EVO-0001.md": f"Status: rejected\n\n## Diff\n\n```diff\n{diff}```\n",
        }
        write_files(stage.folder / "old", old)
        self.command = ["import", stage.folder / "old", "--domain", "blog"]

    def check(self):
        assert (self.stored_views(), self.site.statuses()) == ([100, 200, 300], ["rejected"])


class Plan(Scenario):
    command = ["plan"]

    def prepare(self, stage):
        self.site = stage.site(content.settings(topics=2), content.stock(4))

    def check(self):
        (path,) = (path for path in self.site.state.list(DATA) if "/strategist-" in path)
        log = self.site.state.read(path).decode()
        assert [title in log for title in content.titles(4)] == [True, True, False, False]


class Write(Scenario):
    command = ["write"]

    def prepare(self, stage):
        self.site = stage.site(content.settings(platform="devto", topics=2), content.stock(4))
        self.first("plan")
        self.model.always(content.writer())

    def check(self):
        entries, state = self.waiting(), self.site.state
        assert [entry.title for entry in entries] == content.titles(2)
        assert len({entry.slot for entry in entries}) == len(state.list(f"{DATA}/drafts")) == 2
        assert state.read(f"{DATA}/marketer-{samples.SATURDAY}.md").count(b"\n## ") == 2


class Publish(Scenario):
    command, calls_a_platform = ["publish"], True

    def prepare(self, stage):
        settings = content.settings(self.platforms, platform="devto", publish="live", topics=1)
        self.site = stage.site(settings, content.stock(1))
        self.model.always(content.writer())
        self.first("plan")
        self.first("write")
        self.site.wait(hours=13)

    def check(self):
        assert [article["title"] for article in self.platforms.devto] == content.titles(1)
        assert self.waiting() == []


class Approve(Scenario):
    command, typing, refuses_a_repeat = ["proposals", "approve", "1"], "y\n", True

    def prepare(self, stage):
        self.site = stage.site()
        self.first("evolve")

    def check(self):
        proposal = self.site.proposal()
        assert (proposal.status, proposal.note) == ("applied", None)
        assert proposal.decided_by
        assert proposal.merge_commit == git(self.site.root, "rev-parse", "main")
        assert (self.site.read().decode(), self.merges(), self.branches()) == (REPAIRED, 1, "")
        assert git(self.site.root, "status", "--porcelain") == ""


class Revert(Scenario):
    command, refuses_a_repeat = ["proposals", "revert", "1"], True

    def prepare(self, stage):
        self.site = stage.site()
        self.first("evolve")
        self.first("proposals", "approve", "1", typing="y\n")

    def check(self):
        assert self.site.statuses() == ["applied", "open"]
        assert self.branches() == "countersign/EVO-0002"
        assert "opened EVO-0002" in self.site.state.index.outbox


class Lock(Scenario):
    command, typing, refuses_a_repeat = ["todo", "lock", "1"], "y\n", True

    def prepare(self, stage):
        self.site = stage.site()
        self.first("todo", "add", "First")

    def check(self):
        state = self.site.state
        assert b"First" in self.site.read("todo/locked/T-0001.md")
        assert not state.list("todo/active")
        assert (state.index.locking, state.index.open, state.index.numbers["TASK"]) == ({}, {}, 1)
        assert (self.merges(), self.branches()) == (1, "")


SCENARIOS = [
    *(Evolve, GateMerge, GateReject, Hunt),
    *(Observe, Import, Plan, Write, Publish, Approve, Revert, Lock),
]
