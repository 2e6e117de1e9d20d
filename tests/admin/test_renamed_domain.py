import json

import pytest

from bot.proposals import mutes, record
from tests.stored.test_formats import BRANCH, HERE, files_in, rebuild
from tests.support import content, samples
from tests.support.content import stock, writer
from tests.support.site import git


def rename(site, old="blog", new="journal"):
    git(site.root, "mv", f"domains/{old}", f"domains/{new}")
    settings = site.read("countersign.toml").decode()
    site.commit({"countersign.toml": settings.replace(f"domains.{old}", f"domains.{new}")})


def test_a_renamed_domain_is_reported_and_its_history_follows_the_command(site):
    site("evolve")
    assert site("proposals", "approve", "1", typing="y\n").code == 0
    rename(site)

    run = site("evolve", "--json").run
    assert (run["reason"], run["result"]) == ("orphaned-state", {})
    doctor = site("doctor")
    for shown in (json.dumps(run), site("status").out, doctor.out):
        assert "countersign move-domain blog journal" in shown
    assert doctor.code == 1

    assert [site("move-domain", "blog", "journal").code for _ in range(2)] == [0, 0]
    assert site("status", "--json").json["rules"]["journal"][0]["state"] == "fired"
    assert "move-domain" not in site("doctor").out
    assert site("evolve").code == 0
    site("proposals", "revert", "1", typing="n\n")
    assert site.proposal("EVO-0002").path == "domains/journal/strategy.md"


def test_after_a_move_each_draft_is_posted_once_and_a_locked_topic_still_binds(
    make_site, model, platforms
):
    settings = content.settings(platforms, topics=2, platform="devto", publish="live")
    site = make_site(settings=settings, files=stock(4))
    platforms.now = lambda: site.now
    model.always(writer())
    assert [site(command).code for command in ("plan", "write")] == [0, 0]
    site.wait(hours=13)
    site("publish")
    site.commit({"todo/locked/a.md": "---\nkind: topic\ndomain: blog\n---\nMy own topic\n"})
    rename(site)

    assert site("move-domain", "blog", "journal").code == 0
    site.wait(days=1)
    assert [site("publish").code for _ in range(2)] == [0, 0]

    assert [post["title"] for post in platforms.devto] == content.titles(2)
    site.wait(weeks=1)
    assert "My own topic" in site("plan").out


@pytest.mark.slow
def test_a_move_loses_no_file_though_the_new_name_has_files_already(tmp_path):
    main, state = (files_in(HERE / "format-1b" / branch) for branch in ("main", BRANCH))
    newer = {
        "domains/journal/data/article-performance.jsonl": samples.lines(
            [samples.row("2026-07-20", id="new")]
        ),
        "domains/journal/data/marketer-2026-06-27.md": "Another log.",
    }
    site = rebuild(tmp_path / "workspace", main, state | newer)
    items = {item.id for item in site.open().domain("blog").history(site.state).items}
    statuses, muted = site.statuses(), mutes.muted_everywhere(record.load_all(site.state))
    rename(site)

    result = site("move-domain", "blog", "journal")

    after = site.state
    assert (result.code, "from-blog/data/marketer-2026-06-27.md" in result.out) == (0, True)
    count = sum(path.startswith("domains/blog/") for path in state) + len(newer) - 1  # the strips
    assert (len([*after.walk("domains/journal")]), [*after.walk("domains/blog")]) == (count, [])
    assert {i.id for i in site.open().domain("journal").history(after).items} == items | {"new"}
    assert site.statuses() == statuses
    moved = mutes.muted_everywhere(record.load_all(after))
    assert moved == [name.replace("blog/", "journal/") for name in muted] != []
    assert all(map(after.exists, [*after.index.open.values(), *after.index.listening.values()]))
    assert "publisher/journal" in after.index.last_runs


def test_a_deleted_domain_stops_no_other_and_is_reported_until_it_is_retired(site):
    site.put({"domains/gone/data/article-performance.jsonl": samples.starving()})
    result = site("evolve")
    assert (result.code, "move-domain gone --retire" in result.out) == (0, True)

    assert site("move-domain", "blog", "--retire").code == 2
    assert site("move-domain", "gone", "--retire").code == 0
    assert site("status", "--json").json["problems"] == []


def test_a_proposal_that_was_open_is_made_again_for_the_new_path(site):
    site("evolve")
    rename(site)
    site("move-domain", "blog", "journal")
    assert [site(command).code for command in ("gate", "evolve")] == [0, 0]
    assert site.statuses() == ["stale", "open"]
