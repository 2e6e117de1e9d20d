"""What the Marketer hands in, and how it becomes an article that its platform will take."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel, Field

from bot.agent.budget import Budget
from bot.agent.loop import AgentTask
from bot.agent.prompts import render
from bot.agent.tools import ServerTool, Tool, web_fetch, web_search
from bot.content.plans import Topic
from bot.errors import Refused, ServiceError
from bot.platforms.base import Article, first_emoji
from bot.rules.requirement import Requirement, has_label
from bot.run_context import RunContext
from bot.settings.content import Domain
from bot.tasks.machine import Actor, Operation
from bot.tasks.service import TaskService
from bot.tasks.tools import tools_for_domain
from bot.text import escape
from bot.text.assigned_secrets import without_secrets
from bot.text.titles import coverage

_TITLE_KEPT = 0.5
_BODY_ON_TOPIC = 0.3
_SOURCES_HEADING = {"es": "Fuentes", "pt": "Fontes", "ja": "参考資料"}
_KANA = re.compile(r"[\u3040-\u30ff]")


class Submission(BaseModel):
    title: str
    description: str = Field(max_length=300, description="One sentence, for previews.")
    body: str = Field(description="Markdown.")
    tags: list[str]
    emoji: str = Field(description="One emoji if the platform needs it, else empty.")
    sources: list[str] = Field(
        max_length=20, description="Addresses that search or fetch returned."
    )


@dataclass(frozen=True)
class ArticleRequest:
    """One topic to write. Its id, format and tags come from the plan, and can't be submitted."""

    topic: Topic
    settings: Domain
    requirements: tuple[Requirement, ...]
    slug: str
    taken: tuple[str, ...]
    """The titles of earlier articles on this topic."""
    notes: str = ""
    """As much of the owner's note as the model is given."""
    seen: dict[str, str] = field(default_factory=dict)
    """Address to title, for each page that search or fetch has returned."""

    @property
    def patterns(self) -> list[Requirement]:
        """Those that the topic met by its title, and that the article must meet too."""
        return [
            r for r in self.requirements if r.title_matches and r.at_least and r.counts(self.topic)
        ]

    def article(self, submission: Submission) -> Article:
        links = [
            f"- {escape.markdown_line(self.seen.get(url, ''))}: {escape.markdown_link(url)}"
            for url in dict.fromkeys(submission.sources)
        ]
        heading = _SOURCES_HEADING.get(self._language, "Sources")
        sources = "\n".join(["", "", f"## {heading}", "", *links]) if links else ""
        platform, body = self.settings.destination, escape.plain(submission.body).strip() + sources
        return Article(
            slug=self.slug,
            title=escape.line(submission.title, 1000),
            body=platform.escape_body(body, self.settings),
            tags=platform.fit_tags([*self.topic.tags, *submission.tags]),
            description=escape.line(submission.description, 300),
            emoji=first_emoji(submission.emoji) if platform.limits.needs_emoji else "",
        )

    def check(self, submission: Submission) -> list[str]:
        faults = self.settings.destination.problems(self.article(submission))
        return [*faults, *self._departures(submission)]

    def rewords_locked(self, submission: Submission) -> bool:
        return self.topic.locked and escape.line(submission.title) != self.topic.title

    @property
    def _language(self) -> str:
        return self.settings.language.lower().partition("-")[0]

    def _departures(self, submission: Submission) -> Iterator[str]:
        planned = self.topic.title
        if self.rewords_locked(submission):
            yield f"the owner locked this topic: its title must be exactly “{planned}”"
        elif coverage(planned, submission.title) < _TITLE_KEPT:
            yield f"the topic can't be changed: keep the title close to “{planned}”"
        elif not self.topic.locked and has_label(self.taken, escape.line(submission.title, 1000)):
            yield "an earlier article has this very title: take a new angle, and a title to suit"
        if coverage(planned, submission.body) < _BODY_ON_TOPIC:
            yield f"the body isn't about “{planned}”"
        for requirement in self.patterns:
            if not requirement.allows_title(submission.title):
                yield f"the title must match /{requirement.title_matches}/"
        # Only the script is checked: telling Spanish from Portuguese would need a model.
        is_japanese = len(_KANA.findall(submission.body)) > len(submission.body) / 50
        if is_japanese != (self._language == "ja") and len(self._language) == 2:
            yield f"it must be written in the language `{self.settings.language}`"
        for url in submission.sources:
            if url not in self.seen:
                yield f"no search or fetch returned {url}"


# JOINED: Has the model write one article.

MARKETER = Actor("marketer")
# Any other error is about one page or one query, and the model can do without that.
_OUTAGES = {"unavailable", "too_many_requests", "unsupported"}


def write_article(run: RunContext, commission: ArticleRequest, desk: TaskService) -> Submission:
    def check(submission: Submission) -> list[str]:
        if commission.rewords_locked(submission):
            with suppress(Refused):  # as the state machine will, and that puts it in the log
                desk.perform(Operation(MARKETER, "edit", commission.topic.task or ""))
        return commission.check(submission)

    workspace, domain, topic = run.workspace, run.domain, commission.topic
    limits = workspace.settings.marketer
    brief = {
        "Title": topic.title,
        "Format": topic.format,
        "Tags": ", ".join(topic.tags),
        "Angle": topic.angle,
    }
    prompt = render(
        "marketer",
        workspace.prompt_override("marketer"),
        strategy=domain.strategy(workspace.binding).text,
        language=domain.settings.language,
        day=run.day,
        platform=domain.settings.platform or "a blog",
        demands=domain.settings.destination.limits,
        platform_advice=domain.settings.destination.writing_advice,
        patterns=[requirement.title_matches for requirement in commission.patterns],
        locked=topic.task if topic.locked else None,
        searches=limits.max_searches,
        fetches=limits.max_fetches,
        topic=without_secrets("\n".join(f"{k}: {value}" for k, value in brief.items() if value)),
        notes=commission.notes,
    )
    web = ((web_search, limits.max_searches), (web_fetch, limits.max_fetches))
    todo = tools_for_domain(run, desk).pick("todo_add", "todo_done", "todo_propose")
    tools: list[Tool[Any] | ServerTool] = [*(tool(uses) for tool, uses in web if uses), *todo]
    task = AgentTask(
        prompt.system, prompt.prompt, Submission, check, tools, sources=commission.seen
    )
    budget = Budget(workspace.settings.budget.article, limits.max_turns, limits.minutes * 60)
    outcome = run.ask_model(task, budget)
    submission = outcome.require()
    if (down := _OUTAGES & set(outcome.search_errors)) and not commission.seen:
        raise ServiceError(
            f"web search is down ({', '.join(sorted(down))}), so nothing in it could be checked",
            remedy="Run `countersign write` later, or set marketer.max_searches = 0.",
            reason="search-down",
        )
    return submission
