"""The Evolver with a model: its prompt, its two tools, and what is kept when it falls short."""

from dataclasses import dataclass

from bot.agent.budget import Budget
from bot.agent.loop import Task
from bot.agent.tools import ServerTool, Tool, web_search
from bot.errors import Refused
from bot.proposals.change import require_utf8
from bot.proposals.patch import Patch
from bot.roles.evolver.briefing import brief, describe
from bot.roles.evolver.drafting import Drafter
from bot.roles.evolver.submission import Submission, Trial
from bot.roles.shift import Shift

_BACKTEST = (
    "Tries edits to strategy.md without proposing them. Says whether they are within the limits, "
    "and how each rule that they change would have fared over the whole history."
)


def ask_model(shift: Shift, drafter: Drafter) -> Submission | None:
    settings, dossier = shift.workspace.settings, drafter.dossier
    require_utf8(dossier.domain.strategy_path, dossier.base.content)
    prompt = brief(dossier, shift.workspace.prompt_override("evolver"))
    drafter.ground.shown += [prompt.system, prompt.prompt]
    desk = _Desk(drafter)
    tools: list[Tool[Trial] | ServerTool] = [Tool("backtest", _BACKTEST, Trial, desk.backtest)]
    if settings.evolver.max_searches:
        tools.append(web_search(settings.evolver.max_searches))
    task = Task(
        prompt.system, prompt.prompt, Submission, desk.check, tools, sources=drafter.sources
    )
    limits = settings.evolver
    budget = Budget(settings.budget.evolve, limits.max_turns, limits.minutes * 60)
    outcome = shift.consult("evolver", task, budget)
    if outcome.search_errors:
        shift.notes.append(f"Web search failed: {', '.join(sorted(set(outcome.search_errors)))}.")
    if outcome.failure:
        shift.failures.append(outcome.failure)
    return outcome.submission or desk.sound_part


@dataclass
class _Desk:
    drafter: Drafter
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
