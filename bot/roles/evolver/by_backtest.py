"""The Evolver with no model: for each starved rule, the best amendment that a backtest finds."""

from collections import Counter

from bot.errors import Refused
from bot.proposals.admission import admit
from bot.proposals.change import require_utf8
from bot.proposals.record import WEEKS_JUDGED, iso_week
from bot.roles.evolver.drafting import Drafter
from bot.roles.evolver.submission import Edit, Forecast, Idea, Submission
from bot.rules.amend import Amendment, amendments
from bot.rules.audit import Finding, Kind
from bot.rules.backtest import summary
from bot.text import escape

_WHY = {
    "basis": "count what was {value} in the window",
    "window_weeks": "look back {value} weeks",
    "min_views": "give a verdict from a sample of {value}",
}


def amend_starved_rules(drafter: Drafter) -> Submission:
    ideas, said = [], []
    left_out: Counter[str] = Counter()
    for number, finding in enumerate(drafter.dossier.report.findings, 1):
        if finding.kind != Kind.STARVED:
            left_out[finding.kind] += 1
        elif idea := best_idea(drafter, number, finding):
            ideas.append(idea)
        else:
            said.append(
                f"No small amendment that you haven't rejected gets {finding.rule} a verdict; "
                "check that its metrics are still being recorded."
            )
    others = ", ".join(f"{count} {kind}" for kind, count in left_out.items())
    said.append(
        "With no model, only starved rules are repaired. Left out: prose, topic mix, title style"
        + (f" and these findings: {others}." if others else ".")
    )
    # The bounds on a submission keep a model brief. Code has one idea for each rule, however many.
    return Submission.model_construct(summary=" ".join(said), proposals=ideas)


def best_idea(drafter: Drafter, number: int, finding: Finding) -> Idea | None:
    dossier = drafter.dossier
    require_utf8(dossier.domain.strategy_path, dossier.base.content)
    assert finding.rule
    for amendment in amendments(dossier.strategy, finding.rule, dossier.history, dossier.day):
        idea = _idea(dossier.strategy.text, amendment, number, finding)
        drafter.ground.shown += [idea.observation, idea.rationale]  # code wrote these
        if not _was_rejected(drafter, idea):
            return idea
    return None


def _was_rejected(drafter: Drafter, idea: Idea) -> bool:
    dossier = drafter.dossier
    try:
        draft = drafter.draft(idea)
    except Refused:
        return False  # filing it will say why, without holding up the other rules
    return admit(draft, dossier.past, iso_week(dossier.day)).reason == "already-rejected"


def _idea(text: str, amendment: Amendment, number: int, finding: Finding) -> Idea:
    changes, rule = amendment.changes, amendment.evaluation.rule
    keys = ", ".join(f"{key}: {value}" for key, value in changes.items())
    effects = " and ".join(_WHY[key].format(value=value) for key, value in changes.items())
    return Idea(
        title=escape.shorten(f"Give {rule.id} verdicts again ({keys})", 100),
        observation=finding.message,
        proposal=f"Have it {effects}. The threshold stays as it is.",
        rationale=(
            "Code replayed small changes to the basis, the window and the minimum sample. This is "
            "the best that is left: fewest keys changed, then most weeks judged. With it, the rule "
            f"would have been {summary(amendment.evaluation)}."
        ),
        edits=[Edit(old=text, new=amendment.text)],
        findings=[number],
        tags=[],
        quotes=[],
        sources=[],
        expected=Forecast(
            measure=WEEKS_JUDGED,
            tag="",
            direction="up",
            within_weeks=min(max(rule.for_weeks, 4), 26),
        ),
        escalate=False,
    )
