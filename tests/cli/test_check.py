"""`check` and `prove`, with real installers, runners and servers. Some download packages."""

import json
import sys

import pytest

from tests.support.hunting import GOOD_FIX, NODE, NODE_FIX, PYTHON, commit, make_repo
from tests.support.site import countersign, git

pytestmark = pytest.mark.usefixtures("needs_sandbox")

USES_SIX = {"test_a.py": "import six\n\ndef test_a():\n    assert six.PY3\n"}
PROJECT = '[project]\nname = "shop"\nversion = "1"\nrequires-python = ">=3.9"\n'
USES_A_PACKAGE = {"a.test.js": "require('node:test')('a', () => require('is-number'));"}


def package(**keys):
    return json.dumps({"name": "shop", "scripts": {"test": "node --test"}} | keys)


@pytest.fixture
def check(tmp_path):
    def check(files, *flags):
        result = countersign("check", make_repo(tmp_path / "shop", files), "--json", *flags)
        assert result.code == (0 if result.json["passes"] else 1)
        return result.json

    return check


def counts(found):
    return {each["path"]: (each["passed"], each["failed"]) for each in found["projects"]}


def test_a_red_suite_in_a_second_language_is_found(check):
    red = NODE | {"partial.test.js": NODE_FIX["partial.test.js"]}
    files = {f"api/{path}": text for path, text in PYTHON.items()}
    found = check(files | {f"web/{path}": text for path, text in red.items()})
    assert (found["reason"], counts(found)) == ("checks-failing", {"api": (1, 0), "web": (1, 1)})


def test_a_repository_in_no_known_language_says_so_in_json_too(check):
    assert check({"main.c": ""})["reason"] == "no-verify-command"


def test_a_repository_with_no_tests_does_not_pass(check):
    assert check({"lib.py": ""})["reason"] == "no-tests"


@pytest.mark.parametrize(
    ("files", "installer"),
    [
        ({"pyproject.toml": f"{PROJECT}[dependency-groups]\ntest = ['six']\n"}, "uv pip"),
        (
            {"pyproject.toml": "[tool.poetry]\npackage-mode = false\ndependencies.six = '*'\n"},
            "poetry",
        ),
        (
            {
                "pyproject.toml": f"{PROJECT}[dependency-groups]\nci = ['six']\n",
                ".github/workflows/ci.yml": "on: push\njobs:\n  test:\n"
                "    steps: [{run: uv run --group ci pytest}]\n",
            },
            "uv sync",
        ),
    ],
    ids=["uv pip", "poetry", "uv sync"],
)
def test_pythons_installers(check, files, installer):
    (project,) = check(USES_SIX | files)["projects"]
    assert (project["passed"], project["setup"].startswith(installer)) == (1, True)


@pytest.mark.parametrize(
    "manager", ["pnpm@9.15.9", "yarn@1.22.22+sha1.ac34549e6aa8e7ead463a7407e1c7390f61a6610"]
)
def test_nodes_package_managers(check, needs_tool, manager):
    needs_tool("node")
    manifest = package(packageManager=manager, dependencies={"is-number": "7.0.0"})
    (project,) = check(USES_A_PACKAGE | {"package.json": manifest})["projects"]
    assert (project["passed"], project["verify"]) == (1, f"{manager.partition('@')[0]} test")


def test_a_modern_yarn_installs_through_the_proxy(check, needs_tool):
    needs_tool("node")
    manifest = package(packageManager="yarn@4.5.0", dependencies={"is-number": "7.0.0"})
    files = USES_A_PACKAGE | {"package.json": manifest}
    assert counts(check(files, "--setup", "yarn install --no-immutable")) == {".": (1, 0)}


def test_the_checkout_is_tested_and_not_the_published_release(check):
    files = {
        "pyproject.toml": '[build-system]\nrequires = ["flit_core"]\n'
        'build-backend = "flit_core.buildapi"\n'
        '[project]\nname = "six"\nversion = "0.1"\ndescription = "Not the real one"\n',
        "src/six.py": "IS_OURS = True\n",
        "tests/test_a.py": "import six\n\ndef test_a():\n    assert six.IS_OURS\n",
    }
    assert check(files, "--setup", "uv pip install six")["passes"]


def test_neither_our_virtualenv_nor_our_colour_variables_reach_the_tests(check):
    verify = f'test ! -e {sys.prefix}/pyvenv.cfg && test -z "$NO_COLOR$FORCE_COLOR"'
    assert check({"a.txt": ""}, "--verify", verify)["passes"]


def test_a_missing_variable_is_named_with_the_setting_to_paste(check):
    found = check({"test_a.py": "import os\n\ndef test_a():\n    assert os.environ['SHOP_URL']\n"})
    assert found["reason"] == "tests-cannot-start"
    assert 'verify = "export SHOP_URL=VALUE && python -m pytest"' in found["explanation"]


SERVICES = """\
on: push
jobs:
  test:
    services:
      db: {image: "postgres:16", env: {POSTGRES_USER: shop, POSTGRES_DB: orders}}
      cache: {image: redis, ports: ["6380:6379"]}
    steps:
      - run: python -m unittest
"""
USES_SERVICES = """\
import socket, subprocess, unittest

class Servers(unittest.TestCase):
    def test_postgres(self):
        subprocess.run(["psql", "postgres://shop:pw@db/orders", "-c", "create table a ()"], check=1)

    def test_redis(self):
        with socket.create_connection(("localhost", 6380)) as redis:
            redis.sendall(b"PING\\r\\n")
            self.assertEqual(redis.recv(5), b"+PONG")
"""


def test_the_servers_that_ci_names_are_started_in_the_sandbox(check, needs_tool):
    needs_tool("psql")
    needs_tool("redis-server")
    found = check({".github/workflows/ci.yml": SERVICES, "test_a.py": USES_SERVICES})
    assert counts(found) == {".": (2, 0)}


def test_a_fix_is_proven_against_a_fresh_build_and_leaves_the_repository_alone(tmp_path):
    scripts = {"build": "mkdir -p dist; cp lib.js dist", "prepare": "npm run build"}
    files = NODE | {"package.json": package(scripts=scripts | {"test": "node --test"})}

    def on_the_build(files):
        return {path: text.replace("./lib", "./dist/lib") for path, text in files.items()}

    repo = make_repo(tmp_path / "shop", on_the_build(files))
    commit(repo, on_the_build(NODE_FIX))
    before = git(repo, "for-each-ref"), sorted(repo.iterdir())
    result = countersign("prove", repo, "HEAD", "--json")
    assert (result.code, result.json["reason"], result.json["doubts"]) == (0, "proven", [])
    assert (git(repo, "for-each-ref"), sorted(repo.iterdir())) == before


def test_a_fix_in_one_of_two_projects_is_proven_from_a_given_base(tmp_path):
    def inside(folder, files):
        return {f"{folder}/{path}": text for path, text in files.items()}

    repo = make_repo(tmp_path / "shop", inside("api", PYTHON) | inside("web", NODE))
    for path, text in inside("api", GOOD_FIX).items():
        commit(repo, {path: text})
    assert countersign("prove", repo, "HEAD", "--json").json["reason"] == "only-tests"
    result = countersign("prove", repo.as_uri(), "main", "--base", "HEAD~2", "--json")
    assert result.json["turned_green"] == ["api: test_partial::test_partial"]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["check", "{}/missing"], "no such folder"),
        (["check", "{}"], "isn't a git repository"),
        (["prove", "{}/shop", "nope"], "no commit nope"),
        (["prove", "{}/shop", "HEAD"], "--base"),
    ],
)
def test_a_wrong_argument_says_what_to_do(tmp_path, arguments, said):
    make_repo(tmp_path / "shop")
    result = countersign(*(each.format(tmp_path) for each in arguments))
    assert (result.code, said in result.err) == (2, True)
