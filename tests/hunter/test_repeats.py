"""One bug is one pull request, in any words and wherever its code has gone."""

import pytest

from bot.fixes.commits import real_patch
from bot.fixes.duplicates import find_duplicate
from bot.fixes.proof_result import Checks, Proof
from bot.fixes.record import Fix
from bot.git import Git
from bot.hunter.proof.judge import Run
from bot.text.diffs import keep_files, parse_patch, with_paths
from tests.support.hunting import BUGGY, FIXED, NEW_TEST, OLD_TEST, commit, fixing, verdict, writing
from tests.support.site import git

REWORDED = BUGGY.replace("items // size", "(items + size - 1) // size")
PAGES, _, FIRST = BUGGY.partition("\n\n\n")


def test_a_fix_on_other_lines_of_a_moved_file_is_the_same_bug(hunting):
    hunt = hunting(fixing())
    hunt.night()
    git(hunt.repo, "mv", "lib.py", "paging.py")
    commit(hunt.repo, {"test_lib.py": OLD_TEST.replace("lib", "paging")})
    wrapped = (
        BUGGY + "\n\n_full = pages\n\n\ndef pages(n, size):\n    return _full(n + size - 1, size)\n"
    )
    hunt.use(fixing({"paging.py": wrapped, "test_up.py": NEW_TEST.replace("lib", "paging")}))
    assert (hunt.night(), hunt.row["fixes"][0]["id"]) == (("duplicate", "already-open"), "FIX-0001")


def test_a_reverted_fix_never_returns_and_the_agent_is_told(hunting):
    hunt = hunting(fixing(), "auto-merge", has_ci=False)
    assert hunt.night() == ("merged", "proven")
    git(hunt.repo, "revert", "--no-edit", "-m1", "HEAD")
    is_told = 'case "$1" in *"undone by the owner: Count the last"*) ;; *) exit 9;; esac\n'
    hunt.use(is_told + fixing({"lib.py": REWORDED, "test_up.py": NEW_TEST}, summary="Round up"))
    assert (hunt.night(), (hunt.repo / "lib.py").read_text()) == (
        ("duplicate", "already-reverted"),
        BUGGY,
    )


def test_a_comparison_that_runs_out_of_time_is_a_doubt(hunting, monkeypatch):
    hunt = hunting(fixing(), "auto-merge")
    hunt.night()
    late = Run(Checks(command="", passed=False, timed_out=True))
    monkeypatch.setattr("bot.hunter.repeats.run_suites", lambda *_: late)
    test = "from lib import first\n\n\ndef test_empty():\n    assert first([]) is None\n"
    lib = BUGGY.replace("items[0]", "items[0] if items else None")
    hunt.use(fixing({"lib.py": lib, "test_empty.py": test}))
    assert hunt.night() == ("proposed", "doubted")
    assert "not-compared" in [doubt["kind"] for doubt in hunt.row["fixes"][0]["doubts"]]


def test_empty_dotfiles_are_neither_a_patch_nor_news(hunting):
    litter = writing({".bashrc": "", ".agent/settings.json": "\n"})
    hunt = hunting(litter + verdict(0))
    assert [hunt.night()[1] for _ in range(2)] == ["nothing-found", "unchanged"]
    hunt.use(litter + fixing())
    assert hunt.night("--repo", "app") == ("proposed", "pr-only")
    changed = git(hunt.repo, "diff", "--name-only", "main", "countersign/FIX-0001")
    assert changed.split() == ["lib.py", "test_partial.py"]


@pytest.fixture
def repo(tmp_path, starts_processes):
    git(tmp_path, "init", "-q")
    return Git(tmp_path)


def change(repo, parent, files):
    return repo.commit(parent, {p: t and t.encode() for p, t in files.items()}, "Change")


def fix_on(repo, base, files, status="open"):
    patch = real_patch(repo, base, change(repo, base, files))
    proof = Proof(proven=True, reason="proven", explanation="")
    return Fix.model_construct(base=base, patch=patch, status=status, proof=proof)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("status", "since", "path", "is_repeat"),
    [
        ("closed", {"lib.py": None, "src/new.py": f"# New.\n{BUGGY}"}, "src/new.py", True),
        ("closed", {"lib.py": FIRST, "new.py": PAGES}, "new.py", True),
        ("closed", {"lib.py": FIRST}, "twin.py", False),
        ("closed", {"new.py": BUGGY}, "new.py", False),
        ("merged", {"lib.py": f"# We round down.\n{BUGGY}"}, "lib.py", True),
        ("merged", {"lib.py": None, "new.py": BUGGY}, "new.py", True),
        ("merged", {"lib.py": FIXED}, "lib.py", False),
        ("merged", {"lib.py": FIXED, "new.py": BUGGY}, "new.py", False),
    ],
)
def test_a_fix_is_followed_to_where_its_lines_are_now(repo, status, since, path, is_repeat):
    then = change(repo, None, {"lib.py": BUGGY, "twin.py": f"{PAGES}\n"})
    earlier, now = fix_on(repo, then, {"lib.py": FIXED}, status), change(repo, then, since)
    new = fix_on(repo, now, {path: repo.read(now, path).decode().replace("// size", "// (size)")})
    assert (find_duplicate(new, [earlier], repo) is earlier) == is_repeat


@pytest.mark.slow
def test_a_patch_is_cut_and_moved_without_harm_to_its_bytes(repo):
    base = repo.commit(None, {"a.py": b"caf\xe9\r\n", "b.py": b"1\n"}, "Start")
    patch = real_patch(
        repo, base, repo.commit(base, {"a.py": b"th\xe9\r\n", "b.py": b"2\n"}, "Fix")
    )
    moved = with_paths(keep_files(patch, lambda each: each.path == "a.py"), {"a.py": 'é "x".py'})
    assert [each.path for each in parse_patch(moved)] == ['é "x".py']
    assert moved.endswith(b"-caf\xe9\r\n+th\xe9\r\n")
