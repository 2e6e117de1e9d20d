"""`strategist-DATE.md`: the plan and each rule's decision as front matter, and then in prose."""

from collections.abc import Sequence

from bot.content.plans import Topic
from bot.roles.strategist.briefing import describe
from bot.roles.strategist.situation import Situation
from bot.rules.evaluate import Evaluation, State
from bot.rules.logs import Decision, LoggedRule, PlanLog
from bot.text import escape, frontmatter


def decisions(
    situation: Situation, topics: Sequence[Topic], *, has_model: bool
) -> list[LoggedRule]:
    return [
        LoggedRule(
            id=evaluation.rule.id,
            hash=evaluation.rule.hash,
            state=evaluation.state,
            in_force=evaluation.in_force,
            require=evaluation.rule.require,
            decision=_decision(evaluation, topics, has_model),
        )
        for evaluation in situation.evaluations
    ]


def to_markdown(
    situation: Situation, topics: Sequence[Topic], rules: Sequence[LoggedRule], notes: Sequence[str]
) -> str:
    fields = {"date": situation.day, "topics": [t.model_dump() for t in topics], "rules": rules}
    lines = [f"# Plan for {situation.domain.name}, {situation.day}", "", "## Topics", ""]
    for number, topic in enumerate(topics, 1):
        labels = ", ".join(
            filter(None, [topic.format, "written" if topic in situation.kept else ""])
        )
        said = " ".join(filter(None, [topic.title, labels and f"({labels})", topic.angle]))
        lines.append(f"{number}. {escape.markdown_line(said, 700)}")
    lines += ["", "## Rules", ""] if rules else []
    for evaluation, rule in zip(situation.evaluations, rules, strict=True):
        lines.append(
            f"- {escape.markdown_line(describe(evaluation), 700)} Decision: {rule.decision}."
        )
    lines += ["", "## Notes", *(f"\n{escape.markdown(note)}" for note in notes)]
    header = PlanLog.model_validate(fields).model_dump(mode="json")
    return frontmatter.join(header, "\n".join(lines) + "\n")


def _decision(evaluation: Evaluation, topics: Sequence[Topic], has_model: bool) -> Decision:
    rule = evaluation.rule
    if not evaluation.in_force:
        return Decision.DEFERRED if evaluation.state == State.STARVED else Decision.NOT_DUE
    if rule.require:
        return Decision.MET if rule.require.is_met(topics) else Decision.UNSATISFIABLE
    # Only a model can follow advice in prose.
    return Decision.DEFERRED if rule.then and not has_model else Decision.MET
