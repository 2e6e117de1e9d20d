"""Finds deciding tests that don't check what the changed code does, by parsing and by mutation."""

import re
from collections.abc import Callable, Iterator
from pathlib import PurePosixPath

from bot.fixes.proof_result import Doubt
from bot.hunter.doubts.changes import function_name, place, quote, spliced
from bot.hunter.doubts.evidence import Experiments, Reading
from bot.hunter.doubts.kinds import doubt
from bot.hunter.doubts.unneeded import is_remark
from bot.hunter.proof.split_patch import Edit
from bot.languages.syntax import Node, Probes

_ASSERTION_FAILED = re.compile(r"(?i)assert|expect|DID NOT RAISE|operator:|should")
_NO_ERROR_CAME = re.compile(r"(?i)not (raise|throw)|missing expected|(to|should) (throw|reject)")
_PINS_A_VALUE = re.compile(r"(?i)==|equal|\b(in|is)\b|toBe\(|match|contain|include|same|with|close")
_MAY_CHECK = re.compile(r"(?i)assert|expect|should|check|verify|raises|\b(s?t|self)\.(?!end|pass)")


def read_tests(reading: Reading) -> Iterator[Doubt]:
    """Yields the doubts that the text of the deciding tests gives."""
    if all(is_remark(change) and not change.node for change in reading.changes):
        yield doubt("test-misses-code", "the fix changes no code")
    files = "|".join(re.escape(PurePosixPath(e.path).name) for e in reading.patch.fix if e.syntax)
    names = "|".join(re.escape(function_name(f)) for _, f in reading.changed_functions) or "(?!)"
    for edit, test in (*reading.tests, *reading.added_tests):
        if edit.syntax and files and not test.starts_with(edit.syntax.imports):
            pattern = edit.syntax.reads_source.replace("FILE", files).replace("NAME", names)
            if found := re.search(pattern, test.text, re.VERBOSE):
                yield doubt("test-reads-source", f"{place(edit, test)} has `{found[0]}`")
                return
    if checks := _assertions(reading):
        edit, first = checks[0]
        if all(e.syntax and re.search(e.syntax.asks_mock, n.text, re.VERBOSE) for e, n in checks):
            yield doubt("test-asks-mock", f"{place(edit, first)} has {quote(first)}")
        elif all(_is_empty(*check) for check in checks):
            yield doubt("weak-test", f"{place(edit, first)} has only {quote(first)}")


def mutate_code(reading: Reading, experiments: Experiments) -> Iterator[Doubt]:
    """Yields a doubt if the deciding tests pass on wrong results, or on code that can't run."""
    functions = [(e, f) for e, f in reading.changed_functions if e.syntax and e.syntax.probes]
    if not functions or any(_expects_error(edit, test) for edit, test in reading.tests):
        return
    messages = [
        text for name, text in experiments.before.messages.items() if name in reading.deciding
    ]
    if any(map(_NO_ERROR_CAME.search, messages)):
        return
    names = ", ".join(f"`{function_name(function) or edit.path}`" for edit, function in functions)
    is_whole_test = any(n.kind == "function" for _, test in reading.tests for n in test.walk())
    has_no_check = is_whole_test and not any(_MAY_CHECK.search(t.text) for _, t in reading.tests)
    only_crashed = not _failed_a_check(messages)
    checks = [node.text for _, node in _assertions(reading)]
    is_loose = bool(checks) and not any(map(_PINS_A_VALUE.search, checks))
    if has_no_check and only_crashed and not checks:
        yield doubt("weak-test", "it asserts nothing, and only shows that no error is raised")
        return
    wrong = _rewritten(functions, _with_wrong_results)
    if wrong and not experiments.passes_with(wrong):
        return
    if experiments.passes_with(_rewritten(functions, _with_an_abort)):
        yield doubt("test-misses-code", names)
    elif wrong and checks and (only_crashed or is_loose):
        yield doubt("weak-test", f"it still passes when {names} returns a wrong value")


def _assertions(reading: Reading) -> list[tuple[Edit, Node]]:
    return [
        (edit, node)
        for edit, test in reading.tests
        for node in test.walk()
        if edit.syntax
        and node.parent
        and (node.parent.kind == "block" or (node.parent.kind, node.kind) == ("function", "call"))
        and node.starts_with(edit.syntax.assertion)
    ]


def _is_empty(edit: Edit, assertion: Node) -> bool:
    """Whether an assertion holds for nearly any result, or compares a thing with itself."""
    assert edit.syntax
    if re.fullmatch(
        edit.syntax.empty_assertion, assertion.text.rstrip(";"), re.VERBOSE | re.DOTALL
    ):
        return True
    pairs = (n.parts for n in assertion.walk() if n.kind in ("operation", "arguments"))
    sides = [part for part in next(pairs, ()) if part.kind != "token"]
    return len(sides) == 2 and sides[0].shape == sides[1].shape and sides[0].kind == "name"


def _expects_error(edit: Edit, test: Node) -> bool:
    return bool(edit.syntax and re.search(edit.syntax.expects_error, test.text, re.VERBOSE))


def _failed_a_check(messages: list[str]) -> bool:
    """Whether a deciding test failed on an assertion, and not on an error in the code."""
    # A traceback quotes the test's own lines, so only the lines that state an error count.
    lines = [line for text in messages for line in text.splitlines() if not line.startswith(" ")]
    return not lines or any(map(_ASSERTION_FAILED.search, lines))


_Splice = tuple[int, int, str]


def _rewritten(
    functions: list[tuple[Edit, Node]], rewrite: Callable[[Probes, Node], Iterator[_Splice]]
) -> dict[str, str | None]:
    splices: dict[Edit, list[_Splice]] = {}
    for edit, function in functions:
        assert edit.syntax
        assert edit.syntax.probes
        splices.setdefault(edit, []).extend(rewrite(edit.syntax.probes, function))
    return {edit.path: spliced(edit, own) for edit, own in splices.items() if own}


def _with_wrong_results(probes: Probes, function: Node) -> Iterator[_Splice]:
    body = function.parts[-1]
    returns = (n for n in body.walk(skip=("function",)) if n.kind == "return" and n.parts[1:])
    for value in [n.parts[1] for n in returns] if body.kind == "block" else [body]:
        if value.text not in ("this", "self"):  # That only lets calls be chained.
            yield *value.span, probes.wrong_value.replace("VALUE", value.text)


def _with_an_abort(probes: Probes, function: Node) -> Iterator[_Splice]:
    body = function.parts[-1]
    if body.kind != "block":
        yield *body.span, probes.abort
    elif body.parts:
        yield *body.parts[0].span, probes.abort
