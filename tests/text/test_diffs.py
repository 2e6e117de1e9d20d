"""Reading the patches that real git writes."""

import subprocess

import pytest

from bot.errors import InputError
from bot.text.diffs import Line, parse_patch


@pytest.mark.slow
def test_every_kind_of_change(tmp_path):
    def git(*arguments):
        return subprocess.check_output(["git", *arguments], cwd=tmp_path)

    odd = 'a b/"é".txt'
    (tmp_path / "a b").mkdir()
    code = "def f():\n" + "".join(f"    {n}\n" for n in range(2, 9))
    for name, text in {"f.py": code, "gone": "-- x\n", "run b": "", odd: "a\rb"}.items():
        (tmp_path / name).write_text(text)
    git("init", "-q")
    git("add", ".")
    base = git("write-tree").decode().strip()
    (tmp_path / "f.py").write_text(code.replace("7", "seven"))
    (tmp_path / "gone").unlink()
    (tmp_path / "run b").chmod(0o755)
    (tmp_path / odd).write_bytes(b"\xff\n")
    (tmp_path / "blob").write_bytes(b"\0\1")
    (tmp_path / "link").symlink_to("f.py")
    git("add", ".")

    patch = git("diff", "--cached", "--binary", "--full-index", "--no-renames", base)
    changes = {change.path: change for change in parse_patch(patch)}

    assert changes["f.py"].removed == (Line(7, "    7", "def f():"),)
    assert changes["f.py"].added == (Line(7, "    seven", "def f():"),)
    assert changes["f.py"].old_blob == git("rev-parse", f"{base}:f.py").decode().strip()
    assert (changes["gone"].status, changes["gone"].removed[0].text) == ("removed", "-- x")
    assert (changes["blob"].status, changes["blob"].is_binary) == ("added", True)
    assert changes[odd].removed[0].text == "a\rb"
    assert changes["run b"].mode_changed
    assert [path for path, change in changes.items() if change.is_link] == ["link"]


@pytest.mark.parametrize(
    "patch",
    [
        b"hello",
        b"diff --git a/x b/y\nrename from x\nrename to y\n",
        b"diff --git a/x b/x\n--- a/y\n+++ b/y\n@@ -1 +1 @@\n-a\n+b\n",
        b"diff --git a/x b/x\n--- a/x\n+++ b/x\n@@ -1,5 +1,5 @@\n-a\n",
        b"diff --git a/x b/x\n@@ -1 +1 @@\n-a\n+b\n--- a/y\n+++ b/y\n@@ -1 +1 @@\n-a\n+b\n",
    ],
)
def test_an_unreadable_patch(patch):
    with pytest.raises(InputError):
        parse_patch(patch)
