"""Each scheduled command: what comes before it, and what must be true once it has done its work."""

import json

from bot.content import queue
from bot.fixes import record as fixes
from bot.fixes.repos import read_repos
from bot.forge.protocol import APPROVE_LABEL, REJECT_LABEL
from bot.proposals import record
from tests.support import content, hunting, samples
from tests.support.content import DATA
from tests.support.site import Result, git

REPAIRED = samples.STRATEGY.replace("basis: published", "basis: gained")


class Scenario:
    forge = "local"
    command = ()
    typing = None
    calls_a_platform = False
    writes_files = False
    is_long = False
    refuses_a_repeat = False
    """Once the work is done, the command says so and fails."""

    def __init__(self, stage):
        self.hub, self.platforms, self.model = stage.hub, stage.platforms, stage.model
        self.prepare(stage)

    def prepare(self, stage):
        raise NotImplementedError

    def check(self):
        """All of the work is there, and none of it twice."""
        raise NotImplementedError

    def run(self):
        return self.site(*self.command, typing=self.typing)

    def run_again(self):
        return self.run()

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

    def tasks(self):
        listed = self.site("todo", "list", "--all", "--json").json["tasks"]
        return [(task["layer"], task["title"]) for task in listed]

    def stored_views(self):
        state = self.site.state
        files = [path for path in state.list(DATA) if "article-performance" in path]
        rows = [json.loads(line) for path in files for line in state.read(path).splitlines()]
        return sorted(row["views"] for row in rows)


class Evolve(Scenario):
    forge, command, is_long = "github", ["evolve"], True

    def prepare(self, stage):
        self.site = stage.site(samples.NO_MODEL + self.platforms.settings)
        stage.listen_on_telegram()

    def check(self):
        (pull,) = self.site.repo.pulls
        (proposal,) = record.load_all(self.site.state)
        assert (proposal.status, proposal.pull, pull.state) == ("open", pull.number, "open")
        assert self.site.repo.read(samples.PATH, pull.head).decode() == REPAIRED
        self.check_told("New proposal EVO-0001")


class GateMerge(Scenario):
    forge, command, is_long = "github", ["gate"], True

    def prepare(self, stage):
        self.site = stage.site(samples.NO_MODEL + self.platforms.settings)
        self.first("evolve")
        (self.pull,) = self.site.repo.pulls
        self.pull.review()
        self.pull.label(APPROVE_LABEL)
        stage.listen_on_telegram()

    def check(self):
        state = self.site.state
        (proposal,) = record.load_all(state)
        assert (proposal.status, proposal.decided_by, proposal.note) == ("applied", "owner", None)
        assert proposal.merge_commit == self.pull.merge_commit == self.site.repo.tip("main")
        assert (self.site.read().decode(), state.index.open) == (REPAIRED, {})
        self.check_told("Applied EVO-0001")


class GateReject(Scenario):
    forge, command, is_long = "github", ["gate"], True

    def prepare(self, stage):
        self.site = stage.site()
        self.first("evolve")
        (self.pull,) = self.site.repo.pulls
        self.pull.label(REJECT_LABEL)

    def check(self):
        state = self.site.state
        (proposal,) = record.load_all(state)
        (question,) = self.pull.comments
        assert "What was wrong" in question.body
        assert (proposal.status, proposal.decided_by) == ("rejected", "owner")
        assert (self.pull.state, self.pull.merged) == ("closed", False)
        assert (state.index.open, [*state.index.listening]) == ({}, ["EVO-0001"])


class Hunt(Scenario):
    forge, command, is_long = "github", ["hunt"], True

    def prepare(self, stage):
        self.site = stage.site(self.settings(), {"repos.txt": "owner/app main auto-merge"})
        self.repo = self.site.hub.create_repo("owner/app", hunting.NODE)

    def settings(self):
        script = f"if grep -q floor lib.js; then\n{hunting.fixing(hunting.NODE_FIX)}else\n"
        script += f"{hunting.verdict(fixed=0)}fi\n"
        table = hunting.table("hunt", agent_command=hunting.agent(script), has_ci=False)
        return samples.NO_MODEL + table

    def check_repository(self):
        (pull,) = self.repo.pulls
        assert pull.merge_commit == self.repo.tip("main")
        assert self.repo.read("lib.js").decode() == hunting.NODE_FIX["lib.js"]

    def check(self):
        self.check_repository()
        state = self.site.state
        (fix,) = fixes.of_repo(state, *read_repos(self.site.open().binding))
        assert (fix.status, fix.gate_reason, state.index.fixes) == ("merged", "proven", {})
        assert (state.index.tallies["fixed"], state.index.tallies["merged"]) == (1, 1)
        # With no channel set up, what the owner is to be told stays in the outbox.
        news = [notice.text for notice in state.index.outbox.values()]
        assert sum(fix.url in text and "merged" in text.lower() for text in news) == 1, news


class HuntInJobs(Hunt):
    """As on Actions: later jobs follow one that failed, and a re-run starts at that one."""

    JOBS = (["plan"], ["fetch", "hunt"], ["land"], ["report"])

    def prepare(self, stage):
        super().prepare(stage)
        self.green = stage.folder / "green"  # empty files, since the disk may be full
        self.green.mkdir()

    def run(self):
        results = []
        for number, steps in enumerate(self.JOBS):
            if not (self.green / str(number)).exists():
                results += [self.site("hunt", "--step", step) for step in steps]
                if not any(result.code for result in results):
                    (self.green / str(number)).touch()
        return max(results or [Result(0, "", "")], key=lambda result: result.code)


class LocalHunt(Hunt):
    forge = "local"

    def prepare(self, stage):
        self.repo = hunting.make_repo(stage.folder / "app", hunting.NODE)
        self.site = stage.site(self.settings(), {"repos.txt": f"{self.repo} main auto-merge"})

    def check_repository(self):
        assert (self.repo / "lib.js").read_text() == hunting.NODE_FIX["lib.js"]
        assert git(self.repo, "rev-list", "--count", "--merges", "main") == "1"
        assert git(self.repo, "status", "--porcelain") == ""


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
    command, calls_a_platform, platform = ["publish"], True, "devto"

    def prepare(self, stage, **keys):
        keys |= {"platform": self.platform, "publish": "live", "topics": 1}
        self.site = stage.site(content.settings(self.platforms, **keys), content.stock(1))
        self.model.always(content.writer())
        self.first("plan")
        self.first("write")
        self.site.wait(hours=13)

    def posts(self):
        return [article["title"] for article in self.platforms.devto]

    def check(self):
        assert (self.posts(), self.waiting()) == (content.titles(1), [])


class PublishOnQiita(Publish):
    platform = "qiita"

    def posts(self):
        return [article["title"] for article in self.platforms.qiita]


class PublishByPush(Publish):
    platform = "site"

    def prepare(self, stage):
        self.articles = hunting.make_repo(stage.folder / "articles", {"README.md": "Articles"})
        git(self.articles, "switch", "-q", "--detach")
        super().prepare(stage, repository=str(self.articles))

    def posts(self):
        titles = git(self.articles, "grep", "-h", "^title:", "main").splitlines()
        return [line.removeprefix("title: ") for line in titles]


class Run(Scenario):
    """A Monday under cron: every role but the hunter has something to do."""

    command, is_long = ["run"], True

    def prepare(self, stage):
        roles = '[model]\nstrategist = "none"\nevolver = "none"\n'
        self.site = stage.site(content.settings(more=roles, topics=1), content.stock(2))
        self.model.always(content.writer())
        self.site.wait(days=2)

    def check(self):
        assert [entry.title for entry in self.waiting()] == content.titles(1)
        assert (self.site.statuses(), self.branches()) == (["open"], "countersign/EVO-0001")
        assert self.site("run", "--json").json["runs"] == []


SCENARIOS = [
    *(Evolve, GateMerge, GateReject, Hunt, HuntInJobs, LocalHunt),
    *(Observe, Plan, Write, Publish, PublishOnQiita, PublishByPush, Run),
]
