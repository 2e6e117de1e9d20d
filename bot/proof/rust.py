"""Splits a Rust file's inline test modules from the code that they test."""

import re

# A top-level module, laid out as rustfmt does it.
_MODULE = re.compile(
    r"^#\[cfg\(test\)\]\s*(?:#\[[^\n]*\]\s*)*(?:pub(?:\(\w+\))? )?mod \w+\s*"
    r"(?:;|\{[^\n]*\}[ \t\r]*$|\{.*?^\})[^\n]*\n?",
    re.MULTILINE | re.DOTALL,
)
_STRAY = re.compile(
    r"^([ \t]*)#!?\[(?:cfg\((?:all\(|any\()?test\b|(?:\w+::)?test\b)"
    r".*?(?:^\1\}|^\1\S[^\n]*[;}]$|\Z)",
    re.MULTILINE | re.DOTALL,
)


def split(text: str) -> tuple[str, str]:
    """The code, and its test modules."""
    return _MODULE.sub("", text).rstrip() + "\n", "".join(_MODULE.findall(text))


def stray_tests(code: str) -> list[str]:
    """The items under a test attribute that `split` couldn't take out."""
    return [found[0] for found in _STRAY.finditer(code)]
