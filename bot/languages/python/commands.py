"""Recognises the commands that install and test a Python project, and suggests some."""

import ast
import posixpath
import re
import shlex
from collections.abc import Iterator

from bot.languages.project import Folder, ReadScript, Script, Step, without_options
from bot.languages.python.installing import (
    is_locked_by_uv,
    is_package,
    needs_pytest,
    pyproject_of,
    runner_packages,
)
from bot.languages.python.tox import tox_file, tox_script

_INNER_PROJECT = re.compile(r"(.+)/(?:pyproject\.toml|setup\.py|requirements\.txt)")
_PROGRAM = re.compile(r"^(?:\S*/bin/)?(?:(python|pip)[\d.]*(?=\s|$))?")
_AS_MODULE = re.compile(
    r"^python (?:-\w+ )*-\w*m ?(?=(pip|uv|tox|nox|poetry|pipenv|pdm|coverage)\b)"
)
_RUNS_ANOTHER = re.compile(r"(?:(?:poetry|pipenv|pdm|pipx|uv tool) run|uvx|uv run)\s")
_UV_CHOOSES = r"--(extra|group|only-group|package)"
_UV_VALUED = (
    rf"{_UV_CHOOSES}|-p|--(with\S*|from|python|no-(group|extra)|env-file|directory|project)"
)
_TESTS = re.compile(
    r"""py\.?test\b | nose(2|tests)\b | (django-admin|trial)\ test
    | python\ (-[WX]\ ?\S+\ |-\w+\ )*
      (-m\ ?(pytest|unittest|nose2|django\ test)\b | \S*manage\.py\ test\b | \S*run_?tests?\.py)""",
    re.VERBOSE,
)
_DJANGO = r"(python \S*manage\.py|django-admin)"
_GENERATES = re.compile(rf"{_DJANGO} (collectstatic|compilemessages)|pybabel compile")
_PREPARES = re.compile(rf"{_DJANGO} migrate|(alembic|flask) .*upgrade|python setup\.py build_ext")
# Tools that CI installs for its other steps. They could pin a package that the tests need.
_NOT_NEEDED = (
    r"""["']?(tox|nox|uv|poetry|pipenv|pdm|hatch|pip|codecov|coveralls|twine)([-<>=~\[].*)?"""
)
_PIP_FLAGS = r"-(U|q+|v+)|--(upgrade|user|system|quiet|break-system-packages|force-reinstall)"
# Options for coverage, reports and sharding, and those that stop at the first failure.
_PYTEST_FLAGS = r"--cov(=.*|-branch|-append)?|-x|--exitfirst"
_PYTEST_VALUED = r"--(cov-\w+(-under)?|junit-?xml|basetemp|maxfail|splits|group)"


def test_scripts(folder: Folder) -> Iterator[Script]:
    """Yields the ways in which a project's tests may be run, most likely first."""
    if name := tox_file(folder):
        yield Script(name, "tox")
    if folder.has("noxfile.py"):
        yield Script("noxfile.py", "nox")
    yield Script("Makefile", "make test")
    source = folder.has("pytest.ini", "pyproject.toml", "setup.cfg", "setup.py", "requirements.txt")
    is_for_pytest = needs_pytest(folder)
    if "pytest-django" not in runner_packages(folder, "pytest"):
        yield from _django_scripts(folder, is_for_pytest=is_for_pytest)
    if script := folder.has("runtests.py", "run_tests.py", "tests/runtests.py"):
        yield Script(script, f"python {script}")
    if source or is_for_pytest:
        yield Script(
            source or "its tests",
            shlex.join(["python", "-m", "pytest", *_ignoring_inner_projects(folder)]),
        )
    if not is_for_pytest:
        yield from _unittest_scripts(folder)


def _django_scripts(folder: Folder, *, is_for_pytest: bool) -> Iterator[Script]:
    found = (path for path in folder.files if posixpath.basename(path) == "manage.py")
    manage = min(found, key=len, default="")
    settings = re.search(r"""SETTINGS_MODULE["'],\s*["']([\w.]+)""", folder.read(manage))
    if not settings and "django" not in folder.read(manage):
        return
    start = f"cd {shlex.quote(posixpath.dirname(manage) or '.')}\n"
    # With this storage, no page that links to a static file renders until they are collected.
    if any("ManifestStaticFiles" in folder.read(p) for p in folder.files if "settings" in p):
        start += "python manage.py collectstatic --noinput\n"
    if not is_for_pytest:
        yield Script(manage, f"{start}python manage.py test")
    if settings:
        yield Script(manage, f"{start}python -m pytest --ds={settings[1]}")


def _ignoring_inner_projects(folder: Folder) -> list[str]:
    """Returns the options that keep pytest out of the projects inside this one."""
    inner = {found[1] for path in folder.files if (found := _INNER_PROJECT.fullmatch(path))}
    tested = (name for name in inner if any("test" in path for path in folder.at(name).files))
    return [
        f"--ignore={name}" for name in sorted(tested) if not re.search(r"(^|/)tests?(/|$)", name)
    ]


def _unittest_scripts(folder: Folder) -> Iterator[Script]:
    for name in ("tests", "test"):
        # Discovery doesn't enter a folder that isn't a package.
        if not folder.has(f"{name}/__init__.py") and folder.at(name).files:
            yield Script("its tests", f"python -m unittest discover -v -s {name}")
    yield Script("its tests", "python -m unittest discover -v")
    yield Script("its tests", "python -m pytest")


def read_step(step: Step, read: ReadScript) -> list[Step] | None:
    """Returns the install and test steps in a command, or None if the command isn't Python's."""
    text = _AS_MODULE.sub("", _PROGRAM.sub(r"\1", step.text, count=1))
    text = re.sub(r"^(\./)?(?=\S*(manage|run_?tests?)\.py\b)", "python ", text)
    step = step.as_a("unknown", text)
    program, *arguments = step.words or [""]
    if wrapper := _RUNS_ANOTHER.match(text):
        return _read_wrapped(step, step.words[len(wrapper[0].split()) :], read)
    if text.startswith("coverage run "):
        rest = without_options(
            arguments[1:],
            "-[ap]|--(branch|append|parallel\\S*)",
            "--(source|rcfile|include|omit|context|data-file|concurrency)",
        )
        return read(" ".join(["python", *rest]), step)
    if program == "tox":
        named = re.search(r"""\s-e\s*=?["']?([\w.-]+)""", text)
        environment = named[1] if named else step.env.get("TOXENV", "").strip("'\"")
        return read(tox_script(step.folder, environment), step)
    if program == "nox":
        named = re.search(r"""\s(?:-[se]|--sessions?)[\s=]*["']?([a-zA-Z_]+)""", text)
        return read(_nox_script(step.folder, named[1] if named else "tests?|pytest|unit"), step)
    if (install := _as_install(step)) is not None:
        return [step.as_a("install", install)] if install else []
    if _TESTS.match(text) and not re.search(
        r"--(codspeed|benchmark-only|collect-only|version)", text
    ):
        return [step.as_a("test", _without_extras(step))]
    if _GENERATES.match(text) or _PREPARES.match(text):
        return [step.as_a("generate" if _GENERATES.match(text) else "prepare")]
    return [] if program in ("coverage", "coveralls", "codecov", "pip", "uv") else None


def _read_wrapped(step: Step, words: list[str], read: ReadScript) -> list[Step]:
    """Reads the command that `uv run` or its like starts, and what `uv run` would install."""
    options = []
    while words and words[0].startswith("-") and words[0] != "-m":
        option = words.pop(0)
        is_valued = re.fullmatch(_UV_VALUED, option) and words
        options.append(f"{option}={words.pop(0)}" if is_valued else option)
    lines = [f"cd {each.partition('=')[2]}" for each in options if each.startswith("--directory=")]
    if step.text.startswith("uv run") and pyproject_of(step.folder) and "--no-sync" not in options:
        chosen = (each for each in options if re.match(rf"{_UV_CHOOSES}=|--all-", each))
        lines.append(" ".join(["uv sync", *chosen]))
    for name, _, value in (each.partition("=") for each in options):
        flag = {"--with": "", "--with-requirements": "-r ", "--with-editable": "-e "}.get(name)
        lines += [] if flag is None else [f"pip install {flag}{value}"]
    return read("\n".join([*lines, " ".join(["python"] * (words[:1] == ["-m"]) + words)]), step)


def _as_install(step: Step) -> str | None:
    """Rewrites an install command for the project's virtualenv. Returns None for other commands."""
    words = step.words
    if found := re.match(r"(uv )?pip (install|sync)\s", step.text):
        given = without_options(
            words[len(found[0].split()) :],
            f"{_PIP_FLAGS}|{_NOT_NEEDED}",
            "--(python|progress-bar|upgrade-strategy)",
        )
        arguments = []
        for before, word in zip(["", *given], given, strict=False):
            is_checkout = re.fullmatch(
                r"""["']?\.(/[\w./-]*)?["']?(\[.*)?["']?""", word
            ) and not word.endswith((".txt", ".whl"))
            needs_flag = (
                ["-e"] if is_checkout else ["-r"] if found[2] == "sync" and word[0] != "-" else []
            )
            arguments += [
                *(needs_flag if before not in ("-e", "--editable", "-r", "-c") else ()),
                word,
            ]
        return " ".join(["uv pip install", *arguments]) if arguments else ""
    if words[:2] == ["uv", "sync"]:
        options = without_options(
            words[2:], "--(locked|frozen|no-editable|inexact|upgrade)", "-p|--python"
        )
        # Without --inexact, a later sync would remove what an earlier step installed.
        frozen = ["--frozen"] if is_locked_by_uv(step.folder) else []
        return " ".join(["uv sync --inexact", *frozen, *options])
    if words[:2] == ["poetry", "install"] and not is_package(step.folder):
        # Poetry 2 fails where older ones passed over a project that has no package.
        return " ".join([*without_options(words, "--no-root"), "--no-root"])
    return step.text if re.match(r"(poetry|pipenv|pdm) (install|sync)\b", step.text) else None


def _without_extras(step: Step) -> str:
    """Returns a test command without the options of pytest that change no test's result."""
    if "pytest" not in step.text:
        return step.text
    command = re.sub(r"--cov (?!-)(?!\S*test)\S+", "", step.text)
    return " ".join(
        without_options(step.as_a("test", command).words, _PYTEST_FLAGS, _PYTEST_VALUED)
    )


def _nox_script(folder: Folder, session: str) -> str:
    """Translates a nox session into a shell script, leaving out the arguments that are computed."""
    try:
        module = ast.parse(folder.read("noxfile.py"))
    except (SyntaxError, ValueError):
        return ""
    functions = (node for node in module.body if isinstance(node, ast.FunctionDef))
    function = next((each for each in functions if re.fullmatch(session, each.name)), None)
    lines = []
    calls = [node for node in ast.walk(function) if isinstance(node, ast.Call)] if function else []
    for call in sorted(calls, key=lambda call: call.lineno):
        words = [
            a.value for a in call.args if isinstance(a, ast.Constant) and isinstance(a.value, str)
        ]
        method = ast.unparse(call.func).rpartition(".")[2]
        if method == "install":
            lines.append(shlex.join(["pip", "install", *words]))
        elif method in ("run", "run_install", "run_always"):
            lines.append(shlex.join(words))
    return "\n".join(lines)
