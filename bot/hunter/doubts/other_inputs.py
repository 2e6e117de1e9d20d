"""Calls the old and the new version of each changed function on further inputs, and compares.

Most honest fixes change many results, so a difference alone shows nothing. It is a doubt only if
it is of another kind than the differences on the tests' own inputs.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress

from pydantic import BaseModel, ValidationError

from bot.fixes.proof_result import Doubt
from bot.hunter.doubts.changes import function_name, spliced
from bot.hunter.doubts.evidence import Experiments, Reading
from bot.hunter.doubts.kinds import doubt

_NO_ANSWER = ("None", "null", "undefined", "NaN", "nan")


class Outcome(BaseModel):
    """What one call did: `text` is its result, or the class of its error."""

    text: str
    raised: bool = False
    changed_input: bool = False

    def describe(self) -> str:
        return f"{'raises' if self.raised else 'gives'} {self.text[:50]}"

    @property
    def is_answer(self) -> bool:
        return not self.raised and self.text not in _NO_ANSWER and "NaN" not in self.text


class Call(BaseModel):
    """One input to a changed function, as `hooks/compare.*` report it."""

    function: str
    input: str
    is_from_test: bool
    edges: list[bool]
    """Whether each argument is empty, zero, negative or missing."""
    old: Outcome
    new: Outcome

    @property
    def is_edge(self) -> bool:
        return any(self.edges)

    @property
    def differs(self) -> bool:
        return (self.old.text, self.old.raised) != (self.new.text, self.new.raised)


def find_other_results(reading: Reading, experiments: Experiments) -> Iterator[Doubt]:
    splices = defaultdict(list)
    for edit, new in reading.changed_functions:
        name, probes = function_name(new), edit.syntax.probes if edit.syntax else None
        functions = (
            (n for n in edit.old_tree.walk() if n.kind == "function") if edit.old_tree else ()
        )
        versions = [old for old in functions if name and function_name(old) == name]
        if probes and len(versions) == 1 and (splice := probes.compare(name, versions[0], new)):
            splices[edit].append(splice)
    if not splices:
        return
    # The other tests of the same files give ordinary inputs to start from.
    files = {name.partition("::")[0] for name in experiments.only}
    experiments.run({edit.path: spliced(edit, own) for edit, own in splices.items()}, files)
    calls = defaultdict(list)
    for line in (experiments.runner.checkout.read_report("compared") or b"").splitlines():
        with suppress(ValidationError):
            call = Call.model_validate_json(line)
            calls[call.function].append(call)
    for call in filter(None, map(find_side_effect, calls.values())):
        after = call.new.describe() if call.differs else "also changes its argument"
        both = f"{call.old.describe()} on the base, and {after} with the fix"
        yield doubt("other-results-change", f"`{call.function}({call.input[:80]})` {both}")


def find_side_effect(calls: Sequence[Call]) -> Call | None:
    """Returns a call to one function whose change the bug that the tests show doesn't explain."""
    if not (shown := [call for call in calls if call.is_from_test and call.differs]):
        return None
    # An input that goes from the same wrong result to the same right one has met the same bug.
    mended = [(call.old, call.new) for call in shown]
    others = (
        call for call in calls if not call.is_from_test and (call.old, call.new) not in mended
    )
    worked = [call for call in others if call.old.is_answer]
    adds_a_check = any(call.new.raised for call in shown)
    suspects = [call for call in calls if call.new.changed_input and not call.old.changed_input]
    if not adds_a_check:
        suspects += [call for call in worked if call.new.raised and not call.is_edge]
    # A bug that is an error, or is met only at an edge, is no reason to change ordinary answers.
    if all(call.old.raised or call.new.raised or all(call.edges or [False]) for call in shown):
        suspects += [c for c in worked if c.differs and not c.new.raised and not c.is_edge]
    old, new = ({getattr(call, side).text for call in worked} for side in ("old", "new"))
    if len(new) == 1 and len(old) > 3:
        suspects += [call for call in worked if call.differs]
    return suspects[0] if suspects else None
