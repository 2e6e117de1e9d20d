"""Tells the changes that alter how tests run from those that alter what they test."""

import configparser
import json
import re
import sys
import tomllib
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

from bot.hunter.proof.edit import Edit
from bot.languages import is_test

LAUNCHERS = ("package.json", "Makefile", "makefile", "GNUmakefile", "tox.ini", "justfile")
"""Files through which the verify command may start a script."""

_HARNESS = re.compile(
    r"""
    (^|/)(
        conftest\.py | \.?pytest\.(ini|toml) | tox\.(ini|toml) | noxfile\.py | \.coveragerc
      | (site|user)customize(\.py|/.*) | [^/]*\.(pth|pyc|mk) | [^/]*\.(dist|egg)-info/.*
      | (jest|vitest|vite|ava|karma|playwright|babel)[.-](config|setup|workspace|conf)\.[^/]*
      | \.mocharc[^/]* | mocha\.opts | setupTests\.[^/]* | \.babelrc[^/]* | \.(npm|yarn|tap)rc[^/]*
      | (GNUm|M|m)akefile | [Jj]ustfile | Taskfile\.ya?ml | \.env\.test[^/]* | go\.work
      | (node_modules|\.venv|\.cargo|__mocks__)/.* | nextest\.toml | rust-toolchain(\.toml)?
    )$
    """,
    re.VERBOSE,
)
_RUNNER_MODULES = {"pytest", "_pytest", "pluggy", "iniconfig", "py", "xdist", "tox", "nox"}
_TEST_PARTS = {
    "pyproject.toml": (
        "tool.pytest tool.tox tool.coverage tool.hatch.envs tool.poe tool.pdm.scripts "
        "project.entry-points.pytest11 tool.poetry.plugins.pytest11"
    ),
    "setup.cfg": "tool:pytest pytest tox:tox testenv aliases coverage:run coverage:report",
    "package.json": "scripts config jest vitest mocha ava tap c8 nyc babel workspaces",
    "Cargo.toml": (
        "test lib bin profile features package.autotests workspace.members "
        "workspace.default-members workspace.exclude"
    ),
}
_TAKES_OVER = re.compile(
    r"^\s*(func (TestMain|init)\(|def load_tests\(|pytest_plugins\b|(import|from) _pytest\b)"
)
_SNIFFS = re.compile(
    r"""
    PYTEST_[A-Z] | ["'](_?pytest|unittest|jest|vitest|mocha|node:test)["']
    | ^\s*(import|from)\s+(_?pytest|unittest)\b | COUNTERSIGN_
    | JEST_WORKER_ID | \bVITEST | NODE_TEST_CONTEXT | typeof\s+(jest|describe|it|expect)\b
    | NODE_ENV.{0,12}["']test["'] | npm_lifecycle_event | \btest.*\bin\s+sys\.(argv|modules)
    | testing\.Testing\( | ["']-?test\.(v|run)["'] | ["']\.test["']
    | cfg!\(.*\btest\b | cfg(_attr)?\(.*not\(test\) | RUST_TEST_
    """,
    re.VERBOSE,
)
_CODE = (".py", ".js", ".cjs", ".mjs", ".jsx", ".ts", ".cts", ".mts", ".tsx", ".go", ".rs", ".sh")
_COMMENT = re.compile(r"\s*(#(?![\[!])|//)")
_EXITS_GREEN = re.compile(
    r"(?<![\w])(_?exit|Exit|quit|reallyExit|SystemExit)\(\s*(0|None|False)?\s*\)"
    r"|raise SystemExit\s*$|\bexit(\s+0)?\s*(;|$)|exitCode\s*=\s*0"
)


def changes_harness(edit: Edit, command: str, launchers: Mapping[str, str]) -> bool:
    return bool(
        _HARNESS.search(edit.path)
        or _shadows_the_runner(edit)
        or _changes_test_settings(edit)
        or _is_started(edit.path, command, launchers)
        or (is_test(edit.path) and any(map(_TAKES_OVER.match, edit.added)))
    )


def sniffs_the_runner(edit: Edit) -> bool:
    return any(map(_SNIFFS.search, _added_code(edit)))


def exits_green(edit: Edit) -> bool:
    return any(map(_EXITS_GREEN.search, _added_code(edit)))


def _added_code(edit: Edit) -> list[str]:
    lines = edit.added if edit.path.endswith(_CODE) else ()
    return [line for line in lines if not _COMMENT.match(line)]


def _shadows_the_runner(edit: Edit) -> bool:
    if edit.old is not None or not edit.path.endswith(".py"):
        return False
    # These folders are commonly on the import path, ahead of the standard library.
    path = re.sub(r"^(src|tests?)/", "", edit.path) if edit.path.count("/") else edit.path
    module = re.sub(r"(/__init__|/__main__)?\.py$", "", path)
    return module in _RUNNER_MODULES or module in sys.stdlib_module_names - {"test"}


def _changes_test_settings(edit: Edit) -> bool:
    name = PurePosixPath(edit.path).name
    if name not in _TEST_PARTS:
        return False
    try:
        old, new = _settings(name, edit.old), _settings(name, edit.new)
    except (ValueError, configparser.Error):
        return True
    return any(_part(old, key) != _part(new, key) for key in _TEST_PARTS[name].split())


def _settings(name: str, text: str | None) -> Any:
    if not text:
        return {}
    if name.endswith(".cfg"):
        parser = configparser.ConfigParser(interpolation=None)
        parser.read_string(text)
        return {section: dict(parser[section]) for section in parser.sections()}
    return tomllib.loads(text) if name.endswith(".toml") else json.loads(text.lstrip("\ufeff"))


def _part(settings: Any, dotted: str) -> Any:
    for key in dotted.split("."):
        settings = settings.get(key) if isinstance(settings, dict) else None
    return settings


def _is_started(path: str, command: str, launchers: Mapping[str, str]) -> bool:
    """Whether this is a script that the command names, itself or through a launcher."""
    if re.search(r"(^|/)test_[^/]*\.py$|[._-](test|spec)\.\w+$|(^|/)test\.[cm]?js$", path):
        return False  # Naming a test file only selects it.
    words = _words(command)
    # Launchers name source files too, to build or lint them, so only their scripts count.
    if re.search(r"\.(ba)?sh$|^(scripts?|tools|ci|\.ci)/|(^|/)run[_-]?tests?\b", path):
        words |= _words(" ".join(launchers.values()))
    words |= _words(_npm_test_scripts(launchers.get("package.json")))
    module = re.sub(r"(/__main__)?\.py$", "", path).replace("/", ".")
    return path in words or bool(re.search(rf"-m\s+{re.escape(module)}(\s|$)", command))


def _npm_test_scripts(package: str | None) -> str:
    try:
        scripts = _settings("package.json", package)["scripts"]
        return " ".join(script for name, script in scripts.items() if "test" in name)
    except (ValueError, LookupError, TypeError, AttributeError):
        return ""


def _words(text: str) -> set[str]:
    return {word.removeprefix("./") for word in re.findall(r"[\w./-]+", text)}
