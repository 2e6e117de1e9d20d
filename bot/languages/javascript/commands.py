"""Recognises the commands that install and test a Node project, and reads its package's scripts."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import NamedTuple

from bot.languages.javascript.installing import install_root, is_workspace, manager_of, package_of
from bot.languages.language import WORK
from bot.languages.project import Folder, Kind, ReadScript, Script, Step, table_at

_TEST_SCRIPTS = ("test", "test:unit", "test:ci", "test-unit", "tests", "unit", "jest", "vitest")
_INSTALLS = re.compile(r"(npm (ci|i|install|clean-install)|(pnpm|yarn) (i|install)|yarn)( -|$)")
_RUNS_SCRIPT = re.compile(
    r"(?:(?:npm|pnpm|yarn|bun)(?: -s| --silent)?(?: run(?:-script)?)?|node --run)"
    r"(?: -s| --silent| --if-present)* ([\w:.-]+)(.*)"
)
_IN_FOLDER = re.compile(r" (?:--prefix|--cwd|--dir|-C)[ =](\S+)")
_RUNS_SEVERAL = re.compile(r"(?:npm-run-all2?|run-[sp]) (.*)")
_LAUNCHER = re.compile(
    r"(?:cross-env |\w+=\S+ |(?:npx|bunx|pnpm(?: exec)?|yarn) (?:-\S+ )*|\S*/\.bin/)*"
)
_RUNNER = re.compile(
    r"((c8|nyc) .*)?(jest|vitest|mocha|ava|tape?|uvu|jasmine|(node|tsx) .*--test)(\s|$)"
)
_BROWSER = re.compile(
    r"(playwright|cypress|karma|wdio|testcafe|nightwatch|wtr|web-test-runner|ng (test|e2e))\b"
    r"|.*--browser\b"
)
_LINTER = re.compile(
    r"""( \w*lint(-\w+)? | prettier | (ts-|semi)?standard | xo | biome | jshint | jscs | dprint
        | oxfmt | knip | attw | tsd | flow | tstyche | vue-tsc | svelte-check | size-limit | remark
        | bundlesize | cspell | aud | .*\ audit | codecov | coveralls )(\s|$)
    | tsc\b.*--noEmit | (node|bash|sh)\ \S*lint""",
    re.VERBOSE,
)
_LINT_SCRIPT = re.compile(
    r"(^|[:_-])(\w*lint|format|fmt|prettier|style|types?|type-?check|size)($|[:_-])"
)
_TEST_SCRIPT = re.compile(
    r"(^|[:_-])(tests?|unit|specs?|cov(er(age)?)?|ci|e2e|jest|vitest|mocha)($|[:_-])"
)
_BUILD_SCRIPT = re.compile(
    r"(build|compile|generate|codegen|(db[:-])?migrate|prisma|db)($|[:_-])(?!.*(docs?|site|storybook))"
)
_PREPARES = re.compile(r"prisma (generate|migrate deploy|db push)|knex migrate|tsc( -[bp]|$)")
_AND = re.compile(r"""\s*&&\s*(?=(?:[^"'()]|"[^"]*"|'[^']*'|\([^()]*\))*$)""")
_BUILD_FOLDER = r"""(?<![\w-])(dist|build|lib|out|cjs|esm|umd)(/|['"])"""
_NOT_TESTS = re.compile(r"perf|bench|watch|update|upload|report")
_WATCHES = re.compile(r" --watch(All)?(?=\s|$)")
_MOST_NESTED = 6


class _Part(NamedTuple):
    """One command of a package's script. Its kind is `unknown` unless it must be left out."""

    text: str
    kind: Kind = "unknown"


def test_scripts(folder: Folder) -> Iterator[Script]:
    """Yields the package's test script, with and without a build before it."""
    scripts, manager = _scripts(folder), manager_of(folder)
    name = next((name for name in _TEST_SCRIPTS if name in scripts), None)
    if not name:
        declared = table_at(package_of(folder), "devDependencies")
        runner = next(
            (name for name in ("vitest", "jest", "mocha", "ava") if name in declared), None
        )
        yield Script("Makefile", "make test")
        yield Script(
            "package.json" if folder.has("package.json") else "its tests", runner or "node --test"
        )
        return
    test = f"{manager} test" if name == "test" else f"{manager} run {name}"
    builds = [f"{manager} run build"] if "build" in scripts else []
    # What an install script has built would be stale once a fix changes the source.
    installing = " ".join(
        scripts.get(hook, "") for hook in ("prepare", "prepublish", "postinstall")
    )
    if re.search(r"\b(tsc|tsup|rollup|babel|tshy)\b", scripts.get("prepare", "")):
        builds = [f"{manager} run prepare"]
    root = install_root(folder)
    if root != folder and "build" in _scripts(root):
        builds.append(f"(cd {WORK}/{root.path} && {manager} run build)")
    if "build" in scripts.get(f"pre{name}", "") + scripts[name]:
        builds = []
    with_build = [f"{build} && {test}" for build in builds]
    first = with_build[:1] if re.search(r"build|tsc|tsup|rollup|babel|tshy", installing) else []
    yield from (Script("package.json", text) for text in (*first, test, *with_build))


def _may_test_a_build(folder: Folder) -> bool:
    """Whether a project's tests may load what its build makes, and not only its source."""
    if is_workspace(install_root(folder)):
        return True
    own_name = re.escape(str(package_of(folder).get("name")))
    loads = re.compile(
        rf"{_BUILD_FOLDER}|(from|require\(|import\()\s*['\"]({own_name}\b|[./]+(index[.\w]*)?['\"])"
    )
    scripts = (text for name, text in _scripts(folder).items() if _TEST_SCRIPT.search(name))
    sources = (
        path for path in folder.files if re.search(r"test|spec|jest|mocha|(^|/)bin/|^index\.", path)
    )
    texts = (folder.read(path) for path in sources if re.search(r"\.[cm]?[jt]sx?$", path))
    return any(map(loads.search, itertools.chain(scripts, texts)))


def covers(outer: Folder, inner: Folder) -> bool:
    """Whether a workspace's own test script runs the tests of a package in it."""
    scripts = _scripts(outer)
    if not is_workspace(outer) or install_root(inner) != outer or "test" not in scripts:
        return False
    tests = " ".join(text for name, text in scripts.items() if "test" in name)
    runs_members = re.search(
        r"\s(-r|--recursive|-ws)\b|workspaces|\b(turbo|lerna|nx|vitest|jest)\b", tests
    )
    return bool(runs_members)


def read_step(step: Step, read: ReadScript) -> list[Step] | None:
    """Returns the install and test steps in a command, or None if the command isn't Node's."""
    if found := re.match(r"npm|pnpm|yarn", step.text) and _IN_FOLDER.search(step.text):
        text = _IN_FOLDER.sub("", step.text, count=1)
        step = replace(step, text=text, folder=step.folder.at(found[1].strip("'\"")))
    if _INSTALLS.match(step.text):
        return [] if re.search(r"\s(-\w*g|--global)\b", step.text) else [step.as_a("install")]
    step = replace(step, text=re.sub(r"^npm t\b", "npm test", step.text))
    found = _RUNS_SCRIPT.fullmatch(step.text)
    if found and found[1] in _scripts(step.folder):
        return _read_script(step, found[1], found[2])
    command = _without_launcher(step.text)
    if _RUNNER.match(command):
        return [step.as_a("apart" if _BROWSER.match(command) else "test")]
    if _PREPARES.match(command):
        return [step.as_a("generate" if "generate" in command else "prepare")]
    if _BROWSER.match(command):
        return [] if " install" in command else [step.as_a("apart")]
    return [] if found else None


def _read_script(step: Step, name: str, arguments: str) -> list[Step]:
    """Reads a command that runs a package's script. A test script loses its linters."""
    if (_BUILD_SCRIPT.match(name) or name == "prepare") and not _LINT_SCRIPT.search(name):
        is_needed = not name.startswith("build") or _may_test_a_build(step.folder)
        return [step.as_a("prepare")] if is_needed else []
    is_test = _TEST_SCRIPT.search(name) or name in ("check", "validate", "verify")
    if not is_test or _NOT_TESTS.search(name):
        return []
    parts = _parts(_scripts(step.folder), name, arguments, manager_of(step.folder))
    left_out = [step.as_a(part.kind, part.text) for part in parts if part.kind != "unknown"]
    kept = [part.text for part in parts if part.kind == "unknown"]
    builds = (
        text
        for text in kept
        if (found := _RUNS_SCRIPT.match(text)) and _BUILD_SCRIPT.match(found[1])
    )
    if not set(kept) - {*builds, *filter(_PREPARES.match, kept)}:
        return left_out
    text = " && ".join(kept)
    if not left_out and not _WATCHES.search(text) and "NODE_OPTIONS=" not in text:
        return [step.as_a("test", re.sub(r"^bun (run )?", "npm run ", step.text))]
    # Our reporters are loaded through NODE_OPTIONS, so a script may only add to that variable.
    text = re.sub(
        r"""NODE_OPTIONS=(["']?)(\S+|.*?)\1(?=\s)""",
        r'NODE_OPTIONS="$NODE_OPTIONS \2"',
        _WATCHES.sub("", text),
    )
    if step.folder.has(".yarnrc.yml") and "node-modules" not in step.folder.read(".yarnrc.yml"):
        text = " && ".join(f"yarn exec {each}" for each in kept)  # There is no node_modules/.bin.
    return [*left_out, step.as_a("test", f"({text})" if "cd " in text else text)]


def _parts(
    scripts: dict[str, str], name: str, arguments: str, manager: str, depth: int = 0
) -> list[_Part]:
    """Returns a script's commands in turn, with those of its `pre` and `post` scripts."""
    if _LINT_SCRIPT.search(name):
        return [_Part(f"{manager} run {name}", "lint")]
    own, separator, passed = arguments.partition(" -- ")
    if manager == "npm" or separator:  # npm keeps for itself the options that come before `--`.
        own = re.sub(r" -\S+", "", own)
    arguments = f"{own} {passed}".rstrip()
    whole = [scripts.get(f"pre{name}"), scripts[name] + arguments, scripts.get(f"post{name}")]
    parts = []
    for text in (text for script in whole if script for text in _AND.split(script.strip())):
        called = _called_scripts(scripts, text) if depth < _MOST_NESTED else []
        for other, its_arguments in called:
            inner = _parts(scripts, other, its_arguments, manager, depth + 1)
            is_whole = all(
                part.kind == "unknown" and "NODE_OPTIONS=" not in part.text for part in inner
            )
            parts += [_Part(f"{manager} run {other}{its_arguments}")] if is_whole else inner
        if not called:
            command = _without_launcher(text)
            parts.append(
                _Part(
                    text,
                    "lint"
                    if _LINTER.match(command)
                    else "apart"
                    if _BROWSER.match(command)
                    else "unknown",
                )
            )
    return parts


def _called_scripts(scripts: dict[str, str], text: str) -> list[tuple[str, str]]:
    """Returns the name and the arguments of each script of the same package that a command runs."""
    if several := _RUNS_SEVERAL.fullmatch(text):
        patterns = [word.strip("'\"\\") for word in several[1].split() if not word.startswith("-")]
        return [
            (name, "") for pattern in patterns for name in scripts if fnmatchcase(name, pattern)
        ]
    found = _RUNS_SCRIPT.fullmatch(text)
    is_own = found and found[1] in scripts and not re.search(r"[|;]|--workspace|\s-(ws?|r)\b", text)
    return [(found[1], found[2])] if found and is_own else []


def _without_launcher(text: str) -> str:
    return _LAUNCHER.sub("", text, count=1)


def _scripts(folder: Folder) -> dict[str, str]:
    scripts = table_at(package_of(folder), "scripts").items()
    return {
        name: text
        for name, text in scripts
        if isinstance(text, str) and "no test specified" not in text
    }
