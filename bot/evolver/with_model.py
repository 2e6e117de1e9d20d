"""Puts a dossier into the words of the Evolver's prompt."""

from dataclasses import dataclass

from bot.agent.budget import Budget
from bot.agent.loop import AgentTask
from bot.agent.prompts import Prompt, render
from bot.agent.tools import ServerTool, Tool, web_search
from bot.errors import Refused
from bot.evolver.evidence import cite, closure
from bot.evolver.inputs import EvolverInputs
from bot.evolver.precedents import is_rejection, why_old
from bot.evolver.submission import Submission, Trial
from bot.evolver.track_record import misses
from bot.evolver.validate import IdeaValidator
from bot.proposals.limits import MAX_CHANGED_LINES
from bot.proposals.locks import locked_sections
from bot.proposals.mutes import muted_themes
from bot.proposals.patch import Patch, require_utf8
from bot.proposals.record import Proposal
from bot.rules.backtest import summarize
from bot.rules.caveats import caveats
from bot.rules.evaluate import Evaluation
from bot.rules.findings import Finding
from bot.rules.performance import by_tag, overall, top_items
from bot.run_context import RunContext
from bot.text import escape

_RECENT_WEEKS = 8
_RECENT_LOGS = 6
_LOG_LENGTH = 3000
_OTHER_PROPOSALS = 20
_CLOSED_FIXES = 20


def brief(dossier: EvolverInputs, override: str | None) -> Prompt:
    history, day = dossier.history, dossier.day
    rejected = [p for p in dossier.past if is_rejection(p)]
    others = [p for p in dossier.past if p not in rejected][-_OTHER_PROPOSALS:]
    return render(
        "evolver",
        override,
        max_lines=MAX_CHANGED_LINES,
        domain=dossier.domain.name,
        day=day,
        counters=dossier.domain.counters.names,
        strategy=dossier.strategy.text,
        locked=[lock.title for lock in locked_sections(dossier.strategy)],
        muted=muted_themes(dossier.past),
        rules=[
            *map(describe, dossier.report.evaluations),
            *caveats(history, dossier.report.evaluations),
        ],
        findings=[
            f"{number}. {_finding(finding, dossier)}"
            for number, finding in enumerate(dossier.report.findings, 1)
        ],
        performance=[
            row.describe() for row in (overall(history, day), *by_tag(history, day)) if row
        ],
        articles=[row.describe() for row in top_items(history, day)],
        logs=[
            f"{log.name}\n" + escape.shorten("\n".join(log.lines), _LOG_LENGTH)
            for log in dossier.logs[-_RECENT_LOGS:]
        ],
        rejections=[_rejection(proposal) for proposal in rejected],
        others=[_heading(proposal) for proposal in others],
        misses=[_miss(proposal) for proposal in misses(dossier.past)],
        drift=[f"{drift.kind}: {drift.describe()}" for drift in dossier.drift],
        rejected_elsewhere=[
            f"In {p.domain}: {_rejection(p)}" for p in dossier.elsewhere if is_rejection(p)
        ][-_OTHER_PROPOSALS:],
        has_content=dossier.domain.has_content,
        closed_fixes=[closure(fix) for fix in dossier.closed_fixes[-_CLOSED_FIXES:]],
    )


def describe(evaluation: Evaluation) -> str:
    rule = evaluation.rule
    recent = [
        f"{week.label} {week.state}, {'no value' if week.value is None else rule.show(week.value)}"
        f" on a sample of {week.views}"
        for week in evaluation.weeks[-_RECENT_WEEKS:]
    ]
    return "\n   ".join([f"{rule.id}: {summarize(evaluation)}.", *recent])


def _finding(finding: Finding, dossier: EvolverInputs) -> str:
    old = why_old(finding, dossier.logs, dossier.day)
    kind = f"{finding.kind} (OLD: {old})" if old else finding.kind
    return "\n   ".join([f"{kind}: {finding.message}", *map(cite, finding.evidence)])


def _miss(proposal: Proposal) -> str:
    expected = proposal.expected
    assert expected
    return f"{_heading(proposal)}\nExpected: {expected.describe()}.\nMeasured: {expected.figures}"


def _heading(proposal: Proposal) -> str:
    return f"{proposal.id} ({proposal.status}, theme {proposal.theme}): {proposal.title}"


def _rejection(proposal: Proposal) -> str:
    changed = [row for row in proposal.diff.split("\n") if row.startswith(("+", "-"))]
    reason = proposal.reason_if_rejected or "none was given"
    return "\n".join([_heading(proposal), *changed, f"Reason: {reason}"])


# JOINED: The Evolver with a model: its prompt, its two tools, and what is kept when it falls short.

_BACKTEST = (
    "Tries edits to strategy.md without proposing them. Says whether they are within the limits, "
    "and how each rule that they change would have fared over the whole history."
)


def ask_model(run: RunContext, drafter: IdeaValidator) -> Submission | None:
    settings, dossier = run.workspace.settings, drafter.dossier
    require_utf8(dossier.domain.strategy_path, dossier.base.content)
    prompt = brief(dossier, run.workspace.prompt_override("evolver"))
    drafter.ground.shown += [prompt.system, prompt.prompt]
    desk = _EvolverTools(drafter)
    tools: list[Tool[Trial] | ServerTool] = [Tool("backtest", _BACKTEST, Trial, desk.backtest)]
    if settings.evolver.max_searches:
        tools.append(web_search(settings.evolver.max_searches))
    task = AgentTask(
        prompt.system, prompt.prompt, Submission, desk.check, tools, sources=drafter.sources
    )
    limits = settings.evolver
    budget = Budget(settings.budget.evolve, limits.max_turns, limits.minutes * 60)
    outcome = run.ask_model(task, budget)
    if outcome.search_errors:
        run.notes.append(f"Web search failed: {', '.join(sorted(set(outcome.search_errors)))}.")
    if outcome.failure:
        run.failures.append(outcome.failure)
    return outcome.submission or desk.sound_part


@dataclass
class _EvolverTools:
    drafter: IdeaValidator
    sound_part: Submission | None = None
    """What passed of the last submission. One bad idea must not take a good one down with it."""

    def check(self, submission: Submission) -> list[str]:
        sound, problems = [], []
        for idea in submission.proposals:
            try:
                self.drafter.draft(idea)
                sound.append(idea)
            except Refused as refusal:
                problems.append(str(refusal))
        self.sound_part = submission.model_copy(update={"proposals": sound}) if sound else None
        return problems

    def backtest(self, trial: Trial) -> str:
        change = self.drafter.change(trial.edits)
        comparisons = self.drafter.replay(change)
        try:
            self.drafter.kind.check(change)
            said = [f"Within the limits, at {Patch.of(change).size} changed lines."]
        except Refused as refusal:
            said = [f"This would be refused: {refusal}"]
        for comparison in comparisons:
            for side, evaluation in (("Before", comparison.before), ("After", comparison.after)):
                absent = f"there is no rule {comparison.rule_id}"
                said.append(f"{side}: {describe(evaluation) if evaluation else absent}")
        if not comparisons:
            said.append("No rule block changes, so there is nothing to replay.")
        self.drafter.ground.shown += said
        return "\n".join(said)
