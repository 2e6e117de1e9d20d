import json
from contextlib import suppress
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.admin.importer.legacy_proposals import read_proposal
from bot.admin.importer.options import ImportOptions
from bot.errors import InputError
from bot.proposals.patch import Patch
from bot.proposals.record import Proposal
from bot.rules.strategy import parse_strategy
from bot.text.decode import read_document
from tests.support import samples
from tests.support.site import write_files

DATA = "domains/blog/data"
ROW = '{"date":"2026-05-14","id":"7","views":40}\n'
GA4 = "# Start date: 20260401\n# End date: 20260514\nPage path,Views\n/me/articles/a,40\n/me,9\n"
DIFF = "## Diff\n\n```diff\n@@ -9,9 +9,9 @@\n-Keep titles short.\n+Keep titles long.\n```\n"
OLD = {
    "data/article-performance.jsonl": ROW,
    "data/snapshot-2026-05-14.json": "{}",
    "data/strategist-2026-05-11.md": "Let us wait and see.\n".encode("utf-16"),
    "data/queue/a.json": "{}",
    "data/evolution/EVO-0001.md": f"---\nstatus: rejected\nreason_if_rejected: No.\n---\n{DIFF}",
    "data/evolution/EVO-0002.md": (
        f"# EVO-0002: Longer\n\n- **Status**: Rejected\n- **Date**: 2026-03-07\n\n"
        f"## Rationale\n\nLong is good.\n\n## Rejection reason\n\nStill no.\n\n{DIFF}"
    ),
    "data/evolution/EVO-0003.md": f"Status: rejected - never\n\n{DIFF}",
    "data/evolution/EVO-0004.md": DIFF,
    "data/evolution/EVO-0009.md": f"---\nstatus: proposed\n---\n{DIFF}",
}


@pytest.fixture
def site(make_site):
    return make_site(state={})


def bring(site, files, *flags, name=None):
    """Imports the first of these files, or the folder `name`."""
    write_files(site.root.parent / "old", files)
    path = site.root.parent / "old" / (next(iter(files)) if name is None else name)
    return site("import", path, "--domain", "blog", *flags)


def test_stored_values_are_kept_and_each_row_is_accounted_for(site):
    bring(site, {"a.jsonl": ROW + ROW.replace("7", "8") + ROW.replace("7", "9")})
    table = "id,views,likes\n7,41,\n8,40,\n9,40,2\n10,,1\n"
    result = bring(site, {"b.csv": table}, "--date", "2026-05-14", "--json").json
    assert result["rows"] == {"new": 1, "completed": 1, "known": 1, "differed": 1}
    assert result["kept"] == ["7 on 2026-05-14"]
    items = site.open().domain("blog").history(site.state).items
    assert [item.columns["views"] for item in items] == [[40], [40], [40], [None]]


def test_a_dry_run_shows_the_rows_and_stores_nothing(site):
    (row,) = bring(site, {"a.jsonl": ROW}, "--dry-run", "--json").json["read"]
    assert (row["views"], row["reactions"]) == (40, None)
    assert site.state.commit is None


@pytest.mark.parametrize(("codec", "name"), [("utf-8", "UTF-8"), ("cp932", "Shift-JIS")])
def test_the_encoding_that_was_taken_is_named(site, codec, name):
    table = "date,id,title,views\n2026-05-14,a,Git入門,1\n".encode(codec)
    result = bring(site, {"a.csv": table}, "--dry-run", "--json").json
    assert result["read"][0]["title"] == "Git入門"
    assert result["notes"][0].startswith(f"Read as {name}: `a.csv`.")


def test_one_bad_file_stops_the_whole_import(site):
    result = bring(site, OLD | {"data/evolution/EVO-0010.md": "\nStatus: rejectd"}, name="")
    assert result.code == 2
    assert "EVO-0010.md:2" in result.err
    assert site.state.commit is None


def test_a_folder_comes_in_whole_and_once(site):
    site.put({f"{DATA}/snapshot-2026-05-14.json": '{"total_views": 1}'})
    result = bring(site, OLD, name="")
    assert "differs: snapshot-2026-05-14.json" in result.out
    assert "Left out: queue." in result.out
    assert "Read as UTF-16: `strategist-2026-05-11.md`." in result.out
    state = site.state
    assert state.read(f"{DATA}/snapshot-2026-05-14.json") == b'{"total_views": 1}'
    assert site.open().domain("blog").logs(state)[0].lines == ("Let us wait and see.",)
    assert state.read(f"{DATA}/evolution/imported/EVO-0004.md").decode() == DIFF
    site.wait(days=1)
    assert bring(site, OLD, name="data").code == 0
    assert site.state.commit == state.commit


def test_old_proposals_keep_their_status_text_and_reasons(site):
    bring(site, OLD, name="")
    listed = site("proposals", "list", "--json").json
    assert {p["id"]: (p["status"], p["reason_if_rejected"]) for p in listed["proposals"]} == {
        "EVO-0001": ("rejected", "No."),
        "EVO-0002": ("rejected", "Still no."),
        "EVO-0003": ("rejected", "never"),
        "EVO-0004": ("stale", None),
        "EVO-0009": ("open", None),
    }
    assert listed["muted"] == ["blog/titles"]
    for each in listed["proposals"]:
        assert "+Keep titles long." in site("proposals", "show", each["id"]).out
    assert "Long is good." in site("proposals", "show", "2").out


def test_an_open_one_is_never_merged_but_can_be_rejected(site):
    bring(site, OLD, name="")
    assert site.gate() == (0, {})
    assert site("proposals", "approve", "9", typing="y\n").code == 1
    assert site.read().decode() == samples.STRATEGY
    assert site("proposals", "reject", "9", "--reason", "Old", typing="").code == 0


def test_ids_never_collide_and_todays_records_come_in_too(make_site):
    site = make_site()
    site("evolve")
    own = site.state.read(f"{DATA}/evolution/EVO-0001.md")
    bring(site, OLD | {"data/evolution/EVO-0005.md": own.replace(b"-0001", b"-0005")}, name="")
    assert site.state.read(f"{DATA}/evolution/EVO-0001.md") == own
    assert site.proposal("EVO-0010").reason_if_rejected == "No."
    assert site.state.index.take_id("EVO") == "EVO-0011"
    copy, original = site.proposal("EVO-0005"), site.proposal("EVO-0001")
    for name in ("title", "themes", "opened", "expected", "sections"):
        assert getattr(copy, name) == getattr(original, name)
    assert site("evolve").code == 0


def test_ga4_joins_a_platforms_ids_and_owns_up_to_its_period(make_site):
    zenn = '[model]\nname = "none"\n[domains.blog]\nplatform = "zenn"\nusername = "me"\n'
    site = make_site(settings=zenn, state={})
    article = {"id": 7, "path": "/me/articles/a", "published_at": "2026-03-01T09:00:00+09:00"}
    files = {"ga4.csv": GA4, "zenn.json": json.dumps({"articles": [article]})}
    flags = "--articles", site.root.parent / "old/zenn.json", "--dry-run", "--json"
    assert "--as-lifetime" in bring(site, files, *flags).err
    result = bring(site, files, *flags, "--as-lifetime").json
    assert [(row["id"], row["views"]) for row in result["read"]] == [("7", 40)]
    assert "taken as lifetime views" in " ".join(result["notes"])


STRATEGY = parse_strategy(samples.STRATEGY, samples.PATH)
LINES = "---|status: applied|date: 2026-01-02|## Diff|# T|```|@@|-Avoid questions.|+x| |--- a|+++ b"


@given(lines=st.lists(st.sampled_from(LINES.split("|")) | st.text(max_size=6), max_size=14))
def test_any_old_record_opens_or_is_an_input_error(tmp_path, lines):
    path, old = tmp_path / "EVO-0001.md", None
    path.write_text("\n".join(lines), encoding="utf-8")
    with suppress(InputError):
        old = read_proposal(
            path,
            read_document(path).text,
            "blog",
            STRATEGY,
            ImportOptions(),
            datetime(2026, 1, 1, tzinfo=UTC),
        )
    if old:
        Proposal.parse(old.proposal.to_markdown(), old.proposal.patch, "stored")
        Patch.parse(old.proposal.patch)
