import subprocess

import pytest

from tests.support import samples
from tests.support.site import countersign, git, spawn, write_files

METRICS = "domains/blog/data/article-performance.jsonl"


def test_bad_settings_change_nothing(site):
    refs = git(site.root, "show-ref")
    (site.root / "countersign.toml").write_text("[model]\nnmae = 'none'\n")

    result = site("evolve")

    assert (result.code, git(site.root, "show-ref")) == (2, refs)
    assert (
        "countersign.toml:2: there is no setting `model.nmae`. Did you mean `name`?" in result.err
    )


@pytest.mark.parametrize("command", [["evolve"], ["audit", "domains/blog"]])
def test_a_bad_rule_block_is_named_by_file_and_line(site, command):
    site.commit({samples.PATH: samples.STRATEGY.replace("for_weeks", "for_week")})
    result = site(*command)
    assert (result.code, site.statuses()) == (2, [])
    assert f"{samples.PATH}:29" in result.err
    assert "`for_weeks`" in result.err


@pytest.mark.parametrize("command", [["evolve"], ["audit", "domains/blog"]])
def test_a_bad_metrics_line_is_named_by_file_and_line(site, command):
    content = samples.starving() + '{"date": "2026-06-28", "id": "1", "views": "many"}\n'
    site.put({METRICS: content})
    result = site(*command)
    assert (result.code, site.statuses(), site.state.read(METRICS).decode()) == (2, [], content)
    assert f"{METRICS}:21" in result.err


@pytest.mark.parametrize(
    ("words", "says"),
    [
        (["evolve", "--domain", "blgo"], "Did you mean blog?"),
        (["evolve", "--date", "03/04/2026"], "ambiguous"),
        (["proposals", "show", "EVO-0009"], "no proposal"),
        (["audit", "nowhere"], "no strategy.md"),
    ],
)
def test_bad_usage_exits_2(site, words, says):
    result = site(*words)
    assert (result.code, says in result.err) == (2, True)


def test_outside_a_workspace_it_says_how_to_get_one(tmp_path):
    result = countersign("-C", tmp_path, "gate")
    assert (result.code, "there is no countersign.toml" in result.err) == (2, True)


def test_audit_needs_no_workspace_and_findings_do_not_change_its_status(tmp_path):
    files = {"strategy.md": samples.STRATEGY, "data/article-performance.jsonl": samples.starving()}
    write_files(tmp_path, files)

    result = countersign("audit", tmp_path, "--json", "--as-of", "2026-06-21")

    assert (result.code, result.json["version"], result.json["as_of"]) == (0, 1, "2026-06-21")
    assert [finding["kind"] for finding in result.json["findings"]] == ["starved"]


@pytest.mark.parametrize(
    "words",
    [["--help"], ["run"], ["hunt"], ["status"], ["todo", "list"], ["audit", "domains/blog"]],
)
def test_commands_that_need_no_sdk_import_none(site, monkeypatch, words):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    process = spawn("-C", site.root, *words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    imported = {row.rpartition("|")[2].strip() for row in process.communicate()[1].splitlines()}
    assert (process.returncode, "typer" in imported) == (0, True)
    assert not imported & {"anthropic", "github", "githubkit"}


def test_a_name_in_capitals_is_read_or_refused_but_never_passed_over(make_site):
    files = {"domains/other/strategy.MD": "# Other\n", "todo/locked/a.MD": "Do it.\n"}
    site = make_site(files=files, state={METRICS.replace("jsonl", "JSONL"): samples.starving()})
    assert site("audit", "domains/blog", "--json").json["rules"][0]["state"] == "starved"
    assert "domains/other/strategy.md" in site("evolve").err
    assert "end it in .md" in site("todo", "list").err


def test_an_ascii_terminal_gets_escapes_and_no_traceback(site, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    process = spawn("-C", site.root, "status", stdout=subprocess.PIPE)
    assert ("\\xd7" in process.communicate()[0], process.returncode) == (True, 0)
