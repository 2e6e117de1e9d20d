"""Python: uv, pip and Poetry, and pytest, unittest and Django's test runner.

`hooks/sitecustomize.py.txt` makes both runners report each test.
"""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from uv import find_uv_bin

from bot.languages.language import CONFIG_SUFFIX, DEPENDENCIES, HOOKS, PROGRAMS, REPORTS, Language
from bot.languages.python import commands, installing
from bot.languages.python.grammar import SYNTAX

_TEST_FILE = r"(test_[^/]*|[^/]*_tests?|tests?)\.py"
_RUNNER_MODULES = {"pytest", "_pytest", "pluggy", "iniconfig", "py", "xdist", "tox", "nox"}
# The options serve a pytest that the hook can't reach, because a script replaced PYTHONPATH.
_ADD_REPORTERS = f"""\
add PYTEST_ADDOPTS " --junitxml={REPORTS}/pytest.xml --continue-on-collection-errors --maxfail=0"
export COUNTERSIGN_ADDED_PYTHONPATH="{HOOKS}${{PYTHONPATH:+:}}"
export PYTHONPATH="$COUNTERSIGN_ADDED_PYTHONPATH${{PYTHONPATH:-}}\""""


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
    manifests=installing.MANIFESTS,
    test_scripts=commands.test_scripts,
    runs_without_manifest=r"def\ test",
    installs=installing.installs,
    read_step=commands.read_step,
    complete_setup=installing.complete_setup,
    toolchain=installing.TOOLCHAIN,
    project_variables=installing.project_variables,
    project_path=lambda own_folder, folder: [f"{own_folder}/venv/bin"],
    add_package="uv pip install",
    as_of_variable="UV_EXCLUDE_NEWER",
    registry_query=lambda: [find_uv_bin(), "pip", "install", "--help"],
    runtimes=["python3", "python"],
    tools="pip pip3 uv uvx poetry pipenv pdm pytest".split(),
    installation=_virtualenv_folders,
    variables={
        # Bytecode is checked by size and whole seconds, so a quick edit could go unnoticed.
        "PYTHONDONTWRITEBYTECODE": "1",
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "UV_PYTHON_INSTALL_DIR": f"{DEPENDENCIES}/python",
        "UV_TOOL_DIR": f"{DEPENDENCIES}/tools",
        "UV_TOOL_BIN_DIR": PROGRAMS,
        "UV_COMPILE_BYTECODE": "1",  # or each of a proof's runs would compile the packages again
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
    missing_package=r"""
        No\ module\ named\ '?(?P<module>[\w.]+) | fixture\ '\w+'\ not\ found
        | ImportError:\ .*/site-packages/ | async\ def\ functions\ are\ not\ natively
        | PackageNotFoundError | import\ file\ mismatch | attempted\ relative\ import
        | Missing\ staticfiles\ manifest | AppRegistryNotReady
        | cannot\ open\ shared\ object\ file""",
    test_paths=rf"{_TEST_FILE} | conftest\.py",
    syntax=SYNTAX,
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
