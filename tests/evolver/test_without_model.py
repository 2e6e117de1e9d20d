from tests.support import samples
from tests.support.samples import PATH, STRATEGY


def test_a_starved_rule_gets_the_smallest_amendment(site):
    result = site("evolve")

    proposal = site.proposal()
    assert (result.code, proposal.status, proposal.theme) == (0, "open", "engagement-floor")
    changed = [row for row in proposal.diff.splitlines() if row[0] in "+-"]
    assert changed == ["-basis: published", "+basis: gained"]
    assert "| Weeks with a verdict | 0 of 19 | 18 of 19 |" in proposal.sections["Backtest"]
    assert "Left out: prose, topic mix, title style" in result.out
    assert site.read().decode() == STRATEGY


def test_sound_rules_give_nothing_to_propose(make_site):
    site = make_site(files={PATH: STRATEGY.replace("basis: published", "basis: gained")})
    result = site("evolve")
    assert (result.code, site.statuses()) == (0, [])
    assert "Nothing to propose" in result.out


def test_a_second_run_files_no_duplicate(site):
    site("evolve")
    held = site("evolve", "--json").run["result"]["held"]
    assert ([each["reason"] for each in held], site.statuses()) == (["theme-open"], ["open"])


def test_a_rejected_amendment_is_not_filed_again(site):
    site("evolve")
    site("proposals", "reject", "EVO-0001", "--reason", "Old articles don't count", typing="")
    site.wait(hours=1)

    result = site("evolve")

    assert (result.code, site.statuses()) == (0, ["rejected"])
    assert "No small amendment that you haven't rejected" in result.out


def test_a_dead_observer_starves_a_rule_and_no_amendment_hides_that(make_site):
    site = make_site(files={PATH: STRATEGY.replace("basis: published", "basis: gained")})
    site.wait(weeks=8)

    result = site("evolve")

    assert "Found (starved)" in result.out
    assert "check that its metrics are still being recorded" in result.out
    assert site.statuses() == []


def test_a_rule_in_a_locked_section_is_refused_with_a_message(make_site):
    locked = STRATEGY.replace("## Exit criteria\n", "## Exit criteria\n<!-- locked -->\n")
    site = make_site(files={PATH: locked})
    record = site("evolve", "--json").run
    assert (record["outcome"], record["reason"], site.statuses()) == (
        "failed",
        "locked-section",
        [],
    )


def test_a_strategy_that_is_not_utf8_is_audited_but_not_patched(make_site):
    site = make_site(files={PATH: STRATEGY.encode("utf-16")})

    assert site("audit", "domains/blog", "--json").json["rules"][0]["state"] == "starved"
    result = site("evolve")
    assert (result.code, site.statuses()) == (1, [])
    assert "Save it as UTF-8" in result.err


def test_uncommitted_edits_are_not_silently_passed_over(site):
    (site.root / samples.PATH).write_text(STRATEGY + "\nMore.\n")
    result = site("evolve")
    assert (result.code, site.statuses()) == (2, [])
    assert "aren't committed" in result.err
