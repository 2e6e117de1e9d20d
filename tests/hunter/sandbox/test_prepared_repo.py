import pytest

from bot.errors import ServiceError


def test_checkouts_share_nothing(prepare, sh):
    prepared = prepare(setup="echo kept | tee made /sandbox/deps/lib")
    with prepared.checkout() as first:
        sh(first, "echo spoilt | tee -a a.txt made /sandbox/deps/lib; mkdir x; chmod 0 x")
        sh(first, "test ! -w /sandbox/objects")
        with prepared.checkout() as second:
            assert sh(second, "cat a.txt made /sandbox/deps/lib") == "one\nkept\nkept\n"
    assert not first.root.exists()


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


@pytest.mark.parametrize(
    ("tool", "name", "text"),
    [
        ("git", "tests/test_a.py", "import unittest as u\nclass T(u.TestCase):\n def test(s): 1"),
        ("node", "a.test.js", "require('node:test')('works', () => {})"),
    ],
    ids=["python", "node"],
)
def test_a_repository_with_no_manifest_is_tested_as_it_is(
    prepare, sh, needs_tool, tool, name, text
):
    needs_tool(tool)
    prepared = prepare({name: text}, verify=None)
    assert (prepared.commands.setup, list(prepared.files)) == (None, [name])
    with prepared.checkout() as checkout:
        sh(checkout, prepared.commands.verify)
