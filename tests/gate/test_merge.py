"""Whatever people do meanwhile, nothing lands but the judged patch."""

import ast
import random

import pytest

from bot.forge.protocol import APPROVE_LABEL, REJECT_LABEL
from tests.gate.steps import countersign, file_fix, reason, remarks
from tests.proposals.drafts import REPAIR, edited, propose
from tests.support.hunting import GOOD_FIX, PYTHON
from tests.support.samples import PATH
from tests.support.site import PROJECT, git

CI = ".github/workflows/ci.yml"
BRANCH = "countersign/EVO-0001"
RECORD = "domains/blog/data/evolution/EVO-0001"


def test_only_the_merge_procedure_calls_a_forges_merge():
    callers = {
        path.relative_to(PROJECT).as_posix()
        for path in PROJECT.glob("bot/**/*.py")
        if ".merge(" in (text := path.read_text())
        for node in ast.walk(ast.parse(text))
        if isinstance(node, ast.Attribute) and node.attr == "merge"
        if "forge" in ast.unparse(node.value).lower()
    }
    assert callers == {"bot/gate/merge.py"}


def test_commits_that_net_out_do_not_come_back_through_a_merge_commit(site):
    clean = site.repo.tip("main")
    site.repo.merge_methods = {"merge"}
    site.repo.commit("main", {"customers.csv": "ana"})
    site.repo.commit("main", {"customers.csv": None})
    countersign(propose(site))
    site.repo.force_push("main", clean)
    assert (reason(site), site.repo.tip("main")) == ("base-rewritten", clean)


def test_a_proposal_on_a_removed_commit_is_never_pushed(make_site, monkeypatch):
    site = make_site()
    site.commit({"customers.csv": "ana"})
    with monkeypatch.context() as patched:
        patched.setattr("bot.proposals.filing.publish", lambda workspace, proposal: proposal)
        propose(site)
    git(site.root, "reset", "-q", "--hard", "HEAD^")
    assert (reason(site), git(site.root, "branch", "--list", BRANCH)) == ("base-rewritten", "")


def test_a_reject_label_counts_in_any_letter_case(site, pull):
    countersign(pull)
    pull.label("Evolve-Reject")
    assert reason(site) == "reject-label"


def test_the_method_that_a_ruleset_allows_is_used_and_a_rule_that_blocks_is_named(site, pull):
    countersign(pull)
    site.repo.add_rule("main", "pull_request", allowed_merge_methods=["rebase"])
    site.repo.add_rule("main", "required_signatures")
    assert reason(site) == "branch-rule"
    assert "signed commits" in remarks(pull)[0]
    site.repo.rules["main"].pop()
    assert reason(site) == "approved"


def test_skip_ci_in_a_title_does_not_reach_the_default_branch(site):
    countersign(propose(site, title="Repair [skip ci], fixes #1"))
    assert reason(site) == "approved"
    message = site.repo.git.run("log", "-1", "--format=%B", "main")
    assert ("[skip ci]" in message, "#1" in message) == (False, False)


def test_a_proposal_that_was_closed_by_mistake_and_reopened_goes_through_the_gate(site, pull):
    pull.close()
    assert reason(site) == "closed"
    pull.reopen()
    countersign(pull)
    assert (reason(site), site.statuses()) == ("approved", ["applied"])


@pytest.mark.parametrize("how", ["--no-ff", "--squash"])
def test_a_merge_by_hand_is_applied_though_its_branch_is_deleted(make_site, how):
    site = make_site()
    propose(site)
    git(site.root, "merge", "-q", how, "--no-commit", BRANCH)
    git(site.root, "commit", "-qm", "Take it")
    git(site.root, "branch", "-D", BRANCH)
    assert (site.gate()[1]["EVO-0001"][0], site.statuses()) == ("applied", ["applied"])


def test_an_old_pull_request_with_the_same_id_is_not_taken_for_the_new_one(site):
    old = site.repo.open_pull(BRANCH, by=site.hub.app.login, files={"notes.md": "old"})
    old.merge()
    site.repo.delete_branch(BRANCH)
    assert propose(site) is not old
    assert reason(site) == "unreviewed"


def test_a_missing_patch_fails_its_proposal_alone(site, pull):
    countersign(propose(site, ("Avoid questions.", "Ask.")))
    site.open().store.transact("Lose it", lambda state: state.delete(f"{RECORD}.patch"))
    assert site.gate()[1] == {
        "EVO-0001": ("failed", "bad-input"),
        "EVO-0002": ("merged", "approved"),
    }


class Story:
    """One pull request, the things that people do around it, and what they have allowed so far."""

    def __init__(self, site, kind, dice):
        self.site, self.dice, self.is_fix = site, dice, kind == "fix"
        self.repo = site.hub.create_repo("owner/app", PYTHON) if self.is_fix else site.repo
        self.repo.merge_methods = {dice.choice(["squash", "merge", "rebase"])}
        self.clean = self.repo.commit("main", {CI: "on: pull_request\n"})
        self.private = self.repo.commit("main", {"customers.csv": "ana"})
        if dice.random() < 0.5:
            self.repo.commit("main", {"customers.csv": None})
        self.pull = file_fix(site, self.repo) if self.is_fix else propose(site)
        self.patch = GOOD_FIX if self.is_fix else {PATH: edited(REPAIR).decode()}
        self.is_green = self.is_rewritten = False
        self.pull.review()
        self.pull.label(self.spelled(APPROVE_LABEL))
        self.repo.add_status(self.pull.head, "Vercel", "success")

    def spelled(self, label):
        return self.dice.choice([str.upper, str.title])(label)

    def rewrite(self):
        self.repo.force_push(self.repo.default_branch, self.clean)
        self.is_rewritten = True

    def move(self):
        self.repo.commit(self.repo.default_branch, {"notes.md": str(self.dice.random())})

    def rename(self):
        self.pull.reopen()  # GitHub retargets only an open one, and can't reopen any other
        self.repo.rename_branch("main", "trunk")
        if self.is_fix:
            self.site.commit({"repos.txt": "owner/app trunk auto-merge\n"})

    def reject(self):
        self.pull.label(self.spelled(REJECT_LABEL))

    def close(self):
        self.pull.close(by=self.dice.choice(["owner", "stale[bot]"]))

    def relent(self):
        self.pull.unlabel(REJECT_LABEL)
        self.pull.reopen()

    def ci(self):
        self.repo.add_check(self.pull.head, "test", "success", CI)
        self.is_green = True

    def gate(self):
        branch, git = self.repo.default_branch, self.repo.git
        before = self.repo.tip(branch)
        is_rejected = REJECT_LABEL in map(str.lower, self.pull.labels) or self.pull.state != "open"
        self.site.gate()
        assert self.pull.merged == (self.is_green and not is_rejected and not self.is_rewritten)
        changed = git.run("diff", "--name-only", before, branch).split()
        landed = {path: self.repo.read(path, branch).decode() for path in changed}
        assert landed == (self.patch if self.pull.merged else {})
        added = set(git.run("rev-list", branch, f"^{before}").split())
        assert added <= {self.pull.head, self.pull.merge_commit}


@pytest.mark.parametrize("seed", [0, 1, 2])
@pytest.mark.parametrize("kind", ["proposal", "fix"])
def test_no_order_of_events_lands_anything_but_the_judged_patch(site, kind, seed):
    dice = random.Random(f"{kind} {seed}")
    story = Story(site, kind, dice)
    acts = ["move", "rename", "reject", "close", "ci", "gate", "gate", *["rewrite"] * (seed % 2)]
    dice.shuffle(acts)
    for act in [*acts, "relent", "ci", "gate"]:
        getattr(story, act)()
        if story.pull.merged:
            break
    assert story.pull.merged != story.is_rewritten
