"""Tells the files that build, install and test a repository from its ordinary source.

Each language names its own build files. The patterns here cover CI services, the tools that any
project may use, and the ecosystems that have no module in `bot.languages`.
"""

import posixpath
import re
from collections.abc import Callable, Collection, Iterator

from bot.languages import LANGUAGES, TASK_READERS, any_of, is_test, path_pattern
from bot.languages.language import CONFIG_SUFFIX

_SHELL = r"\.((ba)?sh|ps1|bat|cmd)"
_CI_SERVICE = re.compile(
    r"^\.(github|gitea|forgejo|gitlab|circleci|buildkite|woodpecker|azure-pipelines|ci)/|^ci/"
    r"|(^|/)(\.gitlab-ci|\.travis|\.drone|\.cirrus|\.?appveyor|azure-pipelines|bitbucket-pipelines"
    r"|cloudbuild|buildspec|\.woodpecker)[^/]*\.ya?ml$|(^|/)jenkinsfile$"
)
_BY_NAME = {
    "changes-ci": path_pattern(
        lambda each: each.held_ci_paths,
        rf"""
        ^\.(githooks|devcontainer|mise|semaphore)/.* | (\.mvn|gradle)/.*
        | ^(bin|scripts?)/(ci|cibuild|test|lint|setup|bootstrap|install) | ^build/[^/]*\.sh
        | (gnu)?makefile(\.(am|in|inc|common|win))? | [^/]*\.(mk|cmake|just|bzl|bazel|gypi?|nix)
        | \.?justfile | taskfile[^/]*\.ya?ml | rakefile | earthfile | tiltfile | procfile
        | cmakelists\.txt | meson\.build | configure(\.ac)? | sconstruct | \.bazelrc
        | ([^/]*\.)?(docker|container)file([.-](?!(go|py|rs|md|[jt]sx?)$)[^/]*)?
        | ((docker-)?compose|\.pre-commit-config|\.?lefthook|\.?readthedocs|\.?codecov|mkdocs
           |serverless|render)([.-][^/]*)?\.ya?ml
        | (vercel|firebase)\.json | (netlify|fly|wrangler|\.?mise)\.toml
        | codeowners | \.gitattributes | \.envrc | \.tool-versions | \.yamllint({CONFIG_SUFFIX})?
        | \.?(rubocop|markdownlint[^/]*|pre-commit-hooks)({CONFIG_SUFFIX}|\.ini)
        | (gradlew|mvnw)(\.bat|\.cmd)? | gradle\.properties | action\.ya?ml | vagrantfile
        | ([^/]*[_-])?(ci|build|install|setup|bootstrap|lint|release|deploy)([_-][^/]*)?{_SHELL}
        | (pre|post)[_-]?install{_SHELL}""",
    ),
    "changes-dependencies": path_pattern(
        lambda each: each.held_dependency_paths,
        r"""
        (vendor|third_party)/.* | patches/[^/]*\.patch | gemfile | [^/]*\.gemspec | pom\.xml
        | [^/]*\.gradle(\.kts)? | composer\.json | \.gitmodules | [^/]*\.lockb? | brewfile
        | (makefile|build)\.pl | cpanfile(\.snapshot)?""",
    ),
    "changes-harness": path_pattern(
        lambda each: each.held_harness_paths,
        rf"""
        (run[_-]?)?tests?{_SHELL} | \.env\.(test|testing|ci)(\.local)?
        | (test|spec|rails)[_-]?helpers?\.(rb|exs)""",
    ),
}
_TEST_DATA = re.compile(r"(^|/)(testdata|__fixtures__|(tests?|__tests__)/(.*/)?fixtures?)/")

_TASK_FILE = path_pattern(
    lambda language: "|".join(re.escape(name.lower()) for name in language.task_files),
    r"(gnu)?makefile | \.?justfile | (taskfile|\.pre-commit-config)\.ya?ml",
)
# CI doesn't run the tasks that start the product on a developer's machine.
_DEVELOPER_TASK = re.compile("start|dev|serve|watch")
_INTERPRETERS = any_of(lambda each: each.interpreters, "(?:ba|z)?sh | source | pwsh | ruby | perl")
# What may stand before a command: a variable, a wrapper with its options, or a shell keyword.
_COMMAND_PREFIX = re.compile(
    r"""
    (?<![\w.-])
    (?: \w+=(?:"[^"\n]*"|'[^'\n]*'|\$\{\{[^}\n]*\}\}|\$\([^)\n]*\)|[^\s(]{0,300})
      | (?:sudo|env|exec|time|timeout|nice|nohup|retry|xvfb-run|cross-env|if|then|else|do)
        (?:[ \t]+(?:-[ugs][ ]\w+(?!\S)|["']-[^"'\n]*["']|[-\d](?:"[^"\n]*"|[^\s"])*))*
    ) [ \t]+
    """,
    re.VERBOSE,
)
# Finds the script that a command runs. It is a lookahead, because the first word of
# `venv/bin/python x.py` is both a path and an interpreter.
_RUNS_SCRIPT = re.compile(
    rf"""
    (?=(?P<launcher>
        (?<![\w.-])(?:{_INTERPRETERS})
        (?:[ \t]+(?:-[a-z]*o[ ]\w+(?!\S)|-[XW][ ]\S+|-[\w=-]+))* [ \t]+
      # Without an interpreter: any path where only a command can stand.
      | (?:(?:run|command|cmd|script|install|entry|bash|after_success):|;|&&)
        [ \t@"'\[]* (?:\.[ \t]+|(?=\$|[\w.-]*/))
      # Where a list of files could stand too: `. x`, `./x`, or a name like a shell script's.
      | (?:^|[&|(])[ \t@"'-]* (?:\.[ \t]+|(?=\./|\$|[\w./-]*/[\w-]+(?:\.(?:ba)?sh)?(?![\w./-])))
    )
    ["']?(?:\$\{{\{{[^}}]*\}}\}}/|\$[({{]?\w+[)}}]?/)?(?P<path>[\w./-]+))
    """,
    re.VERBOSE | re.MULTILINE,
)
# A task runner also starts the product itself, as in `make run`, which doesn't make that a script.
_PRODUCT_CODE = re.compile(
    r"(?!(.*/)?(scripts?|tools?|hack|build)/)"
    r"((.*/)?(src|lib|app|cmd|examples?)/|(.*/)?(index|main|app|server|cli|manage|run|bot)\.)"
)


def build_risks(path: str, text: str = "") -> set[str]:
    """Returns the risks of changing the file `path`, which holds `text`. Plain source has none."""
    name = path.lower()
    if _CI_SERVICE.search(name) and not _TEST_DATA.search(name):
        return {"changes-ci"}
    if _TEST_DATA.search(name) and not name.endswith("/conftest.py"):
        return set()
    found = {risk for risk, pattern in _BY_NAME.items() if pattern.search(name)}
    for language in LANGUAGES:
        for risk, path_regex, text_regex in language.held_by_content:
            if re.search(path_regex, name) and re.search(text_regex, text):
                found.add(risk)
    return found


def ci_scripts(paths: Collection[str], read: Callable[[str], bytes | None]) -> set[str]:
    """Returns the files that workflows and task runners run, directly or through a script.

    `paths` are all of the repository's files, and `read` gives the content of one. A file that is
    only handed to a tool, as in `ruff check app.py`, isn't run, and a test is no script.
    """
    known = set(paths)
    callers = [
        path
        for path in known
        if (_CI_SERVICE.search(path.lower()) or _TASK_FILE.search(path.lower()))
        and not _TEST_DATA.search(path)
        and "node_modules/" not in path
    ]
    scripts: set[str] = set()
    while callers:
        caller = callers.pop()
        text = (read(caller) or b"").decode(errors="replace")
        is_task_file = _TASK_FILE.search(caller.lower())
        for script in known.intersection(_run_by(caller, text)) - scripts:
            is_shell = posixpath.splitext(script)[1] in ("", ".sh", ".bash")
            if is_shell or not (is_test(script) or (is_task_file and _PRODUCT_CODE.match(script))):
                scripts.add(script)
            if is_shell:
                callers.append(script)
    return scripts


def _run_by(caller: str, text: str) -> Iterator[str]:
    """Yields each path that a command in the file `caller` may run, from any likely folder."""
    if read_tasks := TASK_READERS.get(posixpath.basename(caller)):
        tasks = read_tasks(text).items()
        text = "\n".join(command for name, command in tasks if not _DEVELOPER_TASK.match(name))
    moves = re.findall(r"""(?:working-directory:|\bcd)[ \t]+["']?([\w./-]+)""", text)
    folders = {"", posixpath.dirname(caller), *moves}
    joined = re.sub(r"\\\r?\n", " ", text)
    for command in _RUNS_SCRIPT.finditer(_COMMAND_PREFIX.sub(r"\g<0>;", joined)):
        names = [command["path"]]
        for language in LANGUAGES:
            names += language.script_files(command["launcher"], command["path"])
        for folder in folders:
            yield from (posixpath.normpath(posixpath.join(folder, name)) for name in names)
