"""The manual is checked against the code."""

import ast
import re

import pytest

from bot.agent.failures import REMEDIES
from tests.support.site import PROJECT

PAGES = [*sorted(PROJECT.glob("*.md")), *sorted(PROJECT.glob("docs/*.md"))]
SOURCES = [path.read_text() for path in PROJECT.glob("bot/**/*.py")]


def places_of_reasons(node):
    match node:
        case ast.keyword(arg="reason") | ast.Assign(targets=[ast.Name("reason")]):
            return [node.value]
        case ast.Call(func=ast.Attribute(attr="skip")):
            return node.args[:1]
        case ast.Call(func=ast.Name("Admission")):
            return node.args[1:2]
        case ast.Call(func=ast.Name("_landed")):
            return node.args[2:3]
    return []


def reasons_in(source):
    for place in (p for node in ast.walk(ast.parse(source)) for p in places_of_reasons(node)):
        options = [place.body, place.orelse] if isinstance(place, ast.IfExp) else [place]
        texts = (option.value for option in options if isinstance(option, ast.Constant))
        yield from (text for text in texts if re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", text or ""))


def listed_in(page):
    first_cells = re.findall(r"^\| (`[^|]+`) \|", page.read_text(), re.MULTILINE)
    return set(re.findall(r"`([^`]+)`", " ".join(first_cells)))


def test_every_reason_in_the_code_has_a_row():
    used = {reason for source in SOURCES for reason in reasons_in(source)} | set(REMEDIES)
    assert used - set().union(*map(listed_in, PAGES)) == set()


def test_no_row_outlives_its_reason():
    code = "".join(SOURCES)
    assert [
        name for name in listed_in(PROJECT / "docs/reasons.md") if f'"{name}"' not in code
    ] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\(([\w./-]+\.md)(?:#([\w-]+))?\)", page.read_text()):
        headings = re.findall(r"^#+ (.+)", (page.parent / target).read_text(), re.MULTILINE)
        anchors = {
            re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
        }
        assert not anchor or anchor in anchors, f"{target}#{anchor}"
