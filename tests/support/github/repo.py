"""A hosted repository: real git objects, and what GitHub keeps beside them."""

import itertools
import zlib
from collections.abc import Mapping
from pathlib import Path

from bot.git import Author, Git
from tests.support.github.ci import CheckRun, Status, WorkflowRun
from tests.support.github.threads import Issue, Pull
from tests.support.github.wire import Refusal

Files = Mapping[str, str | bytes | None]
"""Path to content; None deletes."""

_BASE_ROLES = {"maintain": "write", "triage": "read"}


class Repo:
    def __init__(self, name: str, path: Path, files: Files | None, private: bool) -> None:
        self.name = name
        self.id = zlib.crc32(f"repo {name} {path.name}".encode())
        """Stays the same through a rename or a transfer."""
        self.path = path
        self.private = private
        self.archived = False
        self.has_issues = True
        self.default_branch = "main"
        self.installed = True
        """Whether the App is installed here."""
        self.collaborators = {"owner": "admin"}
        self.merge_methods = {"merge", "squash", "rebase"}
        self.protected: set[str] = set()
        self.rules: dict[str, list[dict]] | None = {}
        """Each branch's active rules. None stands for a plan without rulesets."""
        self.labels: set[str] = set()
        self.secrets: dict[str, str] = {}
        """Actions secrets, decrypted."""
        self.variables: dict[str, str] = {}
        self.pulls: list[Pull] = []
        self.issues: list[Issue] = []
        self.workflow_runs: list[WorkflowRun] = []
        self.check_runs: list[CheckRun] = []
        self.statuses: list[Status] = []
        self._numbers = itertools.count(1)
        self._merged_trees: dict[tuple[str, str], str | None] = {}

        path.mkdir(parents=True)
        self.git = Git(path)
        self.git.run("init", "--bare", "--template=", f"--initial-branch={self.default_branch}")
        if files is not None:
            self.commit(self.default_branch, files)

    @property
    def owner(self) -> str:
        return self.name.split("/")[0]

    def permission(self, login: str) -> str:
        role = self.collaborators.get(login, "none" if self.private else "read")
        return _BASE_ROLES.get(role, role)

    def git_as(self, login: str) -> Git:
        author = _author(login)
        identity = {}
        for role in ("AUTHOR", "COMMITTER"):
            identity |= {f"GIT_{role}_NAME": author.name, f"GIT_{role}_EMAIL": author.email}
        return Git(self.path, environment=identity)

    def tip(self, branch: str) -> str | None:
        return self.git.resolve(f"refs/heads/{branch}")

    def read(self, path: str, ref: str = "main") -> bytes:
        return self.git.read_blob(f"{ref}:{path}")

    def merged_tree(self, base: str, head: str) -> str | None:
        """The tree that merging these two commits gives; None on a conflict."""
        if (base, head) not in self._merged_trees:
            done = self.git.attempt("merge-tree", "--write-tree", base, head)
            tree = done.stdout.decode().strip()
            self._merged_trees[base, head] = None if done.returncode else tree
        return self._merged_trees[base, head]

    def commit(self, branch: str, files: Files, by: str = "owner") -> str:
        """A human's push, which no protection stops. A new branch starts from the default one."""
        tip = self.tip(branch)
        commit = self._commit_on(tip or self.tip(self.default_branch), files, by)
        self.git.run("update-ref", f"refs/heads/{branch}", commit, tip or "")
        self.follow_branches()
        return commit

    def delete_branch(self, branch: str, by: str = "owner") -> None:
        for pull in self._open_pulls_from(branch):
            pull.close(by)
        self.git.run("update-ref", "-d", f"refs/heads/{branch}")

    def rename_branch(self, old: str, new: str) -> None:
        """Retargets open pull requests into the branch, and closes those that come from it."""
        self.git.run("update-ref", f"refs/heads/{new}", self.tip(old), "")
        for pull in self.pulls:
            if pull.state == "open" and pull.base == old:
                pull.base = new
        if old in self.protected:
            self.protected ^= {old, new}
        if old == self.default_branch:
            self.default_branch = new
            self.git.run("symbolic-ref", "HEAD", f"refs/heads/{new}")
        self.delete_branch(old)

    def follow_branches(self) -> None:
        for pull in self.pulls:
            pull.follow_branch()

    def protect(self, branch: str) -> None:
        """Requires a review, which also blocks the App's direct pushes."""
        self.protected.add(branch)

    def add_rule(self, branch: str, kind: str, **parameters: object) -> None:
        """Adds a ruleset's rule, in the words of GitHub's API."""
        rule = {"type": kind, **({"parameters": parameters} if parameters else {})}
        self.rules.setdefault(branch, []).append(rule)

    def rule(self, branch: str, kind: str) -> dict | None:
        """The parameters of a branch's rule of this kind, if it has one."""
        found = (rule for rule in (self.rules or {}).get(branch, ()) if rule["type"] == kind)
        return next((rule.get("parameters", {}) for rule in found), None)

    def has_passed(self, sha: str, name: str) -> bool:
        results = [c.conclusion for c in self.check_runs if (c.sha, c.name) == (sha, name)]
        results += [s.state for s in self.statuses if (s.sha, s.context) == (sha, name)]
        return bool(results) and results[-1] in ("success", "neutral", "skipped")

    def force_push(self, branch: str, commit: str) -> None:
        self.git.run("update-ref", f"refs/heads/{branch}", commit)
        self.follow_branches()

    def add_check(
        self, sha: str, name: str, conclusion: str | None, workflow_path: str | None = None
    ) -> CheckRun:
        """Joins that workflow's newest run on the commit, so a repeated name is a re-run."""
        run = None
        if workflow_path:
            runs = [r for r in self.workflow_runs if (r.sha, r.path) == (sha, workflow_path)]
            run = runs[-1] if runs else self.add_workflow_run(sha, workflow_path)
        self.check_runs.append(check := CheckRun(sha, name, conclusion, run))
        if run:
            run.jobs.append(check)
        return check

    def add_workflow_run(
        self, sha: str, path: str, event: str = "pull_request", held_at: str | None = None
    ) -> WorkflowRun:
        self.workflow_runs.append(run := WorkflowRun(sha, path, event, held_at=held_at))
        return run

    def add_status(self, sha: str, context: str, state: str) -> None:
        self.statuses.append(Status(sha, context, state))

    def open_issue(self, title: str, body: str = "", by: str = "owner") -> Issue:
        self.issues.append(issue := Issue(self, next(self._numbers), by, title, body))
        return issue

    def open_pull(
        self,
        branch: str,
        by: str = "owner",
        fork: bool = False,
        *,
        files: Files | None = None,
        base: str | None = None,
        title: str = "A change",
        body: str = "",
        draft: bool = False,
    ) -> Pull:
        """`files` are committed first; for a fork, without touching our branch of that name."""
        base = base or self.default_branch
        head = self.tip(branch)
        if files and fork:
            head = self._commit_on(head or self.tip(base), files, by)
        elif files:
            head = self.commit(branch, files, by)

        if not head or not self.tip(base):
            raise Refusal(422, "Validation Failed", f"No branch {base if head else branch}")
        if not fork and any(pull.base == base for pull in self._open_pulls_from(branch)):
            already = f"A pull request already exists for {self.owner}:{branch}."
            raise Refusal(422, "Validation Failed", already)
        if self.git.is_ancestor(head, base):
            raise Refusal(422, "Validation Failed", f"No commits between {base} and {branch}")

        refs = {"branch": branch, "base": base, "last_head": head}
        pull = Pull(self, next(self._numbers), by, title, body, draft=draft, fork=fork, **refs)
        self.pulls.append(pull)
        return pull

    def _open_pulls_from(self, branch: str) -> list[Pull]:
        return [p for p in self.pulls if p.branch == branch and p.state == "open" and not p.fork]

    def _commit_on(self, parent: str | None, files: Files, by: str) -> str:
        changes = {path: c.encode() if isinstance(c, str) else c for path, c in files.items()}
        return self.git.commit(parent, changes, f"Update {', '.join(files)}", _author(by))


def _author(login: str) -> Author:
    return Author(login, f"{login}@users.noreply.github.com")
