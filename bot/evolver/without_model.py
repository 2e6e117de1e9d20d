"""Carries another domain's repair over to the same finding here, whatever the model noticed."""

from collections import Counter
from collections.abc import Collection, Iterator

from bot.errors import Refused
from bot.evolver.precedents import Precedent
from bot.evolver.submission import Edit, Forecast, Idea, Submission
from bot.evolver.validate import IdeaValidator
from bot.proposals.admission import admit
from bot.proposals.patch import require_utf8
from bot.proposals.record import WEEKS_JUDGED, iso_week
from bot.rules.backtest import summarize
from bot.rules.evaluate import State, evaluate
from bot.rules.findings import Finding, FindingKind
from bot.rules.repair import Amendment, copy_repair, find_amendments
from bot.text import escape
from bot.workspace.domain import Domain

# JOINED: The Evolver with no model: for each starved rule, the best amendment that a backtest finds

_WHY = {
    "basis": "count what was {value} in the window",
    "window_weeks": "look back {value} weeks",
    "min_views": "give a verdict from a sample of {value}",
}


def amend_starved_rules(drafter: IdeaValidator) -> Submission:
    ideas, said = [], []
    left_out: Counter[str] = Counter()
    for number, finding in enumerate(drafter.dossier.report.findings, 1):
        if finding.kind != FindingKind.STARVED:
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


def best_idea(drafter: IdeaValidator, number: int, finding: Finding) -> Idea | None:
    dossier = drafter.dossier
    require_utf8(dossier.domain.strategy_path, dossier.base.content)
    assert finding.rule
    for amendment in find_amendments(dossier.strategy, finding.rule, dossier.history, dossier.day):
        idea = _idea(dossier.strategy.text, amendment, number, finding)
        drafter.ground.shown += [idea.observation, idea.rationale]  # code wrote these
        if not _was_rejected(drafter, idea):
            return idea
    return None


def _was_rejected(drafter: IdeaValidator, idea: Idea) -> bool:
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
            f"would have been {summarize(amendment.evaluation)}."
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


def carried_ideas(drafter: IdeaValidator, taken: Collection[str]) -> Iterator[Idea]:
    """At most one for each rule, and none for the themes in `taken`."""
    dossier = drafter.dossier
    waiting = (p for p in dossier.past if p.status in ("open", "postponed"))
    done = {*taken, *(theme for proposal in waiting for theme in proposal.themes)}
    standing = {p.id: p for p in dossier.past if p.status != "stale"}
    tried = {name for proposal in standing.values() for name in proposal.linked}
    if standing:
        tried |= {p.id for p in dossier.elsewhere if not standing.keys().isdisjoint(p.linked)}
    for number, finding in enumerate(dossier.report.findings, 1):
        fresh = [each for each in dossier.repairs_of(finding) if each.proposal.id not in tried]
        if not finding.rule or finding.rule in done or not fresh:
            continue
        idea = _carried(drafter, number, finding, fresh[-1])
        if not idea and finding.kind == FindingKind.STARVED:
            idea = best_idea(drafter, number, finding)  # the same flaw can need another cure here
        if idea:
            done.add(finding.rule)
            yield idea


def _carried(
    drafter: IdeaValidator, number: int, finding: Finding, precedent: Precedent
) -> Idea | None:
    dossier, revision, source = drafter.dossier, precedent.revision, precedent.proposal
    assert finding.rule
    rule, keys = dossier.strategy.rule(finding.rule), revision.keys_for(finding.kind)
    is_starved = finding.kind == FindingKind.STARVED
    if not is_starved:
        # No backtest can vouch for these keys, so they replace only what they replaced there.
        language = Domain(source.domain, dossier.domain.workspace_settings).settings.language
        differs = any(getattr(rule, key) != getattr(revision.before, key) for key in keys)
        if differs or language != dossier.domain.settings.language:
            return None
    result = copy_repair(keys, precedent.result, revision.after.id, dossier.strategy, rule.id)
    if not result:
        return None
    was, now = (evaluate(r, dossier.history, dossier.day) for r in (rule, result.rule(rule.id)))
    if is_starved and (now.judged <= was.judged or now.state == State.STARVED):
        return None
    idea = Idea(
        title=escape.shorten(f"Repair {rule.id} as {source.id} does in {source.domain}", 100),
        observation=escape.shorten(finding.message, 600),
        proposal=f"Change {' and '.join(keys)} in the same way. The threshold stays as it is.",
        rationale=(
            f"A rule of the same shape was {finding.kind} in {source.domain}. With that repair, "
            f"on this domain's own history, this one would have been {summarize(now)}."
        ),
        edits=[Edit(old=dossier.strategy.text, new=result.text)],
        findings=[number],
        tags=[],
        quotes=[],
        sources=[],
        expected=Forecast(
            measure=WEEKS_JUDGED if is_starved else rule.metric.text,
            tag="" if is_starved else rule.tag or "",
            direction="up" if is_starved or rule.below is not None else "down",
            within_weeks=min(max(rule.for_weeks, 4), 26),
        ),
        escalate=False,
    )
    drafter.ground.shown += [idea.title, idea.observation, idea.rationale]  # code wrote these
    return idea
