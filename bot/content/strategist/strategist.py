"""One run of the Strategist."""

from collections.abc import Sequence
from contextlib import suppress

from bot.agent.budget import Budget
from bot.agent.loop import AgentTask
from bot.content.plans import Topic, log_path
from bot.content.strategist import log
from bot.content.strategist.inputs import PlanInputs, fixed_topics, gather
from bot.content.strategist.log import left_out_of_stock, warnings_on
from bot.content.strategist.prompt import brief
from bot.content.strategist.select import lead_with_due
from bot.content.strategist.validate import PlanValidator, Submission
from bot.content.topic_tasks import fields_of, topics_on
from bot.errors import Refused
from bot.run_context import RunContext, require_run_ended
from bot.store.snapshot import Transaction
from bot.tasks.machine import Actor, Operation
from bot.tasks.service import TaskService
from bot.tasks.tools import tools_for_domain
from bot.text.titles import slug

# JOINED: Keeps the task list in step with a new plan.

STRATEGIST = Actor("strategist")


def as_tasks(
    desk: TaskService,
    state: Transaction,
    domain: str,
    topics: Sequence[Topic],
    written: Sequence[Topic],
) -> list[Topic]:
    """Gives the topics, each with its task."""
    board = desk.board(state)
    existing = {topic.id: topic for topic in reversed(topics_on(board, domain))}
    planned = []
    for topic in topics:
        old = existing.pop(topic.id, None)
        if topic in written or topic.task:
            planned.append(topic)
            continue
        if old and old.task:
            if fields_of(old) != fields_of(topic):
                desk.apply(state, Operation(STRATEGIST, "edit", old.task, fields_of(topic)))
            name = old.task
        else:
            fields = {**fields_of(topic), "kind": "topic", "domain": domain, "stock": topic.id}
            name = desk.apply(state, Operation(STRATEGIST, "add", fields=fields)).id
        planned.append(topic.model_copy(update={"task": name}))
    for dropped in existing.values():
        assert dropped.task
        is_ours = board.open[dropped.task].added_by == str(STRATEGIST)
        if is_ours and not dropped.locked:
            desk.apply(
                state, Operation(STRATEGIST, "cancel", dropped.task, reason="not in the new plan")
            )
    return planned


_TURNS = 6  # a plan, two corrections, a reminder to submit, and two turns on tasks


def plan(run: RunContext) -> None:
    workspace = run.workspace
    state, desk = workspace.store.read(), TaskService(workspace)
    require_run_ended(run, state, "observer")
    situation = gather(run, state, desk.board(state))
    if not situation.open_places and not any(topic.locked for topic in situation.fixed):
        run.skip("all-written", "Every topic of this plan is written already.")
        return
    has_model = bool(workspace.settings.model.for_role("strategist"))
    examiner = PlanValidator(situation, can_retitle=has_model)
    submission = examiner.own_submission()
    if has_model and examiner.best:
        submission = _ask_model(run, examiner, desk)
    if reasons := examiner.check(submission):
        raise Refused(" ".join(reasons), reason="submission-rejected")

    topics = _in_order(situation, examiner.topics(submission))
    rules = log.decisions(situation, topics, has_model=has_model)
    warnings = list(warnings_on(situation, topics, rules))
    left_out = list(left_out_of_stock(situation))
    notes = [*warnings, *left_out, *([submission.explanation] if examiner.best else [])]

    def save(state: Transaction) -> list[Topic]:
        _require_unchanged(situation, state, desk)
        domain, day = situation.domain, situation.day
        planned = as_tasks(desk, state, domain.name, topics, situation.kept)
        state.write(log_path(domain, day), log.format_log(situation, planned, rules, notes))
        if warnings:
            text = "\n".join([f"The plan for {domain.name}:", *warnings])
            state.index.announce(f"plan {domain.name} {day}", text, workspace.now())
        for remark in left_out:  # told when it changes, not with every plan
            key = f"stock {domain.name} {slug(remark)}"
            state.index.announce(key, f"{domain.name}: {remark}", workspace.now(), quiet=True)
        return planned

    if not run.dry_run:
        topics = workspace.store.transact(f"Plan {run.domain_name} for {run.day}", save)
    run.result["topics"] = [topic.model_dump(mode="json") for topic in topics]
    run.result["rules"] = [rule.model_dump(mode="json") for rule in rules]
    for number, topic in enumerate(topics, 1):
        run.notes.append(
            f"{number}. {topic.title}" + (f" ({topic.format})" if topic.format else "")
        )
    run.notes += [*(f"{rule.id} is {rule.state}: {rule.decision}" for rule in rules), *notes]


def _require_unchanged(situation: PlanInputs, state: Transaction, desk: TaskService) -> None:
    now = fixed_topics(state, situation.domain, situation.day, desk.board(state), situation.private)
    if now != (situation.kept, situation.locked):
        what = "a topic was written or locked while this plan was being made"
        raise Refused(what, remedy="Plan again.", reason="input-not-ready")


def _ask_model(run: RunContext, examiner: PlanValidator, desk: TaskService) -> Submission:
    def check(submission: Submission) -> list[str]:
        for topic, verb in examiner.attempts_on_locked(submission) if not run.dry_run else ():
            with suppress(Refused):  # as the state machine will, and that puts it in the log
                desk.perform(Operation(STRATEGIST, verb, topic.task or ""))
        return examiner.check(submission)

    settings = run.workspace.settings
    prompt = brief(examiner, run.workspace.prompt_override("strategist"))
    tools = tools_for_domain(run, desk).pick("todo_done", "todo_propose")
    task = AgentTask(prompt.system, prompt.prompt, Submission, check, tools)
    budget = Budget(settings.budget.plan, _TURNS, settings.strategist.minutes * 60)
    return run.ask_model(task, budget).require()


def _in_order(situation: PlanInputs, fresh: list[Topic]) -> list[Topic]:
    settings = situation.domain.settings
    if settings.cadence == "daily":
        required = [*situation.requirements.values()]
        fresh = sorted(fresh, key=lambda topic: not topic.locked)
        fresh = lead_with_due(fresh, situation.recent, settings.topics, required)
    return [*situation.kept, *fresh]
