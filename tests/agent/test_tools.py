import pytest

from bot.agent.tools import MAX_OUTPUT_CHARACTERS, Result, Tool, ToolError, web_search
from bot.errors import InputError
from tests.agent.roles import Words, echo


@pytest.mark.parametrize("arguments", [{}, {"text": 3}, ["text"]])
def test_bad_input_never_reaches_the_tool(arguments):
    assert echo(pytest.fail).call(arguments).is_error


@pytest.mark.parametrize("kind", [ToolError, InputError])
def test_our_errors_become_results(kind):
    def refuse(words):
        raise kind("no such rule", remedy="Name another.")

    assert echo(refuse).call({"text": "x"}) == Result("no such rule. Name another.", True)


def test_long_output_keeps_both_ends():
    text = echo().call({"text": f"start{'x' * 100_000}end"}).text
    assert (text[:5], text[-3:]) == ("start", "end")
    assert len(text) < MAX_OUTPUT_CHARACTERS + 50


def test_a_secret_that_lies_across_the_cut_is_removed(monkeypatch):
    monkeypatch.setenv("SOME_TOKEN", "hunter2-hunter2")
    output = "x" * (MAX_OUTPUT_CHARACTERS // 2 - 10) + "hunter2-hunter2" + "x" * 100_000
    assert "hunter2" not in echo().call({"text": output}).text


def test_no_output_is_said_in_words():
    assert echo().call({"text": ""}).text == "(no output)"


def test_the_apis_own_tools_are_sent_without_a_schema():
    bash = Tool("bash", "", Words, str, api_type="bash_20250124")
    assert bash.definition() == {"type": "bash_20250124", "name": "bash"}
    assert web_search(3).definition() == {
        "type": "web_search_20260318",
        "name": "web_search",
        "allowed_callers": ["direct"],
        "max_uses": 3,
    }
