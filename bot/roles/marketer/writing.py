"""Has the model write one article."""

from contextlib import suppress
from typing import Any

from bot.agent.budget import Budget
from bot.agent.loop import Task
from bot.agent.prompts import render
from bot.agent.tools import ServerTool, Tool, web_fetch, web_search
from bot.errors import Refused, ServiceError
from bot.platforms.article import demands_of
from bot.proposals.task_desk import Desk
from bot.roles.marketer.checking import Commission, Submission
from bot.roles.shift import Shift
from bot.roles.todo_tools import for_domain
from bot.tasks.machine import Actor, Operation
from bot.text.assigned_secrets import without_secrets

MARKETER = Actor("marketer")
# Any other error is about one page or one query, and the model can do without that.
_OUTAGES = {"unavailable", "too_many_requests", "unsupported"}


def write_article(shift: Shift, commission: Commission, desk: Desk) -> Submission:
    def check(submission: Submission) -> list[str]:
        if commission.rewords_locked(submission):
            with suppress(Refused):  # as the state machine will, and that puts it in the log
                desk.perform(Operation(MARKETER, "edit", commission.topic.task or ""))
        return commission.check(submission)

    workspace, domain, topic = shift.workspace, shift.domain, commission.topic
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
        day=shift.day,
        platform=domain.settings.platform or "a blog",
        demands=demands_of(domain.settings.platform),
        patterns=[requirement.title_matches for requirement in commission.patterns],
        locked=topic.task if topic.locked else None,
        searches=limits.max_searches,
        fetches=limits.max_fetches,
        topic=without_secrets("\n".join(f"{k}: {value}" for k, value in brief.items() if value)),
        notes=commission.notes,
    )
    web = ((web_search, limits.max_searches), (web_fetch, limits.max_fetches))
    todo = for_domain(shift, desk).pick("todo_add", "todo_done", "todo_propose")
    tools: list[Tool[Any] | ServerTool] = [*(tool(uses) for tool, uses in web if uses), *todo]
    task = Task(prompt.system, prompt.prompt, Submission, check, tools, sources=commission.seen)
    budget = Budget(workspace.settings.budget.article, limits.max_turns, limits.minutes * 60)
    outcome = shift.consult("marketer", task, budget)
    submission = outcome.require()
    if (down := _OUTAGES & set(outcome.search_errors)) and not commission.seen:
        raise ServiceError(
            f"web search is down ({', '.join(sorted(down))}), so nothing in it could be checked",
            remedy="Run `countersign write` later, or set marketer.max_searches = 0.",
            reason="search-down",
        )
    return submission
