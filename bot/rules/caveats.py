"""Says what a verdict was reached without, for every place that shows one or acts on one."""

from collections.abc import Iterable, Sequence

from bot.rules.evaluate import Evaluation, LeftOut
from bot.rules.history import History, label_of
from bot.text.wording import count, listed, quoted


def caveats(history: History, evaluations: Iterable[Evaluation]) -> list[str]:
    """Plain sentences on what wasn't read, and on what each rule's present state leaves out."""
    return unread_notes(history) + [
        f"{each.rule.id} leaves out {_items(each.left_out_now)}."
        for each in evaluations
        if each.left_out_now
    ]


def unread_notes(history: History) -> list[str]:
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
    """A sentence on the items that were left out of any week, the latest first."""
    return f"Left out: {_items(evaluation.left_out, 30)}." if evaluation.left_out else None


def _items(left_out: Sequence[LeftOut], most: int = 10) -> str:
    names = [
        f"{quoted(each.id)} (no {' or '.join(each.unknown)} in {_span(each)})" for each in left_out
    ]
    return f"{count(len(names), 'items')} with unknown figures: {listed(names, most)}"


def _span(left_out: LeftOut) -> str:
    first, last = label_of(left_out.weeks[0]), label_of(left_out.weeks[-1])
    return last if first == last else f"{count(len(left_out.weeks), 'weeks')}, {first} to {last}"
