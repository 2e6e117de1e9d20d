"""The table of languages, and helpers that combine all languages' patterns.

This package sits below `gate` and `fixes`, which must tell tests and build files from source and
may never import the hunter. It describes commands and runs none.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from importlib import import_module
from typing import TypeVar

from bot.languages.language import Language

T = TypeVar("T")

# A folder that holds projects in several languages has them tried in this order.
_MODULES = ("python", "go", "rust", "javascript")
LANGUAGES: list[Language] = [import_module(f"{__name__}.{name}").LANGUAGE for name in _MODULES]


def path_pattern(pattern_of: Callable[[Language], str], shared: str = "") -> re.Pattern[str]:
    """Joins `shared` and each language's path pattern, to search a path with."""
    return re.compile(rf"(^|/)(?:{any_of(pattern_of, shared)})$", re.VERBOSE | re.DOTALL)


def text_pattern(pattern_of: Callable[[Language], str], shared: str = "") -> re.Pattern[str]:
    """Joins `shared` and each language's text pattern, to search code or output with."""
    return re.compile(any_of(pattern_of, shared), re.VERBOSE | re.MULTILINE)


def any_of(pattern_of: Callable[[Language], str], shared: str = "") -> str:
    """Returns a verbose regular expression that matches `shared` or any language's pattern."""
    return "|".join(f"(?:{each})" for each in (shared, *map(pattern_of, LANGUAGES)) if each)


def all_names(names_of: Callable[[Language], Iterable[str]], shared: str = "") -> tuple[str, ...]:
    """Returns the words of `shared`, followed by the names that each language lists."""
    return (*shared.split(), *(name for language in LANGUAGES for name in names_of(language)))


def all_entries(mapping_of: Callable[[Language], Mapping[str, T]]) -> dict[str, T]:
    """Returns the entries of each language's mapping, in one mapping."""
    return {key: value for each in LANGUAGES for key, value in mapping_of(each).items()}


TASK_READERS = all_entries(lambda each: each.task_files)
_TEST_FILE = path_pattern(
    lambda each: each.test_paths,
    r"(tests?|__tests__|__snapshots__|__mocks__|__fixtures__|testdata)/.* | ^specs?/.*",
)


def is_test(path: str) -> bool:
    """Whether the convention of any language makes `path` a test, or a test's data."""
    return _TEST_FILE.search(path) is not None


def language_of(path: str) -> Language | None:
    """Returns the language that a file is written in, going by its suffix."""
    return next((language for language in LANGUAGES if path.endswith(language.suffixes)), None)
