"""The Actions environment that keeps a workspace's secrets from all but its default branch."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from bot.forge.github.owner import Account
from bot.forge.github.retries import RequestFailed

ENVIRONMENT = "countersign"
MOVE_THE_KEY = (
    "Generate a new private key in the App's settings, run `countersign init --github` with "
    "COUNTERSIGN_APP_ID and COUNTERSIGN_APP_KEY set, and delete the old key there."
)
_NOT_ON_THIS_PLAN = (403, 404, 422)


@dataclass(frozen=True)
class Environment:
    """The environment of one repository, as its owner sees it."""

    account: Account
    repository: str

    def is_available(self) -> bool:
        """Whether environments work here. The Free plan ignores those of a private repository."""
        found = self.account.repository(self.repository)
        if not found or (found["private"] and self.account.plan(found["owner"]) == "free"):
            return False
        return self._find(f"/repos/{self.repository}/environments") is not None

    def branches(self) -> list[str] | None:
        """The patterns of the branches that may use the environment. None if any branch may."""
        rules = self._rules()
        return None if rules is None else sorted(map(_pattern, rules))

    def limit_to(self, branch: str) -> bool:
        """Creates the environment for `branch` alone. False if GitHub refuses that here."""
        doing = f"limit the environment {ENVIRONMENT} to {branch}"
        if not self.is_available():
            return False
        if (rules := self._rules()) is None:
            policy = {"protected_branches": False, "custom_branch_policies": True}
            try:
                self.account.send(doing, "PUT", self._path, {"deployment_branch_policy": policy})
            except RequestFailed as failure:
                if failure.status in _NOT_ON_THIS_PLAN:
                    return False
                raise
            rules = self._rules() or []
        if branch not in map(_pattern, rules):
            self.account.send(doing, "POST", self._rules_path, {"name": branch, "type": "branch"})
        for rule in rules:
            if _pattern(rule) != branch:
                self.account.send(doing, "DELETE", f"{self._rules_path}/{rule['id']}")
        return True

    def secret_names(self) -> set[str]:
        page = self._find(f"{self._path}/secrets?per_page=100")  # an environment holds no more
        return {secret["name"] for secret in page["secrets"]} if page else set()

    def put_secret(self, name: str, value: str) -> None:
        self.account.seal_secret(f"{self._path}/secrets", name, value)

    @property
    def _path(self) -> str:
        return f"/repos/{self.repository}/environments/{ENVIRONMENT}"

    @property
    def _rules_path(self) -> str:
        return f"{self._path}/deployment-branch-policies"

    def _rules(self) -> list[Mapping[str, Any]] | None:
        policy = (self._find(self._path) or {}).get("deployment_branch_policy")
        if not policy or not policy["custom_branch_policies"]:
            return None
        page = self.account.send("list its branches", "GET", f"{self._rules_path}?per_page=100")
        return list(page["branch_policies"])

    def _find(self, path: str) -> Mapping[str, Any] | None:
        return self.account.find(path, absent=_NOT_ON_THIS_PLAN)


def _pattern(rule: Mapping[str, Any]) -> str:
    return f"the tag {rule['name']}" if rule.get("type") == "tag" else str(rule["name"])
