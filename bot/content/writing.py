"""Has the model write one article, and checks the article against the plan and the platform."""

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
MARKETER = Actor("marketer")
# Any other error is about one page or one query, and the model can do without that.
_OUTAGES = {"unavailable", "too_many_requests", "unsupported"}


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
    """One topic to write. The model can't change the id, format or tags that the plan gave it."""

    topic: Topic
    settings: Domain
    requirements: tuple[Requirement, ...]
    slug: str
    taken: tuple[str, ...]
    """The titles of earlier articles on this topic."""
    notes: str = ""
    """The part of the owner's note that the model is given."""
    fetched: dict[str, str] = field(default_factory=dict)
    """The title of each page that search or fetch has returned, by its address."""

    @property
    def patterns(self) -> list[Requirement]:
        """The rules' title patterns that the planned title matched, so the article's must too."""
        return [
            r for r in self.requirements if r.title_matches and r.at_least and r.counts(self.topic)
        ]

    def article(self, submission: Submission) -> Article:
        """Turns the model's submission into an article for the platform, with its sources."""
        links = [
            f"- {escape.markdown_line(self.fetched.get(url, ''))}: {escape.markdown_link(url)}"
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

    def rewords_locked(self, submission: Submission) -> bool:
        """Says whether a submission changes the title of a topic that the owner locked."""
        return self.topic.locked and escape.line(submission.title) != self.topic.title

    @property
    def _language(self) -> str:
        return self.settings.language.lower().partition("-")[0]

    def faults(self, submission: Submission) -> Iterator[str]:
        """Yields the reasons to send a submission back to the model."""
        yield from self.settings.destination.problems(self.article(submission))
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
            if url not in self.fetched:
                yield f"no search or fetch returned {url}"


def write_article(run: RunContext, request: ArticleRequest, tasks: TaskService) -> Submission:
    """Runs the model until it submits an article that passes the request's checks."""

    def check(submission: Submission) -> list[str]:
        if request.rewords_locked(submission):
            with suppress(Refused):  # tried only so that the task log records the refusal
                tasks.perform(Operation(MARKETER, "edit", request.topic.task or ""))
        return list(request.faults(submission))

    workspace, domain, topic = run.workspace, run.domain, request.topic
    limits = workspace.settings.marketer
    topic_fields = {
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
        patterns=[requirement.title_matches for requirement in request.patterns],
        locked=topic.task if topic.locked else None,
        searches=limits.max_searches,
        fetches=limits.max_fetches,
        topic=without_secrets("\n".join(f"{k}: {v}" for k, v in topic_fields.items() if v)),
        notes=request.notes,
    )
    web = ((web_search, limits.max_searches), (web_fetch, limits.max_fetches))
    todo = tools_for_domain(run, tasks).pick("todo_add", "todo_done", "todo_propose")
    tools: list[Tool[Any] | ServerTool] = [*(tool(uses) for tool, uses in web if uses), *todo]
    task = AgentTask(
        prompt.system, prompt.prompt, Submission, check, tools, sources=request.fetched
    )
    budget = Budget(workspace.settings.budget.article, limits.max_turns, limits.minutes * 60)
    outcome = run.ask_model(task, budget)
    submission = outcome.require()
    if (down := _OUTAGES & set(outcome.search_errors)) and not request.fetched:
        raise ServiceError(
            f"web search is down ({', '.join(sorted(down))}), so nothing in it could be checked",
            remedy="Run `countersign write` later, or set marketer.max_searches = 0.",
            reason="search-down",
        )
    return submission
