"""One file of each kind is damaged at once, so a crash or a silence on any of them shows."""

import pytest

from tests.stored.test_formats import BRANCH, HERE, files_in, rebuild
from tests.support.site import git

BLOG = "domains/blog/data"
REFERRED_TO = [
    f"{BLOG}/evolution/EVO-0010.md",
    f"{BLOG}/evolution/EVO-0011.patch",
    f"{BLOG}/evolution/EVO-0003.md",
    "todo/proposals/TASK-0001.md",
    "hunts/fixes/owner__app/FIX-0001.patch",
    "runs/2026-06/2026-06-27-observer-blog-1.json",
]
OTHERS = [
    f"{BLOG}/article-performance.jsonl",
    f"{BLOG}/article-performance-2026-06.jsonl",
    f"{BLOG}/strategist-2026-06-27.md",
    f"{BLOG}/snapshot-2026-06-27.json",
    f"{BLOG}/strips.json",
    f"{BLOG}/drafts/2026-06-27-n0001.md",
    f"{BLOG}/queue/2026-06-27-n0001.json",
    f"{BLOG}/queue/done/2026-06-27-n0000.json",
    "domains/shop/data/followed.json",
    "hunts/repos/owner__app.json",
    "hunts/2026-07-25/owner__app.json",
    "hunts/nights/2026-07/2026-07-25-hunter-1-85a3f2578e7e.json",
    "todo/active/T-0005.md",
    "todo/archive/T-0001.md",
]
DAMAGE = {
    "deleted": dict.fromkeys(REFERRED_TO),
    "empty": dict.fromkeys(REFERRED_TO + OTHERS, b""),
    "garbage": dict.fromkeys(REFERRED_TO + OTHERS, b"\x89PNG\r\n\x1a\n\0\0\xff\xfe\x81\0\x9d"),
}


def damaged(root, changes):
    main, state = (files_in(HERE / "format-1b" / branch) for branch in ("main", BRANCH))
    return rebuild(root, main, {p: c for p, c in (state | changes).items() if c is not None})


@pytest.mark.slow
@pytest.mark.parametrize("damage", DAMAGE)
def test_doctor_names_every_bad_file_and_the_rest_is_still_shown(tmp_path, monkeypatch, damage):
    site = damaged(tmp_path / "workspace", DAMAGE[damage])
    monkeypatch.setattr("bot.admin.doctor.local.require_sandbox", lambda: None)
    before = git(site.root, "for-each-ref")

    (check,) = [each for each in site("doctor", "--json").json["checks"] if each["name"] == "state"]

    said = " ".join(finding["message"] for finding in check["findings"])
    assert (check["status"], [path for path in DAMAGE[damage] if path not in said]) == (
        "failed",
        [],
    )
    assert git(site.root, "for-each-ref") == before
    status = site("status")
    assert (status.code, "EVO-0004" in status.out, "FIX-0001" in status.out) == (0, True, True)
    assert "EVO-0004" in site("proposals", "list").out
    assert "T-0006" in site("todo", "list", "--all").out
    assert "evolver" in site("logs").out
