import pytest

from bot.errors import ServiceError
from bot.hunter.sandbox.checkout import PreparedRepo
from bot.settings.hunt import RepoHunt
from tests.support.hunting import commit, make_repo
from tests.support.site import git


def test_checkouts_share_nothing(prepare, sh):
    prepared = prepare(setup="echo kept | tee made /sandbox/deps/lib")
    with prepared.checkout() as first:
        sh(first, "echo spoilt | tee -a a.txt made /sandbox/deps/lib; mkdir x; chmod 0 x")
        sh(first, "test ! -w /sandbox/objects")
        with prepared.checkout() as second:
            assert sh(second, "cat a.txt made /sandbox/deps/lib") == "one\nkept\nkept\n"


def test_a_checkout_is_restored_without_writing_what_is_unchanged(prepare, sh):
    prepared = prepare(setup="cd /sandbox/deps; mkdir a b; echo 1 | tee a/kept a/edited b/moved")
    listing = "cd /sandbox; find deps repo -printf '%p %m %y\\n' | sort; cat deps/*/*"
    with prepared.checkout() as first:
        before, kept = sh(first, listing), (first.root / "deps/a/kept").stat().st_ctime_ns
        edit = "echo 2 > a/edited; touch -r a/kept a/edited"  # with the same size and time
        sh(first, f"rm a.txt; mkfifo a.txt; cd ../deps; {edit}; mv b c; ln -s c b; chmod 0 c")
    with prepared.checkout() as second:
        assert sh(second, listing) == before
        assert (second.root / "deps/a/kept").stat().st_ctime_ns == kept


def test_a_stopped_hunts_checkouts_are_swept_and_a_running_ones_are_not(
    prepare, tmp_path, monkeypatch
):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with prepare().checkout() as running:
        left = tmp_path / "countersign-checkouts-stopped"
        (left / "seed").mkdir(parents=True)
        prepare()
        assert (left.exists(), running.path.exists()) == (False, True)


def test_tags_and_submodules_are_checked_out(needs_sandbox, mirror, origin, stack, sh, tmp_path):
    inner = make_repo(tmp_path / "inner", {"data.txt": "inside\n"})
    commit(origin.path, {"a.txt": ""})
    git(origin.path, "tag", "-am", "One", "v1")
    for name in ("sub", "gone"):
        git(origin.path, "-c", "protocol.file.allow=always", "submodule", "add", str(inner), name)
    git(origin.path, "update-index", "--cacheinfo", f"160000,{'1' * 40},gone")
    git(origin.path, "commit", "-qm", "Add submodules")
    repo = stack.enter_context(PreparedRepo.open(mirror, mirror.fetch("main"), RepoHunt()))
    with repo.checkout() as checkout:
        assert sh(checkout, "git describe --abbrev=0; cat sub/data.txt") == "v1\ninside\n"
        assert (checkout.take_patch(), repo.missing_submodules) == (b"", ["gone"])


def test_what_set_up_made_or_changed_is_no_part_of_the_work(open_checkout, sh):
    hook = "echo false > .git/hooks/pre-commit; chmod +x .git/hooks/*"
    checkout = open_checkout(
        setup=f"mkdir gen; touch gen/x lock; echo no > a.txt; rm b.txt; {hook}"
    )
    assert (checkout.take_patch(), sh(checkout, "git status --short")) == (b"", "")
    sh(checkout, "test -e gen/x && git commit --allow-empty -m Work")


def test_a_git_that_set_up_installs_is_not_the_one_we_run(open_checkout, sh):
    checkout = open_checkout(
        setup="mkdir /sandbox/deps/bin; ln -s /bin/false /sandbox/deps/bin/git"
    )
    sh(checkout, "echo new > a.txt")
    patch = checkout.take_patch()
    checkout.reset()
    checkout.apply(patch)


def test_credentials_reach_set_up_and_nothing_after_it(open_checkout, sh, monkeypatch):
    granted = {
        "NPM_TOKEN": "hunter2-token",
        "INDEX": "https://me:hunter2-pass@registry.example/simple",
        "NODE_ENV": "development",
    }
    for name, value in (granted | {"OTHER": "hunter2-other"}).items():
        monkeypatch.setenv(name, value)
    setup = 'test "$NPM_TOKEN" -a -z "$OTHER" && env | tee .npmrc ~/x a.txt /sandbox/deps/cache'
    checkout = open_checkout(setup=setup, install_env=list(granted))
    assert "hunter2" not in sh(checkout, "env; grep -rh '' /sandbox/{repo,deps,home} -I")
    sh(checkout, "test ! -e .npmrc && grep -q NODE_ENV=development /sandbox/deps/cache")


def test_a_failed_set_up_shows_its_end_without_secrets(prepare, monkeypatch):
    monkeypatch.setenv("LOGIN", "hunter2-token")
    with pytest.raises(ServiceError, match=r"refused \[secret\]") as caught:
        prepare(setup="seq 9999; echo refused $LOGIN; exit 4", install_env=["LOGIN"])
    assert caught.value.reason == "setup-failed"


def test_a_hung_set_up_is_stopped(prepare):
    with pytest.raises(ServiceError, match="took over"):
        prepare(setup="sleep 600", setup_minutes=0.005)
