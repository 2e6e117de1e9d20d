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


def _grantable(name: str) -> str:
    if _NEVER_GRANTED.match(name):
        raise ValueError(f"{name} could change repositories, so it never enters the sandbox")
    return name


def _pattern(text: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise ValueError(f"{text!r} isn't a regular expression ({error})") from None
    return text


Granted = Annotated[tuple[Annotated[Variable, AfterValidator(_grantable)], ...], NAMES]
Pattern = Annotated[Name, AfterValidator(_pattern)]


class RepoHunt(Table):
    setup: str | None = None
    verify: Name | None = None
    service: Name | None = None
    service_ready: Name | None = None
    install_env: Granted = ()
    readable: Annotated[tuple[Name, ...], ONE_OR_MORE] = ()
    agent_command: Annotated[tuple[Name, ...], COMMAND] = ()
    agent_network: bool = False
    agent_env: Granted = ()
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
        """Whether an outside agent is given the means to spend money that can't be counted."""
        return bool(self.agent_command and (self.agent_network or self.agent_env))


def is_among(name: str, names: Iterable[str]) -> bool:
    """In any letter case, and whichever form of its address each side has."""
    return short_name(name).lower() in (short_name(each).lower() for each in names)


class Hunt(RepoHunt):
    parallel: Count = 4
    max_open_total: Count = 8
    money_patterns: Annotated[tuple[Pattern, ...], ONE_OR_MORE] = ()
    money_repos: Annotated[tuple[Name, ...], NAMES] = ()
    repos: dict[str, RepoHunt] = {}

    def for_repo(self, names: Collection[str]) -> RepoHunt:
        """These settings, under the overrides for a repository that goes by any of `names`."""
        values = {key: getattr(self, key) for key in RepoHunt.model_fields}
        for name, own in self.repos.items():
            if is_among(name, names):
                values |= {key: getattr(own, key) for key in own.model_fields_set}
        return RepoHunt.model_validate(values)

    def unmatched(self, names: Collection[str]) -> list[tuple[str, str]]:
        """Each setting that names a repository by none of `names`, with what it says."""
        given = {"[hunt.repos]": self.repos, "hunt.money_repos": self.money_repos}
        return [(key, name) for key in given for name in given[key] if not is_among(name, names)]
