import json

import pytest

from bot.errors import ServiceError
from tests.support.content import prompt_of
from tests.support.hunting import BUGGY, GOOD_FIX, NEW_TEST, PYTHON, writing
from tests.support.model import call, say, submit
from tests.support.site import git

EMPTY_TEST = "from lib import first\n\n\ndef test_empty():\n    assert first([]) is None\n"
SECOND_FIX = {
    "lib.py": BUGGY.replace("items[0]", "items[0] if items else None"),
    "test_empty.py": EMPTY_TEST,
}


def hand_in(title):
    return call(
        "hand_in_fix",
        title=title,
        bug="It is wrong.",
        fix="Now it isn't.",
        recommendation="needs-review",
    )


@pytest.mark.journey("hunter")
def test_each_fix_is_one_proof_and_one_pull_request(hunting, model):
    hunt = hunting(forge="github")
    edit = {
        "command": "str_replace",
        "path": "lib.py",
        "old_str": "items // size",
        "new_str": "-(-items // size)",
    }
    model.script(
        call("str_replace_based_edit_tool", **edit),
        call("bash", command=writing({"test_partial.py": NEW_TEST})),
        hand_in("Count the last page"),
        call("bash", command=writing(SECOND_FIX)),
        hand_in("Allow an empty list"),
        call(
            "name_bug",
            title="A size of zero crashes",
            path="lib.py",
            detail="Unclear what is meant.",
        ),
        submit(summary="Two fixed, one named."),
    )

    assert hunt.night() == ("proposed", "pr-only")

    assert [(pull.title, pull.draft) for pull in hunt.repo.pulls] == [
        ("Count the last page", False),
        ("Allow an empty list", False),
    ]
    assert hunt.repo.read("lib.py", hunt.repo.pulls[1].branch).decode() == SECOND_FIX["lib.py"]
    assert (hunt.row["bugs_found"], hunt.row["bugs_fixed"], hunt.row["proven"]) == (3, 2, True)
    tools = [tool["name"] for tool in model.requests[0]["tools"]]
    assert tools == [
        "bash",
        "str_replace_based_edit_tool",
        "hand_in_fix",
        "name_bug",
        "todo_done",
        "todo_propose",
        "submit",
    ]
    assert [roles["hunter"] for roles in hunt.site.state.index.spend.values()] == [
        pytest.approx(hunt.row["usd"])
    ]

    model.script(submit(summary="Nothing new."))
    assert hunt.night() == ("clean", "nothing-found")
    assert [bug["title"] for bug in hunt.row["named"]] == ["A size of zero crashes"]
    prompt = prompt_of(model.requests[-1])
    assert all(
        part in prompt
        for part in ("Mode: pr-only", "open: Count the last page", "A size of zero", "lib.py")
    )


def test_fixes_that_were_handed_in_outlive_the_budget(hunting, model):
    hunt = hunting(max_turns=3)
    model.script(
        call("bash", command=writing(GOOD_FIX)),
        hand_in("Count the last page"),
        call("bash", command=writing(SECOND_FIX)),
    )

    assert (hunt.night(), hunt.row["proven"], hunt.result.code) == (
        ("proposed", "turn-cap"),
        True,
        1,
    )
    assert git(hunt.repo, "diff", "--name-only", "main", "countersign/FIX-0001").split() == list(
        GOOD_FIX
    )


def test_failing_checks_are_the_nights_scope(hunting, model):
    hunt = hunting(files=PYTHON | {"test_partial.py": NEW_TEST})
    model.script(submit(summary="The test may be wrong."))
    assert hunt.night() == ("reported", "checks-failing")
    assert "test_partial" in prompt_of(model.requests[0]).partition("The checks fail")[2]


def test_changes_that_were_not_handed_in_are_not_dropped_in_silence(hunting, model):
    hunt = hunting()
    model.script(
        call("bash", command=writing(GOOD_FIX)),
        submit(summary="Fixed."),
        hand_in("Fix"),
        submit(summary="Fixed."),
    )
    assert hunt.night() == ("proposed", "pr-only")
    assert "aren't handed in" in json.dumps(model.requests[2]["messages"][-1])


def test_the_models_key_is_not_in_its_shell(hunting, model):
    hunt = hunting()
    model.script(call("bash", command="env; cat /proc/*/environ"), submit(summary="Nothing."))
    hunt.night()
    seen = json.dumps(model.requests[1]["messages"][-1])
    assert ("PATH=" in seen, "ANTHROPIC" in seen) == (True, False)


def test_a_model_that_never_submits_is_not_a_clean_night(hunting, model):
    hunt = hunting()
    model.always(say("All looks fine."))
    assert hunt.night() == ("failed", "no-submission")


def test_tests_that_cannot_start_cost_no_token(hunting, model):
    hunt = hunting(verify="no-such-runner")
    assert (hunt.night(), model.requests) == (("failed", "tests-cannot-start"), [])
    assert [roles["hunter"] for roles in hunt.site.state.index.spend.values()] == [0]


def test_no_sandbox_means_no_hunt(hunting, model, monkeypatch):
    def missing():
        raise ServiceError("bubblewrap isn't installed", reason="no-sandbox")

    monkeypatch.setattr("bot.hunter.hunt.require_sandbox", missing)
    assert (hunting().night(), model.requests) == (("failed", "no-sandbox"), [])


def test_over_the_budget_it_is_skipped(hunting, model):
    assert (hunting(more="[budget]\nday = 0.1\n").night(), model.requests) == (
        ("skipped", "over-budget"),
        [],
    )


def test_a_bug_is_named_only_with_lines_that_are_in_its_file(hunting, model):
    hunt = hunting()
    bug = {"title": "An empty list crashes", "path": "lib.py", "detail": "first([])"}
    model.script(
        call("name_bug", **bug, quote="return items[1]"),
        call("name_bug", **bug, quote="return items[0]", severity="medium"),
        submit(summary="One."),
    )
    assert hunt.night() == ("reported", "bugs-named")
    assert [model.results(n)[0]["is_error"] for n in (1, 2)] == [True, False]
    assert [(bug["quote"], bug["severity"]) for bug in hunt.row["named"]] == [
        ("return items[0]", "medium")
    ]


@pytest.mark.parametrize("answer", ["rm scratch.py", "test -f scratch.py"])
def test_the_agent_hears_of_a_doubt_and_may_mend_or_accept_it(hunting, model, monkeypatch, answer):
    monkeypatch.setattr("bot.hunter.hunt.prove", None)  # The proof from the hand-in is used.
    hunt = hunting(forge="github")
    model.script(
        call("bash", command=writing(GOOD_FIX | {"scratch.py": "import lib\n"})),
        hand_in("Count the last page"),
        call("bash", command=answer),
        hand_in("Count the last page"),
        submit(summary="One fixed."),
    )

    hunt.night()

    assert "scratch-file" in json.dumps(model.requests[2]["messages"][-1])
    assert (hunt.row["bugs_fixed"], hunt.row["proven"]) == (1, True)
    files = hunt.repo.git.run("ls-tree", "--name-only", hunt.repo.pulls[0].branch).split()
    assert ("scratch.py" in files) is answer.startswith("test")
