"""Small repositories with a real bug, and outside agents that are shell scripts."""

import json
import shlex
import sys

from tests.support.site import git, write_files

BUGGY = """\
def pages(items, size):
    return items // size


def first(items):
    return items[0]
"""
FIXED = BUGGY.replace("items // size", "-(-items // size)")
OLD_TEST = "from lib import pages\n\n\ndef test_full():\n    assert pages(20, 10) == 2\n"
NEW_TEST = "from lib import pages\n\n\ndef test_partial():\n    assert pages(21, 10) == 3\n"
PYTHON = {"lib.py": BUGGY, "test_lib.py": OLD_TEST}
GOOD_FIX = {"lib.py": FIXED, "test_partial.py": NEW_TEST}
# Hunt settings that install nothing, so that they are quick and need no network.
OUR_PYTEST = {
    "setup": "",
    "verify": f"{sys.executable} -m pytest -p no:xdist -p no:hypothesispytest",
    "readable": [sys.prefix, sys.base_prefix],
}

_NODE_TEST = (
    "require('node:test')('%s', () => require('node:assert').equal(require('./lib')(%s), %s));\n"
)
NODE = {
    "package.json": '{"name": "pages", "scripts": {"test": "node --test"}}\n',
    "lib.js": "module.exports = (items, size) => Math.floor(items / size);\n",
    "full.test.js": _NODE_TEST % ("full", "20, 10", 2),
}
NODE_FIX = {
    "lib.js": NODE["lib.js"].replace("floor", "ceil"),
    "partial.test.js": _NODE_TEST % ("partial", "21, 10", 3),
}


def make_repo(folder, files=PYTHON):
    folder.mkdir(parents=True)
    git(folder, "init", "-q")
    commit(folder, files)
    return folder


def commit(folder, files):
    write_files(folder, files)
    git(folder, "add", "--", *files)
    git(folder, "commit", "-qm", "Change something")


def writing(files):
    """A shell script that writes these files."""
    return "".join(
        f"mkdir -p $(dirname {path}); printf %s {shlex.quote(text)} > {path}\n"
        for path, text in files.items()
    )


def verdict(fixed=1, found=None, summary="Count the last page", advice="auto-merge", **more):
    said = {
        "bugs_found": fixed if found is None else found,
        "bugs_fixed": fixed,
        "tests_pass": True,
        **more,
    }
    return (
        f"echo {shlex.quote(json.dumps(said | {'summary': summary, 'recommendation': advice}))}\n"
    )


def fixing(files=GOOD_FIX, **said):
    return writing(files) + verdict(**said)


def agent(script):
    """As a value for `agent_command`. The prompt is the script's $1."""
    return ["sh", "-c", script, "agent"]


def table(name, **keys):
    return f"[{name}]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())
