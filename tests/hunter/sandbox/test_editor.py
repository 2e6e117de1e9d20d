import os
from types import SimpleNamespace

import pytest

from bot.errors import CountersignError
from bot.hunter.sandbox.editor import EditorCall, edit
from bot.languages.language import WORK


@pytest.fixture
def repo(tmp_path):
    (tmp_path / "repo").mkdir()
    (tmp_path / "repo/a").write_bytes(b"one\r\ntwo\r\ncaf\xe9")
    return tmp_path.resolve() / "repo"


@pytest.fixture
def call(repo):
    def call(command, path, **rest):
        return edit(SimpleNamespace(path=repo), EditorCall(command=command, path=path, **rest))

    return call


def test_edits_keep_line_ends_and_odd_bytes(call, repo):
    call("str_replace", f"{WORK}/a", old_str="one\ntwo", new_str="1\n2")
    call("insert", "a", insert_line=0, insert_text="0\n")
    call("insert", "a", insert_line=4, insert_text="end")
    assert (repo / "a").read_bytes() == b"0\r\n1\r\n2\r\ncaf\xe9\r\nend"
    assert call("view", "a", view_range=[4, -1]) == "     4\tcaf\ufffd\n     5\tend"


def test_a_new_file_is_listed_and_a_linked_folder_is_not_entered(call, repo):
    call("create", "src/b", file_text="b")
    (repo / "out").symlink_to(repo.parent)
    assert call("view", WORK) == "a\nout\nsrc\nsrc/b"


@pytest.mark.parametrize("command", ["view", "create"])
@pytest.mark.parametrize(
    "path", ["../canary", "{out}/canary", "link", "up/canary", "loop/../link", "pipe", "a\0"]
)
def test_nothing_outside_is_reached(call, repo, command, path):
    canary = repo.parent / "canary"
    canary.write_text("canary")
    for name, target in {"link": canary, "up": "..", "loop": "loop"}.items():
        (repo / name).symlink_to(target)
    os.mkfifo(repo / "pipe")
    with pytest.raises(CountersignError):
        call(command, path.format(out=repo.parent), file_text="spoilt")
    assert canary.read_text() == "canary"


@pytest.mark.parametrize(
    ("command", "path", "rest", "said"),
    [
        ("view", "gone", {}, "No such file"),
        ("view", "a", {"view_range": [9, 12]}, "1 to 3"),
        ("create", "b", {}, "file_text"),
        ("str_replace", "a", {"old_str": "o"}, "2 times"),
        ("str_replace", "a", {"old_str": "six"}, "isn't in the file"),
        ("insert", "a", {"insert_line": 9, "insert_text": "x"}, "0 to 3"),
    ],
)
def test_a_mistake_is_explained(call, command, path, rest, said):
    with pytest.raises(CountersignError, match=said):
        call(command, path, **rest)
