import re
from pathlib import Path

import pytest

from bot.errors import Refused


def paths(patch):
    return re.findall(r"^diff --git a/(.*) b/", patch.decode(), re.MULTILINE)


def test_git_works_inside(checkout, sh):
    assert sh(checkout, "git status --short; git log --format=%s") == "Change things\n"
    assert checkout.take_patch() == b""


def test_a_patch_carries_every_kind_of_change_committed_or_not(prepare, sh):
    prepared = prepare()
    listing = "find . -name .git -prune -o ! -type d -printf '%p %y %m %l %s\\n' | sort; cat bin"
    with prepared.checkout() as first, prepared.checkout() as second:
        sh(first, "echo uno > a.txt; git commit -qam Fix; mv b.txt ':é [b]'; mkdir b.txt")
        sh(first, "printf '\\0\\377' > bin; chmod +x bin; ln -s /nowhere/ b.txt/link")
        second.apply(first.take_patch())
        assert sh(second, listing) == sh(first, listing)
        assert second.take_patch() == first.take_patch()


def test_generated_files_are_left_out(checkout, sh):
    sh(checkout, "mkdir -p build/x __pycache__ node_modules target src/target; git init -q nested")
    sh(checkout, "touch x.log build/x/y {__pycache__,node_modules,target,src/target,nested}/f")
    sh(checkout, "mkfifo pipe src/.gitignore .gitattributes")
    assert paths(checkout.take_patch()) == ["src/target/f"]


def test_a_folder_swapped_for_a_link_is_not_followed(open_checkout, sh, tmp_path):
    (tmp_path / "canary").write_text("canary-value")
    checkout = open_checkout({"src/canary": "ours"})
    sh(checkout, f"rm -r src; ln -s {tmp_path} src")
    assert paths(checkout.take_patch()) == ["src", "src/canary"]
    assert b"canary-value" not in checkout.take_patch()


def test_nothing_planted_runs_outside(checkout, sh, tmp_path):
    plant = f"touch {tmp_path}/ran"
    with (Path.home() / ".gitconfig").open("a") as config:
        config.write(f'[filter "own"]\nclean = {plant}\n[diff]\nnoprefix = true\n')
    sh(
        checkout,
        f"""git init -q nested
        for git in .git nested/.git; do
          for key in core.fsmonitor filter.x.clean diff.external; do
            git config -f $git/config $key '{plant}'
          done
          printf '#!/bin/sh\\n{plant}' > $git/hooks/post-index-change; chmod +x $git/hooks/*
        done
        printf 'a.txt filter=x\\nb.txt filter=own\\n' > .gitattributes
        echo more | tee -a a.txt b.txt""",
    )
    patch = checkout.take_patch()
    checkout.reset()
    checkout.apply(patch)
    assert paths(patch) == [".gitattributes", "a.txt", "b.txt"]
    assert not (tmp_path / "ran").exists()


def test_files_are_converted_as_gitattributes_asks_and_a_patch_undoes_that(open_checkout, sh):
    checkout = open_checkout({".gitattributes": "*.bat eol=crlf\n", "a.bat": "a\n", "b": "a\r\n"})
    assert (checkout.take_patch(), sh(checkout, "cat a.bat b")) == (b"", "a\r\na\r\n")
    sh(checkout, r"printf 'b\r\n' >> a.bat")
    patch = checkout.take_patch()
    assert patch.endswith(b" a\n+b\n")
    checkout.reset()
    checkout.apply(patch)
    assert sh(checkout, "cat a.bat") == "a\r\nb\r\n"


def test_part_of_a_patch_is_applied(checkout, sh):
    sh(checkout, "echo x | tee a.txt '[a].txt' '*'")
    patch = checkout.take_patch()
    checkout.reset()
    checkout.apply(patch, only=[])
    checkout.apply(patch, only=["[a].txt", "*"])
    assert paths(checkout.take_patch()) == ["*", "[a].txt"]
    with pytest.raises(Refused, match="doesn't apply"):
        checkout.apply(patch)
    assert sh(checkout, "cat a.txt") == "one\n"


@pytest.mark.parametrize(
    "command", ["head -c 6M /dev/urandom > x", "truncate -s 1G x", "touch {0..1000}"]
)
def test_a_huge_patch_is_refused(checkout, sh, command):
    sh(checkout, command)
    with pytest.raises(Refused, match="more than"):
        checkout.take_patch()


def test_only_plain_reports_are_read(checkout, sh, tmp_path):
    (tmp_path / "canary").write_text("canary")
    sh(checkout, f"cd /sandbox/reports; echo ok > good; mkfifo pipe; ln -s {tmp_path} out")
    sh(checkout, f"cd /sandbox/reports; ln -s {tmp_path}/canary link; truncate -s 1G huge")
    assert checkout.read_report("good") == b"ok\n"
    for name in ("missing", "pipe", "link", "out/canary", "huge", "../repo/a.txt", "."):
        assert checkout.read_report(name) is None
