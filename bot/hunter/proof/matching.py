"""Finds the same test in two runs, when its name holds a position, a time or a random value."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping

_VARIES = re.compile(r" #\d+$|#\d\d\b|\[.*\]|[\w.:+-]*\d[\w.:+-]*|\b[a-f]{4,}\b")


def family(name: str) -> str:
    """Returns a test's name without the parts that may differ from one run to the next."""
    unit, *titles = name.split("::")
    # A title that is one word is the name of a function, in which a digit is no accident.
    steady = (re.match(r"([^\W\d]\w*(?=$|[\[/]| #\d))?(.*)", t, re.DOTALL) for t in titles)
    return "::".join([unit, *((t[1] or "") + _VARIES.sub("", t[2]) for t in steady if t)])


def match_tests(
    tests: Mapping[str, str],
    others: Mapping[str, str],
    is_retitled: Callable[[str], bool] = lambda name: False,
) -> dict[str, str]:
    """Maps the names of one run's tests to their names in another, given each test's state.

    No two tests get the same name, so a family that has lost a member still shows the loss.
    """
    if tests.keys() == others.keys():
        return {}
    families: defaultdict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, names in enumerate((tests, others)):
        for name in names:
            families[family(name)][side].append(name)

    matched: dict[str, str] = {}
    taken: set[str] = set()

    def pair(ours: list[str], theirs: list[str], key: Callable[[str, str], object]) -> None:
        free = defaultdict(list)
        for name in reversed(theirs):
            if name not in taken:
                free[key(name, others[name])].append(name)
        for name in ours:
            if name not in matched and (twins := free[key(name, tests[name])]):
                matched[name] = twins.pop()
                taken.add(matched[name])

    for ours, theirs in families.values():
        if len(theirs) > len(ours):  # A new row may have taken the number of an old one.
            pair(ours, theirs, lambda name, state: (name, state))
            pair(ours, theirs, lambda name, state: state)
        pair(ours, theirs, lambda name, state: name)
        pair(ours, theirs, lambda name, state: None)
    retitled = [name for name in tests if name not in matched and is_retitled(name)]
    pair(retitled, list(others), lambda name, state: (name.partition("::")[0], state))
    return matched
