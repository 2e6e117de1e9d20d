"""What a night does with the result of trying a repository."""

from tests.support.hunting import NODE, PYTHON, verdict


def test_a_suite_that_is_not_run_is_named_and_the_night_is_not_clean(hunting):
    browser = {"web/package.json": '{"scripts": {"test": "cypress run"}}', "web/a.test.js": ""}
    hunt = hunting(verdict(0), files=PYTHON | browser)
    assert hunt.night() == ("reported", "tests-not-run")
    assert "cypress run" in hunt.row["not_run"][0]


def test_a_version_that_cannot_be_had_is_refused_by_name_before_the_agent_runs(hunting):
    files = PYTHON | {".python-version": "3.99\n"}
    hunt = hunting("exit 3", files=files, install_hosts=["127.0.0.1"])
    assert hunt.night() == ("failed", "tests-cannot-start")
    assert "Python 3.99, which .python-version asks for" in hunt.row["error"]


def test_the_recipe_that_worked_is_tried_first_the_next_night(hunting, needs_tool, monkeypatch):
    needs_tool("node")
    workflow = "on: push\njobs:\n  test:\n    steps: [{run: jest}]\n"
    hunt = hunting(verdict(0), files=NODE | {".github/workflows/ci.yml": workflow})
    tried = []
    monkeypatch.setattr("bot.hunter.trial._ProjectRunner._say", lambda _, text: tried.append(text))
    for _ in range(2):
        assert hunt.night("--repo", "app") == ("clean", "nothing-found")
    assert [text.split("`")[1] for text in tried if "testing" in text] == [
        "jest",
        *["npm test"] * 2,
    ]
