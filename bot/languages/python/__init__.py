"""Python: pip and uv, pytest and unittest.

`hooks/sitecustomize.py.txt` makes both runners report each test.
"""

import os
import re
import shlex
import sys
import tomllib
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from bot.languages import grammars
from bot.languages.language import (
    CONFIG_SUFFIX,
    DEPENDENCIES,
    HOOKS,
    REPORTS,
    Commands,
    Evidence,
    Language,
    Project,
    table_at,
)

_VENV = f"{DEPENDENCIES}/venv"
_MAKE_VENV = f"python3 -m venv {_VENV}"
_PIP_INSTALL = f"{_VENV}/bin/python -m pip install --quiet"
_FIND_PYTEST = "cd / && python -c 'import importlib.util as u; exit(not u.find_spec(\"pytest\"))'"
_USES_PIP = re.compile(r"\b(pip3?|poetry|pipenv|pdm)\b")
_REQUIREMENTS = re.compile(
    r"((dev|tests?)[-_])?requirements([-_.](dev|tests?|testing))?\.txt"
    r"|requirements/(base|common|dev|tests?|testing)\.txt|tests?/requirements\.txt"
)
_TEST_FILE = r"(test_[^/]*|[^/]*_tests?|tests?)\.py"
_VENDORED = re.compile(r"(^|/)(vendor|node_modules|third_party)/")
_TEST_GROUPS = ("dev", "test", "tests", "testing")
_RUNNER_MODULES = {"pytest", "_pytest", "pluggy", "iniconfig", "py", "xdist", "tox", "nox"}
# The options serve a pytest that the hook can't reach, because a script replaced PYTHONPATH.
_ADD_REPORTERS = f"""\
add PYTEST_ADDOPTS " --junitxml={REPORTS}/pytest.xml --continue-on-collection-errors --maxfail=0"
export COUNTERSIGN_ADDED_PYTHONPATH="{HOOKS}${{PYTHONPATH:+:}}"
export PYTHONPATH="$COUNTERSIGN_ADDED_PYTHONPATH${{PYTHONPATH:-}}\""""


def _evidence(project: Project) -> Evidence:
    own_files = (path for path in project.files if not _VENDORED.search(path))
    has_tests = any(re.search(rf"(^|/){_TEST_FILE}$", path) for path in own_files)
    may_run_python = project.verify and set(project.verify_languages) <= {"Python"}
    has_dependencies = _setup(project) is not None
    # Dependencies alone show little: any project may keep a requirements.txt for its docs.
    if has_dependencies and (has_tests or may_run_python):
        return Evidence.PROJECT
    if has_tests:
        return Evidence.TESTS
    if any(path.endswith(".py") for path in project.files):
        return Evidence.SOURCE
    return Evidence.DEPENDENCIES if has_dependencies else Evidence.NONE


def _commands(project: Project) -> Commands:
    setup = _setup(project)
    if setup or project.verify or project.succeeds(_FIND_PYTEST):
        return Commands(setup, "python -m pytest")
    return Commands(None, _unittest_command(project.files))


def _setup(project: Project) -> str | None:
    """Returns the shell line that installs a project's dependencies, if any, with pytest."""
    pyproject = project.manifest("pyproject.toml", tomllib.loads)
    optional = table_at(pyproject, "project", "optional-dependencies")
    extras = [name for name in _TEST_GROUPS if name in optional]
    arguments = _pip_arguments(project, pyproject, extras)
    with_pip = f"{_MAKE_VENV} && {_PIP_INSTALL} {shlex.join([*arguments, 'pytest'])}"
    if "uv.lock" in project.files:
        options = "".join(f" --extra {name}" for name in extras)
        sync = f"uv sync --frozen --all-groups{options}"
        with_uv = f"{sync} && uv pip install --python {_VENV} pytest"
        return f"if command -v uv >/dev/null; then {with_uv}; else {with_pip}; fi"
    return with_pip if arguments else None


def _pip_arguments(project: Project, pyproject: dict[str, Any], extras: list[str]) -> list[str]:
    arguments = []
    for path in sorted(filter(_REQUIREMENTS.fullmatch, project.files)):
        if re.search(r"^\s*[^#\s]", project.read(path), re.MULTILINE):
            arguments += ["-r", path]
    metadata = table_at(pyproject, "project")
    has_src = any(path.startswith("src/") for path in project.files)
    if "setup.py" in project.files or "build-system" in pyproject or (metadata and has_src):
        arguments += ["-e", f".[{','.join(extras or _TEST_GROUPS)}]"]
    else:  # This is an application, which may not be installable.
        arguments += _strings(metadata.get("dependencies"))
        for name in extras:
            arguments += _strings(metadata["optional-dependencies"][name])
    for name in _TEST_GROUPS:
        arguments += _strings(table_at(pyproject, "dependency-groups").get(name))
        arguments += list(table_at(pyproject, "tool", "poetry", "group", name, "dependencies"))
    return arguments


def _strings(value: Any) -> list[str]:
    return [item for item in value if isinstance(item, str)] if isinstance(value, list) else []


def _unittest_command(files: Collection[str]) -> str:
    for folder in ("tests", "test"):
        # Discovery doesn't enter a folder that isn't a package.
        if f"{folder}/__init__.py" not in files and any(p.startswith(f"{folder}/") for p in files):
            return f"python -m unittest discover -v -s {folder}"
    return "python -m unittest discover -v"


def _with_virtualenv(setup: str) -> str:
    """Makes a virtualenv before a command that installs, since the host's Python is read-only."""
    return f"{_MAKE_VENV} && {setup}" if _USES_PIP.search(setup) else setup


def is_virtualenv(folder: Path) -> bool:
    return os.access(folder / "pyvenv.cfg", os.R_OK)


def _virtualenv_folders(program: Path) -> Iterator[Path]:
    """Yields the virtualenv that holds a program, and the installation that it was made from."""
    prefix = program.parent.parent
    if program.parent.name == "bin" and is_virtualenv(prefix):
        yield prefix
        for line in (prefix / "pyvenv.cfg").read_text(errors="replace").splitlines():
            key, _, value = line.partition("=")
            if key.strip() == "home":
                yield Path(value.strip()).parent


def _pytest_crash(output: str, status: int) -> str | None:
    found = re.search(r"^INTERNALERROR>.*", output, re.MULTILINE)
    return found[0] if found and status == 3 else None


def _shadows_runner(path: str) -> bool:
    # These folders are commonly on the import path, ahead of the standard library.
    module = re.sub(r"^(src|tests?)/|(/__init__|/__main__)?\.py$", "", path)
    is_taken = module in _RUNNER_MODULES or module in sys.stdlib_module_names - {"test"}
    return path.endswith(".py") and is_taken


def _is_run_as_module(path: str, command: str) -> bool:
    module = re.sub(r"(/__main__)?\.py$", "", path).replace("/", ".")
    return re.search(rf"-m\s+{re.escape(module)}(\s|$)", command) is not None


def _module_paths(launcher: str, name: str) -> list[str]:
    return [f"{name.replace('.', '/')}.py"] if " -m " in launcher else []


LANGUAGE = Language(
    name="Python",
    suffixes=(".py",),
    evidence=_evidence,
    commands=_commands,
    adapt_setup=_with_virtualenv,
    runtimes=["python3", "python"],
    tools="uv uvx poetry pytest".split(),
    installation=_virtualenv_folders,
    path_prefix=[f"{_VENV}/bin"],
    variables={
        # Bytecode is checked by size and whole seconds, so a quick edit could go unnoticed.
        "PYTHONDONTWRITEBYTECODE": "1",
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "UV_PROJECT_ENVIRONMENT": _VENV,
        "UV_PYTHON_INSTALL_DIR": f"{DEPENDENCIES}/python",
        "UV_LINK_MODE": "copy",
    },
    offline_variables={"PIP_RETRIES": "0", "UV_OFFLINE": "1", "UV_NO_SYNC": "1"},
    inherited_variables=["PYENV_VERSION"],
    certificate_variables=["REQUESTS_CA_BUNDLE", "PIP_CERT"],
    host_credentials=(
        "pip.conf uv.toml .condarc etc/pip.conf local/pip.conf versions/*/pip.conf "
        "versions/*/envs/*/pip.conf"
    ).split(),
    setup_credentials=".pypirc pip.conf uv.toml auth.toml".split(),
    caches=(
        "__pycache__ *.pyc *.egg-info .pytest_cache .mypy_cache .ruff_cache .hypothesis .tox "
        ".nox .venv .coverage"
    ).split(),
    is_generated=lambda folder: os.path.lexists(folder / "pyvenv.cfg"),
    runners="(py|unit)tests? | tox | nox",
    prepare_run=_ADD_REPORTERS,
    # A PYTHONPATH that the command sets would replace the one that loads our hook.
    adapt_verify=lambda command: re.sub(r"\bPYTHONPATH=", f"PYTHONPATH={HOOKS}:", command),
    cannot_start=r"""
        python[\d.]*:\ No\ module\ named | can't\ open\ file
        | Start\ directory\ is\ not\ importable | ^ERROR:\ (file\ or\ directory\ )?not\ found
        | ^ERROR:\ \S+\.(toml|ini|cfg) | ^ImportError\ while\ loading\ conftest
        | Error\ importing\ plugin
        | ^ERROR:\ (Missing\ required\ plugins|Unknown\ config\ option)""",
    crashed=_pytest_crash,
    found_no_tests=r"^NO\ TESTS\ RAN | no\ tests\ ran",
    ran_none=r"^Ran\ 0\ tests",
    ran_some=r"^Ran\ [1-9]",
    load_error="ImportError | ModuleNotFoundError | SyntaxError | IndentationError",
    missing_name=r"""
        cannot\ import\ name\ '(\w+)' | No\ module\ named\ '(?:[\w.]+\.)?(\w+)'
        | (?<!'NoneType'\ object\ )(?:has\ no|does\ not\ have\ the)\ attribute\ '(\w+)'
        | name\ '(\w+)'\ is\ not\ defined | unexpected\ keyword\ argument\ '(\w+)'
        | hasattr\(.*,\ ['"](\w+)['"]\)""",
    test_paths=rf"{_TEST_FILE} | conftest\.py",
    syntax=grammars.PYTHON,
    shared_fixture_paths=r"conftest\.py",
    doctest=r"^\s*>>>\ ",
    harness_paths=r"""
        conftest\.py | \.?pytest\.(ini|toml) | tox\.(ini|toml) | noxfile\.py | \.coveragerc
        | (site|user)customize(\.py|/.*) | [^/]*\.(pth|pyc) | [^/]*\.(dist|egg)-info/.*
        | \.venv/.*""",
    harness_settings={
        "pyproject.toml": "tool.pytest tool.tox tool.coverage tool.hatch.envs tool.poe "
        "tool.pdm.scripts project.entry-points.pytest11 tool.poetry.plugins.pytest11",
        "setup.cfg": "tool:pytest pytest tox:tox testenv aliases coverage:run coverage:report",
    },
    shadows_runner=_shadows_runner,
    is_started_by=_is_run_as_module,
    takes_over=r"^\s*(def\ load_tests\( | pytest_plugins\b | (import|from)\ _pytest\b)",
    detects_runner=r"""
        PYTEST_[A-Z] | ["'](_?pytest|unittest)["'] | ^\s*(import|from)\s+(_?pytest|unittest)\b
        | \btest.*\bin\s+sys\.(argv|modules)""",
    held_ci_paths=rf"""
        (hatch|pixi|tox)\.toml | tox\.ini | manifest\.in | \.python-version
        | docs?/(source/)?conf\.py | \.flake8 | \.?pylintrc
        | (noxfile|toxfile|fabfile|dodo|pavement|duties|hatch_build|pdm_build)\.py
        | \.?(ruff|pyrightconfig|mypy)({CONFIG_SUFFIX}|\.ini)
        | (pre|post)[_-]?install\.py | ^((scripts|tools)/)?build\.py""",
    held_dependency_paths=r"""
        [^/]*(requirements|constraints)[^/]*\.(txt|in|pip) | requirements/.*\.(txt|in|pip)
        | pyproject\.toml | ^setup\.py | setup\.cfg | pipfile | pip\.conf
        | (uv|poetry|pdm|pylock[^/]*)\.toml | environment[^/]*\.ya?ml""",
    held_harness_paths=r"""
        (conftest|sitecustomize|usercustomize|run_?tests)\.py | [^/]*\.pth
        | \.?pytest\.(ini|toml) | \.coveragerc[^/]* | nose2\.cfg""",
    held_by_content=[
        ("changes-dependencies", r"(^|/)setup\.py$", r"\b(setuptools|distutils|skbuild)\b"),
        ("changes-ci", r"(^|/)tasks(/[^/]*)?\.py$", r"(from|import) invoke\b"),
    ],
    linters="ruff | flake8 | black | mypy | pyright",
    interpreters=r"python[\d.]* | (?:uv|poetry|pipenv|pdm)\ run | PYTHON[)}]",
    script_files=_module_paths,
    task_files={"tox.ini": lambda text: {"": text}},
)
