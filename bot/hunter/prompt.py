"""What an agent is told, be it ours or an outside one."""

import os
from dataclasses import dataclass

from bot.agent.prompts import Prompt, render
from bot.fixes.proof_result import Checks
from bot.hunter.messages import Assignment
from bot.hunter.scope import Scope
from bot.settings.hunt import RepoHunt
from bot.text import escape
from bot.text.secrets import redact

_OUTPUT = 6000
_LISTED = 20
_SHORTEST_SECRET = 8


@dataclass(frozen=True)
class Briefing:
    assignment: Assignment
    settings: RepoHunt
    scope: Scope
    checks: Checks
    override: str | None

    def prompt(self) -> Prompt:
        repo = self.assignment.repo
        return render(
            "hunter",
            self.override,
            repo=repo.name,
            branch=repo.branch,
            mode=repo.mode,
            minutes=f"{self.settings.minutes:g}",
            is_outside=bool(self.settings.agent_command),
            verify=self.checks.command,
            scope=self.scope,
            failing=self.checks.failing[:_LISTED],
            output=self.checks.output[-_OUTPUT:],
            pulls=self.assignment.pulls,
            leads=self.assignment.leads,
            tasks=self.assignment.tasks,
            guidance=self.assignment.guidance,
        )

    def clean(self, text: str, limit: int) -> str:
        """The agent's words, fit to be stored."""
        for value in granted_values(self.settings):
            text = text.replace(value, "[secret]")
        return escape.shorten(escape.plain(redact(text)).strip(), limit)


def granted_values(settings: RepoHunt) -> list[str]:
    """Whatever they are called, these were within the sandbox's reach and mustn't leave it."""
    values = (os.environ.get(name, "") for name in (*settings.install_env, *settings.agent_env))
    return [value for value in values if len(value) >= _SHORTEST_SECRET]
