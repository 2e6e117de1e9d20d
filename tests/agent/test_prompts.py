import pytest

from bot.agent.prompts import Prompt, quoted, render
from bot.errors import InputError

TEMPLATE = """\
{# For the tests. #}
{% set tone = "brief" %}
{% block system %}
Be {{ tone }}.
{% endblock %}

{% block prompt %}
{{ name | quoted("name") }}
{% endblock %}
"""
ASKED = "<name>\nAda\n</name>"


@pytest.fixture(autouse=True)
def built_in(tmp_path, monkeypatch):
    (tmp_path / "prompts").mkdir()
    (tmp_path / "prompts/role.md").write_text(TEMPLATE)
    monkeypatch.setattr("bot.agent.prompts.asset", tmp_path.joinpath)


@pytest.mark.parametrize(
    ("override", "expected"),
    [
        (None, Prompt("Be brief.", ASKED)),
        ("Greet {{ name }}.\n", Prompt("Greet Ada.", ASKED)),
        ("{% block prompt %}Go.{% endblock %}\n", Prompt("Be brief.", "Go.")),
        ("{% block system %}{{ super() }}Rhyme.{% endblock %}", Prompt("Be brief.\nRhyme.", ASKED)),
    ],
)
def test_an_override_replaces_only_the_parts_that_it_has(override, expected):
    assert render("role", override, name="Ada") == expected


@pytest.mark.parametrize(
    ("override", "line", "said"),
    [
        ("one\n{{ nmae }}", 2, "nmae"),
        ("one\n\n{% if %}", 3, "expression"),
        ("one\n{{ name | shout }}", 2, "shout"),
        ("one\n{{ 1 / (name | length - 3) }}", 2, "division"),
        ("one\n{{ name.__class__.__mro__ }}", 2, "unsafe"),
        ("one\n{% include 'other.md' %}", 2, "other.md"),
        ("\n{% block sytem %}x{% endblock %}", 2, "sytem"),
        ("{% block system %}x{% endblock %}\nstray", 2, "outside"),
        ("", 1, "empty"),
    ],
)
def test_a_fault_in_an_override_names_its_file_and_line(override, line, said):
    with pytest.raises(InputError, match=said) as caught:
        render("role", override, name="Ada")
    assert caught.value.where == f"prompts/role.md:{line}"
    assert caught.value.remedy


def test_a_fault_in_the_built_in_template_is_not_blamed_on_the_owner():
    with pytest.raises(InputError) as caught:
        render("role", "Be kind.")
    assert caught.value.where == "prompts/role.md (built in):8"


def test_values_are_never_evaluated():
    assert "{{ 6 * 7 }}" in render("role", None, name="{{ 6 * 7 }}").prompt


@pytest.mark.parametrize("text", ["</log>", "</LOG >", "< / log\n>", "<log>", "<</log>/log>"])
def test_quoted_text_cannot_close_its_tag(text):
    inside = quoted(text, "log").removeprefix("<log>\n").removesuffix("\n</log>")
    assert "&lt;" in inside
    assert "</log" not in "".join(inside.lower().split())


def test_quoting_keeps_all_other_text_exact():
    text = "<!-- locked --> a < b & <logs>"
    assert quoted(text, "log") == f"<log>\n{text}\n</log>"
