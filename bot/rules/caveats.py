"""Words the caveats that go with a rule's verdict: data that was not read, and items left out."""

from collections.abc import Iterable, Sequence

from bot.rules.evaluate import Evaluation, LeftOut
from bot.rules.history import History, week_label
from bot.text.wording import count, listed, quoted


def caveats(history: History, evaluations: Iterable[Evaluation]) -> list[str]:
    """Returns sentences on unread data, and on the items that each rule's present state omits."""
    return unread_notes(history) + [
        f"{each.rule.id} leaves out {_describe_items(each.left_out_now)}."
        for each in evaluations
        if each.left_out_now
    ]


def unread_notes(history: History) -> list[str]:
    """Returns sentences naming the files, keys and drafts that were not read into the history."""
    remarks = {
        "These keys are not read": history.unread.keys,
        "These drafts or private items are not counted": history.unread.drafts,
    }
    files = [
        f"{quoted(name)} is not read, as it isn't a .jsonl file: `countersign import` brings it in."
        for name in history.unread.files
    ]
    return files + [
        f"{remark}: {listed([f'{quoted(name)} ({where})' for name, where in places.items()], 30)}."
        for remark, places in remarks.items()
        if places
    ]


def left_out_note(evaluation: Evaluation) -> str | None:
    """Returns a sentence naming the items left out of any week of an evaluation, latest first."""
    return f"Left out: {_describe_items(evaluation.left_out, 30)}." if evaluation.left_out else None


def _describe_items(left_out: Sequence[LeftOut], most: int = 10) -> str:
    names = [
        f"{quoted(each.id)} (no {' or '.join(each.unknown)} in {_weeks(each)})" for each in left_out
    ]
    return f"{count(len(names), 'items')} with unknown figures: {listed(names, most)}"


def _weeks(left_out: LeftOut) -> str:
    first, last = week_label(left_out.weeks[0]), week_label(left_out.weeks[-1])
    return last if first == last else f"{count(len(left_out.weeks), 'weeks')}, {first} to {last}"
