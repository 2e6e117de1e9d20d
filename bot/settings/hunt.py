"""The bug hunter's settings. None of them can weaken the name guard or the proof."""

import re
from collections.abc import Collection, Iterable
from typing import Annotated

from pydantic import AfterValidator, Field

from bot.settings.table import (
    COMMAND,
    NAMES,
    ONE_OR_MORE,
    WHOLE,
    Author,
    Count,
    Name,
    Positive,
    Table,
    Variable,
    short_name,
)

_NEVER_GRANTED = re.compile(r"COUNTERSIGN_|GITHUB_|GH_|ACTIONS_")


def _check_grantable(name: str) -> str:
    if _NEVER_GRANTED.match(name):
        raise ValueError(f"{name} could change repositories, so it never enters the sandbox")
    return name


def _check_pattern(text: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise ValueError(f"{text!r} isn't a regular expression ({error})") from None
    return text


SandboxVariables = Annotated[
    tuple[Annotated[Variable, AfterValidator(_check_grantable)], ...], NAMES
]
Pattern = Annotated[Name, AfterValidator(_check_pattern)]


class RepoHunt(Table):
    """The hunt settings that each repository may override under `[hunt.repos]`."""

    setup: str | None = None
    verify: Name | None = None
    service: Name | None = None
    service_ready: Name | None = None
    install_env: SandboxVariables = ()
    install_hosts: Annotated[tuple[Name, ...], NAMES] = ()
    readable: Annotated[tuple[Name, ...], ONE_OR_MORE] = ()
    agent_command: Annotated[tuple[Name, ...], COMMAND] = ()
    agent_network: bool = False
    agent_env: SandboxVariables = ()
    has_ci: bool = True
    minutes: Positive = 10
    setup_minutes: Positive = 10
    proof_minutes: Positive = 10
    memory_mb: Annotated[int, Field(ge=64), WHOLE] = 4096
    max_turns: Count = 100
    max_open: Count = 3
    author: Author | None = None
    signoff: bool = False

    @property
    def is_unmetered(self) -> bool:
        """Whether an outside agent has a network or keys, and so may spend uncounted money."""
        return bool(self.agent_command and (self.agent_network or self.agent_env))


def is_among(name: str, names: Iterable[str]) -> bool:
    """Whether a repository's name is among `names`, in any letter case and form of address."""
    return short_name(name).lower() in (short_name(each).lower() for each in names)


class Hunt(RepoHunt):
    """The `[hunt]` table: the defaults for every repository, and the limits of a whole hunt."""

    parallel: Count = 4
    max_open_total: Count = 8
    money_patterns: Annotated[tuple[Pattern, ...], ONE_OR_MORE] = ()
    money_repos: Annotated[tuple[Name, ...], NAMES] = ()
    repos: dict[str, RepoHunt] = {}

    def for_repo(self, names: Collection[str]) -> RepoHunt:
        """Returns the hunt settings for the repository that goes by any of `names`."""
        values = {key: getattr(self, key) for key in RepoHunt.model_fields}
        for name, own in self.repos.items():
            if is_among(name, names):
                values |= {key: getattr(own, key) for key in own.model_fields_set}
        return RepoHunt.model_validate(values)

    def unmatched(self, names: Collection[str]) -> list[tuple[str, str]]:
        """Returns each setting and repository name in `[hunt]` that matches none of `names`."""
        given = {"[hunt.repos]": self.repos, "hunt.money_repos": self.money_repos}
        return [(key, name) for key in given for name in given[key] if not is_among(name, names)]
