"""Works out, from a repository's files, how to install its dependencies and run its tests."""

import json
import re
import shlex
import tomllib
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, Literal

from bot.errors import InputError
from bot.hunter.sandbox.environment import PROGRAMS, VENV
from bot.settings.hunt import RepoHunt

Language = Literal["python", "node", "go", "rust", "other"]
Read = Callable[[str], str]

_PYTEST = "python -m pytest"
_MAKE_VENV = f"python3 -m venv {VENV}"
_PIP = f"{VENV}/bin/python -m pip install --quiet"
_USES_PIP = re.compile(r"\b(pip3?|poetry|pipenv|pdm)\b")
_REQUIREMENTS = re.compile(
    r"((dev|tests?)[-_])?requirements([-_.](dev|tests?|testing))?\.txt"
    r"|requirements/(base|common|dev|tests?|testing)\.txt|tests?/requirements\.txt"
)
_PYTHON_TEST = re.compile(r"(^|/)(test_[^/]*|[^/]*_tests?|tests?)\.py$")
_NODE_TEST = re.compile(r"(^tests?/.*|[._-]test)\.[cm]?js$")
_VENDORED = re.compile(r"(^|/)(vendor|node_modules|third_party)/")
_OTHER_RUNNER = re.compile(r"\b(node|np[mx]|pnpm|yarn|go|cargo)\b")
_TEST_GROUPS = ("dev", "test", "tests", "testing")
_NODE_DEPENDENCIES = ("dependencies", "devDependencies", "optionalDependencies", "workspaces")


@dataclass(frozen=True)
class Commands:
    language: Language
    setup: str | None
    verify: str


def detect(
    files: Collection[str],
    read: Read,
    settings: RepoHunt,
    has_pytest: Callable[[], bool] = lambda: False,
) -> Commands:
    """`has_pytest` says whether the machine has it, and is asked only if nothing is installed."""
    found = _detect(files, read, settings.verify, has_pytest)
    verify = settings.verify or found.verify
    if not verify:
        raise InputError(
            "No Python, Node, Go or Rust project was found at the top of the repository",
            remedy="Set `verify`, and `setup` if it needs one, under [hunt.repos] in the settings.",
            reason="no-verify-command",
        )
    setup = found.setup if settings.setup is None else settings.setup.strip() or None
    if settings.setup and _USES_PIP.search(settings.setup):
        setup = f"{_MAKE_VENV} && {setup}"  # the machine's own Python is read-only
    return Commands(found.language, setup, verify)


def _detect(
    files: Collection[str], read: Read, verify: str | None, has_pytest: Callable[[], bool]
) -> Commands:
    # Projects in any language keep a requirements.txt for their docs, or a script or two.
    tests_python = any(_PYTHON_TEST.search(p) and not _VENDORED.search(p) for p in files)
    may_run_python = tests_python or (verify and not _OTHER_RUNNER.search(verify))
    setup = _python_setup(files, read)
    if setup and may_run_python:
        return Commands("python", setup, _PYTEST)
    if "go.mod" in files:
        needs_modules = "require" in read("go.mod") and "vendor/modules.txt" not in files
        # Building once here fills the cache that every checkout is given a copy of.
        setup = "go mod download && (go test -run '^$' ./... || true)" if needs_modules else None
        return Commands("go", setup, "go test ./...")
    if "Cargo.toml" in files:
        # Even with no dependencies: the lock file that it makes would otherwise be in every patch.
        return Commands("rust", "cargo fetch", "cargo test --no-fail-fast")
    has_python = any(path.endswith(".py") for path in files)
    package = _parsed(json.loads, read("package.json")) if "package.json" in files else {}
    if (
        _has_test_script(package)
        or ("package.json" in files and not has_python)
        or (any(map(_NODE_TEST.search, files)) and not tests_python)
    ):
        return _node(files, package)
    if setup:
        return Commands("python", setup, _PYTEST)
    if has_python:
        return Commands("python", None, _PYTEST if verify or has_pytest() else _unittest(files))
    return Commands("other", None, "")


def _python_setup(files: Collection[str], read: Read) -> str | None:
    pyproject = _parsed(tomllib.loads, read("pyproject.toml")) if "pyproject.toml" in files else {}
    wanted = _python_wanted(files, read, pyproject)
    with_pip = f"{_MAKE_VENV} && {_PIP} {shlex.join([*wanted, 'pytest'])}"
    if "uv.lock" in files:
        extras = "".join(f" --extra {name}" for name in _test_extras(pyproject))
        with_uv = f"uv sync --frozen --all-groups{extras} && uv pip install --python {VENV} pytest"
        return f"if command -v uv >/dev/null; then {with_uv}; else {with_pip}; fi"
    return with_pip if wanted else None


def _python_wanted(files: Collection[str], read: Read, pyproject: dict[str, Any]) -> list[str]:
    """Arguments for pip."""
    wanted = []
    for path in sorted(filter(_REQUIREMENTS.fullmatch, files)):
        if re.search(r"^\s*[^#\s]", read(path), re.MULTILINE):
            wanted += ["-r", path]
    project, extras = _table(pyproject, "project"), _test_extras(pyproject)
    has_src = any(path.startswith("src/") for path in files)
    if "setup.py" in files or "build-system" in pyproject or (project and has_src):
        wanted += ["-e", f".[{','.join(extras or _TEST_GROUPS)}]"]
    else:  # an application, which may not be installable
        wanted += _strings(project.get("dependencies"))
        for name in extras:
            wanted += _strings(project["optional-dependencies"][name])
    for name in _TEST_GROUPS:
        wanted += _strings(_table(pyproject, "dependency-groups").get(name))
        poetry = _table(pyproject, "tool", "poetry", "group", name, "dependencies")
        wanted += list(poetry)
    return wanted


def _test_extras(pyproject: dict[str, Any]) -> list[str]:
    extras = _table(pyproject, "project", "optional-dependencies")
    return [name for name in _TEST_GROUPS if name in extras]


def _unittest(files: Collection[str]) -> str:
    for folder in ("tests", "test"):
        # Discovery doesn't enter a folder that isn't a package.
        if f"{folder}/__init__.py" not in files and any(p.startswith(f"{folder}/") for p in files):
            return f"python -m unittest discover -v -s {folder}"
    return "python -m unittest discover -v"


def _node(files: Collection[str], package: dict[str, Any]) -> Commands:
    if "pnpm-lock.yaml" in files:
        manager, setup = "pnpm", _through_corepack("pnpm", "install --frozen-lockfile")
    elif "yarn.lock" in files:
        frozen = "--immutable" if ".yarnrc.yml" in files else "--frozen-lockfile"
        manager, setup = "yarn", _through_corepack("yarn", f"install {frozen}")
    else:
        locked = "package-lock.json" in files or "npm-shrinkwrap.json" in files
        manager, setup = "npm", f"npm {'ci' if locked else 'install'} --no-audit --no-fund"
    installs = "pnpm-workspace.yaml" in files or any(map(package.get, _NODE_DEPENDENCIES))
    runner = manager if installs else "npm"
    verify = f"{runner} test" if _has_test_script(package) else "node --test"
    return Commands("node", setup if installs else None, verify)


def _through_corepack(manager: str, arguments: str) -> str:
    enable = f"mkdir -p {PROGRAMS} && corepack enable --install-directory {PROGRAMS} {manager}"
    return f"command -v {manager} >/dev/null || {{ {enable}; }} && {manager} {arguments}"


def _has_test_script(package: dict[str, Any]) -> bool:
    script = _table(package, "scripts").get("test")
    return isinstance(script, str) and "no test specified" not in script


def _parsed(parse: Callable[[str], Any], text: str) -> dict[str, Any]:
    """A broken manifest counts as empty: the tests will say what is wrong with it."""
    try:
        return _table(parse(text))
    except ValueError:
        return {}


def _table(value: Any, *keys: str) -> dict[str, Any]:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def _strings(value: Any) -> list[str]:
    return [item for item in value if isinstance(item, str)] if isinstance(value, list) else []
