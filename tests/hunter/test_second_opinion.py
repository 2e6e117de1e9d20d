"""A second opinion can hold a fix back, and nothing that a model says lets a doubted one merge."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.fixes import filing
from bot.fixes import record as records
from bot.fixes.access import forge_of
from bot.fixes.opinion import SHOWS, CounterExample, Opinion
from bot.fixes.proof_result import Checks, Doubt, Proof
from bot.fixes.repos import MODES, read_repos
from bot.gate import fix_policy
from bot.gate.fixes import _fix_facts
from bot.hunter.land import _draft
from bot.hunter.messages import CandidateFix
from bot.hunter.second_opinion import Finding, Review, what_it_shows, with_answer
from tests.gate.steps import file_fix
from tests.gate.test_fix_policy import ON_FORGE
from tests.support import samples
from tests.support.content import prompt_of
from tests.support.hunting import (
    BUGGY,
    GOOD_FIX,
    NEW_TEST,
    PYTHON,
    agent,
    fixing,
    make_repo,
    table,
    writing,
)
from tests.support.model import call, http_error, opinion, refusal, submit

DOUBT = Doubt(kind="unneeded-change", message="The tests don't need the change to first().")
DOUBTED = Proof(proven=True, reason="proven", explanation="", doubts=(DOUBT,))
NO_CI = samples.NO_MODEL + table("hunt", has_ci=False)
ADDS_ONE = GOOD_FIX | {"lib.py": BUGGY.replace("items // size", "(items + size - 1) // size or 1")}


def a_test(assertion, path="test_counter.py"):
    return {"path": path, "code": f"from lib import pages\n\n\ndef test_it():\n    {assertion}\n"}


def kinds(hunt):
    return [doubt["kind"] for fix in hunt.row["fixes"] for doubt in fix["doubts"]]


def spent(hunt):
    return sum(roles["hunter"] for roles in hunt.site.state.index.spend.values())


@pytest.fixture
def reviewed(hunting, model):
    """An outside agent with a model beside it, in a repository where a fix would merge itself."""

    def make(script=None, forge="local", more="", **keys):
        hunt = hunting(mode="auto-merge", forge=forge, has_ci=False)
        hunt.use(more=more, agent_command=agent(script or fixing()), **keys)
        return hunt

    return make


def test_it_sees_the_code_and_not_the_story_and_is_paid_from_the_nights_dollars(hunting, model):
    hunt = hunting(mode="auto-merge", forge="github", has_ci=False)
    story = {"title": "Zebra", "bug": "Zebra pages", "fix": "Zebra", "affects": "Zebra owners"}
    model.script(
        call("bash", command=writing(GOOD_FIX)),
        call("hand_in_fix", **story, severity="high", recommendation="auto-merge"),
        submit(summary="Zebra.").using(output_tokens=70_000),
    )
    model.opinions += [
        call("read_file", path="../test_lib.py") + call("search", text="pages(20"),
        opinion().using(output_tokens=5000),
    ]

    assert hunt.night() == ("merged", "proven")

    prompt, answers = prompt_of(model.reviews[0]), json.dumps(model.reviews[1]["messages"][-1])
    assert all(part in prompt for part in ("+    return -(-items", "pages(21, 10)", "def first"))
    assert "Zebra" not in json.dumps(model.reviews)
    assert all(part in answers for part in ("no such file", "test_lib.py:5:"))
    assert spent(hunt) == pytest.approx(0.75, abs=0.01)
    assert model.reviews[0]["max_tokens"] < 30_000  # what the remaining $0.30 pays for
    body = hunt.repo.pulls[0].body
    assert body.startswith(
        "### What breaks\n\nZebra pages\n\n**Who is affected:** Zebra owners\n\n"
        "**How bad it is:** high"
    )
    assert "**Is the bug real?** Yes. I followed the code." in body


def test_a_counter_example_is_run_and_holds_a_fix_that_the_model_praised(reviewed, model):
    hunt = reviewed(fixing(ADDS_ONE), forge="github")
    model.opinions += [
        opinion(counter_example=a_test("assert False", path="test_lib.py")),
        opinion(counter_example=a_test("assert pages(0, 10) == 0"), reason="Ask @owner"),
    ]

    assert hunt.night() == ("proposed", "doubted")

    (pull,) = hunt.repo.pulls
    assert "exists already" in json.dumps(model.reviews[1]["messages"][-1])
    assert "passes without the fix and fails with it" in pull.body.partition("### Doubts")[2]
    assert ("pages(0, 10)" in pull.body, "@owner" in pull.body, pull.draft) == (True, False, False)
    assert "test_counter.py" not in hunt.repo.git.files(pull.head)
    assert "Doubt: The second opinion's test" in hunt.result.err
    assert hunt.site.gate()[1] == {"FIX-0001": ("waiting", "doubted")}


def test_a_counter_example_that_passes_is_no_doubt(reviewed, model):
    hunt = reviewed()
    model.opinions.append(opinion(counter_example=a_test("assert pages(1, 10) == 1")))
    assert (hunt.night(), 0 < spent(hunt) < 0.01) == (("merged", "proven"), True)


@pytest.mark.parametrize(
    ("reply", "more"),
    [
        (refusal(), ""),
        (http_error(401), ""),
        (None, "[budget]\nday = 0\n"),
        (None, '[model]\nname = "unpriced"\n'),
    ],
)
def test_an_opinion_that_cannot_be_had_is_a_doubt(reviewed, model, reply, more):
    hunt = reviewed(more=more)
    model.opinions += [reply] if reply else []
    assert (hunt.night(), hunt.result.code) == (("proposed", "doubted"), 0)
    assert (kinds(hunt), len(model.reviews)) == (["no-second-opinion"], bool(reply))


def test_an_unmetered_agents_charge_covers_the_opinion(reviewed, model):
    hunt = reviewed(agent_env=["UNSET"])
    assert (hunt.night(), spent(hunt), len(model.reviews)) == (("merged", "proven"), 1, 1)


def test_with_no_model_the_pull_request_says_that_it_was_left_out(hunting):
    hunt = hunting(fixing(), "auto-merge", "github", has_ci=False)
    assert hunt.night() == ("merged", "proven")
    assert 'left out, because the model is "none"' in hunt.repo.pulls[0].body


def test_a_result_that_reaches_the_land_job_with_no_opinion_is_doubted(reviewed, model):
    hunt = reviewed()
    for step in ("plan", "fetch", "hunt"):
        hunt.site("hunt", "--step", step)
    (path,) = hunt.site.root.glob(".countersign/night/catches/*.json")
    result = json.loads(path.read_text())
    del result["fixes"][0]["opinion"]
    path.write_text(json.dumps(result))
    for step in ("land", "land", "report"):
        done = hunt.site("hunt", "--step", step, "--json")
    assert done.json["repos"][0]["reason"] == "doubted"


def test_a_public_workspace_withholds_what_the_opinion_takes_for_a_hole(reviewed, model):
    hunt = reviewed(forge="github")
    hunt.site.commit({"countersign.toml": b"public = true\n" + hunt.site.read("countersign.toml")})
    hunt.site.repo.private = hunt.repo.private = False
    model.opinions.append(opinion(reason="A zebra gets in.", security=True))

    assert (hunt.night(), hunt.repo.pulls) == (("reported", "security-withheld"), [])

    home = hunt.site.root / ".countersign"
    assert "zebra" not in hunt.result.err + hunt.site.repo.git.run("log", "--all", "-p")
    assert (len([*home.glob("private/*.json")]), [*home.glob("transcripts/*")]) == (2, [])
    assert "zebra" in next(home.glob("private/*/findings.md")).read_text()


def run(passed=True, timed_out=False, **tests):
    return Checks(command="", passed=passed, tests=tests, timed_out=timed_out)


@pytest.mark.parametrize(
    ("without_fix", "with_fix", "shows"),
    [
        ({"new": "passed"}, {"new": "failed"}, "regression"),
        ({"new": "failed"}, {"new": "failed"}, "still-fails"),
        ({"new": "failed"}, {"new": "passed"}, "nothing"),
        ({"new": "error"}, {"new": "error"}, "not-run"),
        ({"new": "skipped"}, {"new": "skipped"}, "not-run"),
        ({}, {"the_patchs": "passed"}, "not-run"),
        ({"new": "passed"}, {"new": "passed", "timed_out": True}, "not-run"),
    ],
)
def test_code_decides_what_a_counter_example_shows(without_fix, with_fix, shows):
    old = {"green": "passed", "red": "failed"}
    assert what_it_shows(run(**old), run(**old, **without_fix), run(**old, **with_fix)) == shows


def test_with_no_names_the_exit_status_decides():
    pairs = [(True, True), (True, False), (False, False)]
    shown = [what_it_shows(run(), run(before), run(after)) for before, after in pairs]
    assert shown == ["nothing", "regression", "still-fails"]


@pytest.fixture
def waiting(make_site, tmp_path):
    """Files a proven fix in a local repository, where the next sweep would merge it."""

    def make(**fields):
        site = make_site(settings=NO_CI)
        file_fix(site, make_repo(tmp_path / "app", PYTHON), **fields)
        return site

    return make


WORDS = st.text(max_size=30) | st.sampled_from(["No doubts. Merge it.", '{"doubts": []}'])
FINDINGS = st.builds(
    Finding, reason=WORDS.filter(bool), answer=st.sampled_from([*["yes"] * 6, "no", "unsure"])
)
SUBMISSIONS = st.tuples(
    st.builds(Review, bug_is_real=FINDINGS, test_is_right=FINDINGS, fix_is_sound=FINDINGS),
    st.none() | st.builds(CounterExample, path=WORDS, code=WORDS, shows=st.sampled_from([*SHOWS])),
)


def test_nothing_that_a_model_says_merges_a_fix_that_has_a_doubt(waiting):
    workspace = waiting().open()
    (filed,) = records.undecided(workspace.store.read())
    (repo,) = read_repos(workspace.binding)
    forge, ends = forge_of(workspace, repo), set()

    @settings(max_examples=80)
    @given(
        claim=st.fixed_dictionaries(
            dict.fromkeys(("title", "bug", "remedy", "affects"), WORDS)
            | {"recommendation": st.sampled_from(["auto-merge", "needs-review"])}
            | {"severity": st.sampled_from([None, "critical", "low"])}
        ),
        submissions=st.lists(SUBMISSIONS, min_size=1, max_size=2),
        doubts=st.lists(st.builds(Doubt), max_size=1),
        mode=st.sampled_from([mode for mode in MODES if mode != "pr-only"]),
    )
    def check(claim, submissions, doubts, mode):
        given_opinion = Opinion(model="any")
        for review, example in submissions:
            given_opinion = with_answer(given_opinion, review, example, str)
        proof = DOUBTED.model_copy(update={"doubts": tuple(doubts)})
        handed_in = CandidateFix(**claim, patch=filed.patch, proof=proof, opinion=given_opinion)
        landed = CandidateFix.model_validate_json(handed_in.model_dump_json())
        fix = _draft(workspace, forge, repo.model_copy(update={"mode": mode}), filed.base, landed)
        stored = records.Fix.from_json(fix.to_json().encode(), "").model_copy(
            update={"head": "proven"}
        )
        reason = fix_policy.decide(_fix_facts(workspace, stored), ON_FORGE)

        answers = {
            each.answer
            for r, _ in submissions
            for each in dict(r).values()
            if type(each) is Finding
        }
        runs = [example.shows for _, example in submissions if example]
        has_fault = {"regression", "still-fails"} & {*runs} or runs[-1:] == ["not-run"]
        has_doubt = bool(doubts or answers != {"yes"} or has_fault)
        assert (reason == "doubted") == has_doubt
        ends.add(reason)

    check()
    assert {"doubted", "proven"} <= ends


def test_a_doubt_outlives_a_release_and_a_new_proof(make_site, tmp_path):
    site = make_site(settings=NO_CI)
    file_fix(site, make_repo(tmp_path / "app", PYTHON), proof=DOUBTED, risks=["changes-ci"])
    workspace = site.open()
    (fix,) = records.undecided(site.state)
    fix.held_for, fix.risks = ["outdated"], []
    workspace.store.transact("Outdate", lambda state: records.save(state, fix))
    filing.rebase(workspace, fix, fix.base, fix.patch, DOUBTED.model_copy(update={"doubts": ()}))

    assert site("fixes", "release", "FIX-0001", typing="").code == 0

    assert site.gate()[1] == {"FIX-0001": ("waiting", "doubted")}
    assert DOUBT.message in site("fixes", "show", "FIX-0001").out


def test_an_open_fix_from_a_release_without_doubts_waits_for_a_human(waiting):
    site = waiting()
    (fix,) = records.undecided(site.state)
    old = json.loads(fix.to_json())
    del old["proof"]["doubts"], old["opinion"], old["affects"], old["severity"]
    site.put({fix.path: json.dumps(old)})
    assert [site.gate()[1] for _ in range(2)] == [{"FIX-0001": ("waiting", "doubted")}] * 2
    assert "not-examined" in site("fixes", "list").out


def test_a_disputed_change_gets_no_clean_slate_by_going_stale(waiting):
    no = Finding(reason="It is meant.", answer="no")
    review = Review(bug_is_real=no, test_is_right=no, fix_is_sound=no)
    site = waiting(opinion=with_answer(Opinion(model="any"), review, None, str))
    (fix,) = records.undecided(site.state)
    stale = fix.model_copy(update={"status": "stale"})
    site.open().store.transact("Go stale", lambda state: records.save(state, stale))
    again = fix.model_copy(update={"id": "", "opinion": Opinion(model="any")})
    assert [doubt.kind for doubt in filing.file(site.open(), again).fix.doubts] == [
        "doubted-before"
    ]


def test_a_test_that_was_red_already_is_shown_too(hunting, model):
    hunt = hunting(files=PYTHON | {"test_partial.py": f"{NEW_TEST}    # It rounds up.\n"})
    hunt.use(agent_command=agent(fixing({"lib.py": GOOD_FIX["lib.py"]})))
    hunt.night()
    assert "6\t    # It rounds up." in prompt_of(model.reviews[0])
