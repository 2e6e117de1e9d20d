"""Works out how a Python project's dependencies are installed, and which Python it needs."""

import re
import shlex
import tomllib
from collections.abc import Iterable, Iterator
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from bot.languages.project import Folder, Range, Toolchain, strings_in, table_at
from bot.languages.python.tox import tox_requirements

MANIFESTS = r"""
    pyproject\.toml | setup\.(py|cfg) | Pipfile | (tox|pytest)\.ini
    | ((dev|tests?)[-_])?requirements[^/]*\.txt"""

_REQUIREMENTS = re.compile(
    r"((dev|tests?)[-_])?requirements([-_.](dev|tests?|testing))?\.txt"
    r"|requirements/(base|common|local|dev|development|tests?|testing)\.txt"
    r"|tests?/requirements\.txt"
)
_TEST_FILE = re.compile(r"(^|/)(test[^/]*|[^/]*_tests?)\.py$")
_WRITTEN_FOR_PYTEST = re.compile(r"^((async )?def test|(import|from) pytest|class Test\w*:)", re.M)
_TEST_GROUPS = ("test", "tests", "testing")
_DEV_GROUPS = ("dev", "develop", "development")
_NOT_FOR_TESTS = re.compile(r"doc|lint|bench|release|build|typ|format|style|gpu|cuda")
_MANAGERS = ("poetry", "pipenv", "pdm")
_USES_AN_INSTALLER = re.compile(rf"\b(pip3?|uv|{'|'.join(_MANAGERS)})\b")
# The plugins without which pytest refuses a project's options.
_PLUGINS = {
    "pytest-cov": r"--cov\b",
    "pytest-xdist": r"(addopts|pytest).*\s-n\s?(auto|\d)|--numprocesses",
    "pytest-asyncio": r"asyncio_mode",
    "pytest-django": r"DJANGO_SETTINGS_MODULE|--ds\b",
    "pytest-timeout": r"--timeout\b",
}
# The owner grants an index to set-up under pip's names, which uv doesn't read.
_PASS_INDEX_TO_UV = (
    'export ${PIP_INDEX_URL:+UV_DEFAULT_INDEX="$PIP_INDEX_URL"} '
    '${PIP_EXTRA_INDEX_URL:+UV_EXTRA_INDEX_URL="$PIP_EXTRA_INDEX_URL"} UV_VENV_CLEAR=1'
)
_MAKE_VENV = 'rm -rf "$VIRTUAL_ENV" && uv venv -q --no-project --python python3 "$VIRTUAL_ENV"'

_DOWNLOAD = """\
find="uv python find --no-project $version" && mkdir "$target/bin" &&
{ $find || UV_HTTP_RETRIES=0 uv python install --no-bin "$version"; } &&
ln -s "$($find)" "$target/bin/python3" && ln -s python3 "$target/bin/python\""""


def pyproject_of(folder: Folder) -> dict[str, Any]:
    return folder.manifest("pyproject.toml", tomllib.loads)


def is_locked_by_uv(folder: Folder) -> bool:
    """Whether the project has uv's lock file, or is in a workspace that has one."""
    above = (
        each for each in folder.upwards() if "[tool.uv.workspace]" in each.read("pyproject.toml")
    )
    return any(each.has("uv.lock") for each in (folder, *above))


def installs(folder: Folder) -> Iterator[str]:
    """Yields the commands that may install the dependencies: few at first, and then all."""
    pyproject = pyproject_of(folder)
    extras, groups = _extras(folder), list(table_at(pyproject, "dependency-groups"))
    few = _for_tests(extras), _for_tests(groups)
    every = [
        [name for name in names if not _NOT_FOR_TESTS.search(name)] for names in (extras, groups)
    ]
    is_managed = folder.has("uv.lock", "poetry.lock", "Pipfile") or _uses_poetry(pyproject)
    if not is_managed and not any(_pip_arguments(folder, *each) for each in (few, every)):
        # A project that declares nothing may rely on the machine's own packages.
        yield from sorted(["", "uv pip install pytest"], reverse=needs_pytest(folder))
    for chosen_extras, chosen_groups in (few, every):
        options = [f"--extra={name}" for name in chosen_extras]
        options += [f"--group={name}" for name in chosen_groups]
        if is_locked_by_uv(folder):
            yield shlex.join(["uv", "sync", "--frozen", *options])
        elif folder.has("poetry.lock") or _uses_poetry(pyproject):
            yield _poetry_install(folder, chosen_extras)
        elif folder.has("Pipfile"):
            yield "pipenv install --dev"
        if arguments := _pip_arguments(folder, chosen_extras, chosen_groups):
            yield shlex.join(["uv", "pip", "install", *arguments])
    if arguments := _pip_arguments(folder, *few, with_itself=False):  # in case it won't build
        yield shlex.join(["uv", "pip", "install", *arguments])


def needs_pytest(folder: Folder) -> bool:
    """Whether any test is written for pytest, so that unittest would pass over it."""
    tests = map(folder.read, filter(_TEST_FILE.search, folder.files))
    return any(map(_WRITTEN_FOR_PYTEST.search, tests))


def _extras(folder: Folder) -> list[str]:
    pyproject = pyproject_of(folder)
    declared = [
        *table_at(pyproject, "project", "optional-dependencies"),
        *table_at(pyproject, "tool", "poetry", "extras"),
    ]
    older = folder.read("setup.py") + folder.read("setup.cfg")
    # Only running setup.py would tell its extras, and one that doesn't exist costs just a warning.
    guessed = [
        name for name in (*_TEST_GROUPS, *_DEV_GROUPS, "all") if re.search(rf"\b{name}\b", older)
    ]
    return declared or (guessed if "extras_require" in older else [])


def _for_tests(names: Iterable[str]) -> list[str]:
    """Returns the extras or groups that are named for tests, or else those for development."""
    tests = [name for name in names if name in _TEST_GROUPS]
    return tests or [name for name in names if name in _DEV_GROUPS]


def _uses_poetry(pyproject: dict[str, Any]) -> bool:
    return bool(table_at(pyproject, "tool", "poetry", "dependencies"))


def _poetry_install(folder: Folder, extras: list[str]) -> str:
    groups = table_at(pyproject_of(folder), "tool", "poetry", "group")
    options = [f"--extras={name}" for name in extras]
    options += [f"--with={name}" for name in groups if name in _TEST_GROUPS]
    return shlex.join(
        ["poetry", "install", *options, *([] if is_package(folder) else ["--no-root"])]
    )


def is_package(folder: Folder) -> bool:
    """Whether the project itself can be installed. Many applications only list dependencies."""
    pyproject = pyproject_of(folder)
    poetry, uv = table_at(pyproject, "tool", "poetry"), table_at(pyproject, "tool", "uv")
    if False in (poetry.get("package-mode"), uv.get("package")):
        return False
    if "poetry" in str(pyproject.get("build-system", "poetry" * bool(poetry))):
        module = re.compile(rf"(src/)?{_distribution_name(folder)}(/|\.py$)", re.IGNORECASE)
        return "packages" in poetry or any(map(module.match, folder.files))
    has_src = "project" in pyproject and any(path.startswith("src/") for path in folder.files)
    return "build-system" in pyproject or has_src or "setup(" in folder.read("setup.py")


def _pip_arguments(
    folder: Folder, extras: list[str], groups: list[str], *, with_itself: bool = True
) -> list[str]:
    pyproject, arguments = pyproject_of(folder), []
    for path in filter(_REQUIREMENTS.fullmatch, folder.files):
        if re.search(r"^\s*[^#\s]", folder.read(path), re.MULTILINE):
            arguments += ["-r", path]
    metadata = table_at(pyproject, "project")
    if with_itself and is_package(folder):
        arguments += ["-e", f".[{','.join(extras)}]" if extras else "."]
    elif metadata.get("dependencies") or extras:
        arguments += ["-r", "pyproject.toml", *(f"--extra={name}" for name in extras)]
    arguments += [f"--group={name}" for name in groups]
    return [
        *arguments,
        *_tools_requirements(table_at(pyproject, "tool")),
        *tox_requirements(folder),
    ]


def _tools_requirements(tool: dict[str, Any]) -> Iterator[str]:
    """Yields the test dependencies that are declared in one tool's own table."""
    for name in ("uv", "rye"):
        yield from strings_in(table_at(tool, name).get("dev-dependencies"))
    yield from table_at(tool, "poetry", "dev-dependencies")
    for name in (*_TEST_GROUPS, *_DEV_GROUPS, "default", "hatch-test"):
        yield from table_at(tool, "poetry", "group", name, "dependencies")
        yield from strings_in(table_at(tool, "pdm", "dev-dependencies").get(name))
        for key in ("dependencies", "extra-dependencies"):
            yield from strings_in(table_at(tool, "hatch", "envs", name).get(key))


def complete_setup(folder: Folder, setup: str, verify: str) -> str:
    """Puts a new virtualenv and the installer before `setup`, and the test runner after it."""
    if not _USES_AN_INSTALLER.search(setup):
        # With nothing to install, the machine's own packages stay in view.
        make = f"{_MAKE_VENV} --system-site-packages"
        ensure = f'rm -rf "$VIRTUAL_ENV" && {{ command -v python >/dev/null || {{ {make}; }}; }}'
        return f"{ensure} && {setup}" if setup else ensure
    lines = [_PASS_INDEX_TO_UV, _MAKE_VENV]
    settings = (each.read("pyproject.toml") + each.read("uv.toml") for each in folder.upwards())
    if any("required-version" in text for text in settings):  # Our uv would refuse to start.
        lines.insert(0, "export UV_NO_CONFIG=1")
    if re.search(r"(?<!uv )\bpip3?\b", setup):
        lines.append("{ python -m ensurepip --default-pip >/dev/null || uv pip install pip; }")
    for tool in (tool for tool in _MANAGERS if re.search(rf"\b{tool}\b", setup)):
        lines.append(f"{{ {tool} --version >/dev/null 2>&1 || uv tool install -q {tool}; }}")
    lines.append(f"({setup}\n)")
    for name in runner_packages(folder, verify):
        lines.append(f"{{ uv pip show -q {name} || uv pip install {name}; }}")
    if name := _distribution_name(folder):
        # A copy or a published release in the virtualenv would be tested in place of the checkout.
        is_copy = f"uv pip list -q --exclude-editable | grep -qiE '^{name} '"
        lines.append(f"if {is_copy}; then uv pip install --no-deps -e .; fi")
    return " && ".join(lines)


def runner_packages(folder: Folder, verify: str) -> list[str]:
    """Returns pytest, if the verify command starts it, and the plugins that its options need."""
    if not re.search(r"\bpy\.?test\b", verify):
        return []
    table = table_at(pyproject_of(folder), "tool", "pytest")
    sections = re.findall(
        r"^\[(?:tool:)?pytest\].*?(?=^\[|\Z)",
        "\n".join(map(folder.read, ("pytest.ini", "tox.ini", "setup.cfg"))),
        re.MULTILINE | re.DOTALL,
    )
    options = "\n".join([verify.partition("pytest")[2], f"pytest {table}", *sections])
    return ["pytest", *(name for name, option in _PLUGINS.items() if re.search(option, options))]


def _distribution_name(folder: Folder) -> str:
    """Returns a pattern for the name under which the project is published, if it has one."""
    pyproject = pyproject_of(folder)
    older = folder.read("setup.cfg") + folder.read("setup.py")
    found = re.search(r"""^name\s*=\s*([\w.-]+)|\bname\s*=\s*["']([\w.-]+)""", older, re.MULTILINE)
    name = table_at(pyproject, "project").get("name") or table_at(pyproject, "tool", "poetry").get(
        "name"
    )
    return re.sub(r"[\W_]+", "[-_.]", str(name or (found and (found[1] or found[2])) or ""))


def project_variables(own_folder: str, version: str) -> dict[str, str]:
    venv = f"{own_folder}/venv"
    # UV_PYTHON keeps uv from replacing the virtualenv with the one that .python-version asks for.
    return {"VIRTUAL_ENV": venv, "UV_PROJECT_ENVIRONMENT": venv, "UV_PYTHON": version}


def _allowed(folder: Folder) -> Range | None:
    pyproject = pyproject_of(folder)
    poetry = table_at(pyproject, "tool", "poetry", "dependencies").get("python")
    # Poetry's `^3.9` and `~3.9` are `~=3.9` and `~=3.9.0`.
    poetry = re.sub(
        r"~(\d+\.\d+)$", r"~=\1.0", re.sub(r"\^(\d+\.\d+).*", r"~=\1", str(poetry or ""))
    )
    declared = {"pyproject.toml": table_at(pyproject, "project").get("requires-python") or poetry}
    for name in ("setup.cfg", "setup.py"):
        found = re.search(r"""python_requires\s*=\s*["']?([^"'\n]+)""", folder.read(name))
        declared[name] = found and found[1]
    for name, text in declared.items():
        try:
            if text:
                return Range(str(text), folder.locate(name), SpecifierSet(str(text)).contains)
        except InvalidSpecifier:
            continue  # The installer will say what is wrong with it.
    return None


TOOLCHAIN = Toolchain(
    probe="python3 -c 'import os, sys; print(sys.version.split()[0]); "
    "print(os.path.dirname(sys.executable))'",
    digits=2,
    pin_files=[".python-version", "runtime.txt"],
    names=["python"],
    allowed=_allowed,
    installations=[
        "$PATH/../versions/3.*/bin",
        "~/.local/share/uv/python/cpython-3.*/bin",
        "$RUNNER_TOOL_CACHE/Python/*/*/bin",
    ],
    download=_DOWNLOAD,
    conda_package="python",
)
