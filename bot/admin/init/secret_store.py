"""Stores a workspace's secrets where only the default branch can read them, if the plan allows."""

from dataclasses import dataclass
from typing import Self

from bot.forge.github.environment import ENVIRONMENT, Environment
from bot.forge.github.owner import Account


@dataclass(frozen=True)
class SecretStore:
    account: Account
    repository: str
    environment: Environment | None
    """None where the plan has none, so that secrets are the repository's."""

    @classmethod
    def open(cls, account: Account, repository: str, default_branch: str) -> Self:
        environment = Environment(account, repository)
        return cls(
            account, repository, environment if environment.limit_to(default_branch) else None
        )

    @property
    def settings_page(self) -> str:
        return "settings/environments" if self.environment else "settings/secrets/actions"

    def describe(self) -> str:
        if self.environment:
            return f"Secrets go in the environment {ENVIRONMENT}, for the default branch alone."
        return (
            "GitHub offers no environment here (its Free plan has none for a private repository, "
            "and it takes an admin's token), so secrets go in the repository, "
            "where a workflow on any branch can read them."
        )

    def has(self, name: str) -> bool:
        return self.is_limited(name) or self.account.has_secret(self.repository, name)

    def is_limited(self, name: str) -> bool:
        """Whether the secret is in the environment."""
        return bool(self.environment and name in self.environment.secret_names())

    def is_exposed(self, name: str) -> bool:
        """Whether any branch can read the secret, though the environment could prevent that."""
        return bool(self.environment) and self.account.has_secret(self.repository, name)

    def put(self, name: str, value: str) -> None:
        if self.environment:
            self.environment.put_secret(name, value)
        else:
            self.account.put_secret(self.repository, name, value)
