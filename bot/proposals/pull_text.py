"""The Markdown of a proposal's pull request or issue, including its backtest's table and chart."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from textwrap import wrap

from bot.forge.protocol import APPROVE_LABEL, REJECT_LABEL
from bot.proposals.limits import MAX_CHANGED_LINES
from bot.proposals.record import Proposal
from bot.rules.backtest import LEGEND, Comparison, state_strip
from bot.rules.evaluate import Evaluation, State, Week, left_out_note
from bot.text import escape

DRIFT = "Drift"
OTHER_DOMAINS = "Other domains"
# The sections that a decision needs, with their headings in the pull request. The rest are folded.
_SHOWN = {
    "Observation": "What is wrong",
    "Proposal": "The change",
    DRIFT: "Drift in earlier proposals",
    OTHER_DOMAINS: "In other domains",
    "Backtest": "Backtest",
}
_WEEKS_DRAWN = 104
_STRIP_WIDTH = 26  # half a year, which fits a phone
_COLOURS = {"Before": ("#8c959f", "before: grey"), "After": ("#0969da", "after: blue")}


def pull_body(proposal: Proposal) -> str:
    return _body(
        marker(proposal.id),
        proposal,
        f"**To accept:** approve the review and add the label `{APPROVE_LABEL}`.\n"
        f"**To reject:** add `{REJECT_LABEL}` or close this, and say why in a comment.\n"
        "You may edit the branch first; what you approve is what is merged.",
    )


def issue_body(proposal: Proposal) -> str:
    return _body(
        issue_marker(proposal),
        proposal,
        f"This is over the limit of {MAX_CHANGED_LINES} changed lines, so it can't be a pull "
        "request. If you like the idea, make the edit yourself; either way, close this issue.",
    )


def issue_marker(proposal: Proposal) -> str:
    return marker(proposal.id) + marker(proposal.stamp)


def marker(name: str) -> str:
    """Returns a hidden HTML comment that opens a text of ours, so that a later run can find it."""
    return f"<!-- countersign: {name} -->"


def backtest_section(comparisons: Sequence[Comparison]) -> str:
    """Renders a backtest: for each rule a table, a chart, and weekly states as plain text."""
    if not comparisons:
        return "No rule block changes, so there is nothing to replay."
    return "\n\n".join(map(_rule_backtest, comparisons))


def _body(opening: str, proposal: Proposal, how_to_decide: str) -> str:
    sections = dict(proposal.sections)
    diff = escape.code_block(proposal.diff, "diff")
    sections["Proposal"] = f"{sections.get('Proposal', '')}\n\n`{proposal.path}`\n{diff}".lstrip()
    parts = [opening]
    parts += [f"### {shown}\n\n{sections[h]}" for h, shown in _SHOWN.items() if h in sections]
    parts += [
        f"<details><summary>{heading}</summary>\n\n{text}\n\n</details>"
        for heading, text in sections.items()
        if heading not in _SHOWN
    ]
    return "\n\n".join([*parts, "---", how_to_decide])


def _rule_backtest(comparison: Comparison) -> str:
    both = {"Before": comparison.before, "After": comparison.after}
    sides = {name: evaluation for name, evaluation in both.items() if evaluation}
    weeks = next(iter(sides.values())).weeks
    rule = f"**{escape.markdown_line(comparison.rule_id)}**"
    if not weeks:
        return f"{rule} can't be replayed: there is no complete week of metrics yet."
    strips = [
        "\n".join([name, *wrap(state_strip(evaluation)[-_WEEKS_DRAWN:], _STRIP_WIDTH)])
        for name, evaluation in sides.items()
    ]
    legend = LEGEND.replace("  ", ", ")
    caveats = dict.fromkeys(map(left_out_note, sides.values()))
    return "\n\n".join(
        [
            f"{rule}, replayed from {weeks[0].label} to {weeks[-1].label}:",
            _table(comparison),
            *(escape.markdown_line(text, 2000) for text in caveats if text),
            _chart(sides),
            escape.code_block("\n".join(strips), "text"),
            f"One mark a week: {legend}.",
        ]
    )


def _table(comparison: Comparison) -> str:
    def fired(evaluation: Evaluation) -> list[str]:
        return [week.label for week in evaluation.weeks if week.state == State.FIRED]

    def now(evaluation: Evaluation) -> str:
        value = evaluation.weeks[-1].value
        return evaluation.state + ("" if value is None else f" ({evaluation.rule.show(value)})")

    rows: dict[str, Callable[[Evaluation], str]] = {
        "Weeks with a verdict": lambda e: f"{e.judged} of {len(e.weeks)}",
        "Weeks fired": lambda e: str(len(fired(e))),
        "First fired": lambda e: next(iter(fired(e)), "never"),
        "Now": now,
    }
    lines = ["| | Before | After |", "|---|---|---|"]
    for name, cell in rows.items():
        before, after = (cell(e) if e else "no rule" for e in (comparison.before, comparison.after))
        lines.append(f"| {name} | {before} | {after} |")
    return "\n".join(lines)


def _chart(sides: dict[str, Evaluation]) -> str:
    """Draws a Mermaid chart of running totals, since its lines can't skip a week with no value."""
    is_about_verdicts = len(sides) == 1 or sides["Before"].judged != sides["After"].judged

    def counts(week: Week) -> int:
        return int(week.judged if is_about_verdicts else week.state == State.FIRED)

    lines = {n: list(accumulate(map(counts, e.weeks[-_WEEKS_DRAWN:]))) for n, e in sides.items()}
    palette, key = (", ".join(_COLOURS[name][part] for name in lines) for part in (0, 1))
    length = len(next(iter(lines.values())))
    theme = f'"themeVariables": {{"xyChart": {{"plotColorPalette": "{palette}"}}}}'
    chart = [
        f'%%{{init: {{"xyChart": {{"width": 520, "height": 280}}, {theme}}}}}%%',
        "xychart-beta",
        f'  title "Weeks {"with a verdict" if is_about_verdicts else "fired"} ({key})"',
        f'  x-axis "week" 1 --> {max(length, 2)}',
        f'  y-axis "so far" 0 --> {length}',
        *(f"  line {totals}" for totals in lines.values()),
    ]
    return escape.code_block("\n".join(chart), "mermaid")
