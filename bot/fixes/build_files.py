"""Tells the files that build, install and test a repository from its ordinary source. No I/O."""

import json
import posixpath
import re
from collections.abc import Callable, Collection, Iterator

from bot.languages import is_test

_JS = r"\.[cm]?[jt]s"
_CONFIG = r"\.([cm]?[jt]s|json[5c]?|ya?ml|toml)"
_SHELL = r"\.((ba)?sh|ps1|bat|cmd)"
_CI_SERVICE = re.compile(
    r"^\.(github|gitea|forgejo|gitlab|circleci|buildkite|woodpecker|azure-pipelines|ci)/|^ci/"
    r"|(^|/)(\.gitlab-ci|\.travis|\.drone|\.cirrus|\.?appveyor|azure-pipelines|bitbucket-pipelines"
    r"|cloudbuild|buildspec|\.woodpecker)[^/]*\.ya?ml$|(^|/)jenkinsfile$"
)
_BY_NAME = {
    "changes-ci": re.compile(
        rf"""
        ^\.(husky|githooks|devcontainer|mise|semaphore)/ | (^|/)(xtask|magefiles|\.cargo)/
        | (^|/)(\.mvn|gradle)/ | ^(bin|scripts?)/(ci|cibuild|test|lint|setup|bootstrap|install)$
        | (^|/)(
            (gnu)?makefile(\.(am|in|inc|common|win))? | [^/]*\.(mk|cmake|just|bzl|bazel|gypi?|nix)
          | \.?justfile | taskfile[^/]*\.ya?ml | rakefile | earthfile | tiltfile | procfile
          | cmakelists\.txt | meson\.build | configure(\.ac)? | sconstruct | \.bazelrc
          | ([^/]*\.)?(docker|container)file([.-](?!(go|py|rs|md|[jt]sx?)$)[^/]*)?
          | ((docker-)?compose|\.pre-commit-config|\.?lefthook|\.?goreleaser|\.?readthedocs
             |\.golangci|\.?codecov|mkdocs|serverless|render)([.-][^/]*)?\.ya?ml
          | (vercel|turbo|nx|lerna|angular|firebase|[jt]sconfig[^/]*)\.json
          | (netlify|fly|wrangler|\.?mise|hatch|pixi|tox|makefile|cross)\.toml
          | codeowners | \.gitattributes | \.envrc | \.tool-versions | \.nvmrc
          | \.(python|node|go)-version | rust-toolchain(\.toml)?
          | tox\.ini | manifest\.in | docs?/(source/)?conf\.py
          | (noxfile|toxfile|fabfile|dodo|pavement|duties|hatch_build|pdm_build)\.py
          | magefile\.go | (gulp|grunt|jake)file(\.babel)?{_JS}
          | (webpack|rollup|rolldown|rspack|vite|esbuild|tsup|tsdown|babel|next|nuxt|astro|svelte
             |vue|metro|craco|postcss|tailwind|eslint|prettier|commitlint|lint-staged|release|build
             |stylelint)
            (\.[^/]+)?\.conf(ig)?(\.[^/]+)?{_CONFIG}
          | webpack\.(common|base|dev|prod|mix){_JS}
          | \.(babel|swc|eslint|prettier|stylelint|oxlint|commitlint|release|lintstaged)rc
            ({_CONFIG})?
          | \.?(ruff|clippy|rustfmt|golangci|biome|pyrightconfig|rubocop|markdownlint[^/]*|mypy
               |pre-commit-hooks)({_CONFIG}|\.ini)
          | \.flake8 | \.?pylintrc | \.(eslint|prettier)ignore | \.yamllint({_CONFIG})?
          | (gradlew|mvnw)(\.bat|\.cmd)? | gradle\.properties | action\.ya?ml | vagrantfile
          | ([^/]*[_-])?(ci|build|install|setup|bootstrap|lint|release|deploy)([_-][^/]*)?{_SHELL}
          | (pre|post)[_-]?install({_JS}|{_SHELL}|\.py)
        )$
        """,
        re.VERBOSE,
    ),
    "changes-dependencies": re.compile(
        rf"""
        (^|/)(vendor|third_party|node_modules|\.yarn)/ | (^|/)patches/[^/]*\.patch$
        | (^|/)(
            [^/]*(requirements|constraints)[^/]*\.(txt|in|pip) | requirements/.*\.(txt|in|pip)
          | pyproject\.toml | setup\.cfg | pipfile | (uv|poetry|pdm|pylock[^/]*)\.toml | pip\.conf
          | environment[^/]*\.ya?ml | package(-lock)?\.json | npm-shrinkwrap\.json
          | pnpm-[^/]*\.yaml | \.pnpmfile{_JS} | \.npmrc | \.yarnrc(\.yml)? | bunfig\.toml
          | deno\.jsonc? | go\.(mod|sum|work(\.sum)?) | cargo\.toml | gemfile | [^/]*\.gemspec
          | pom\.xml | [^/]*\.gradle(\.kts)? | composer\.json | \.gitmodules | [^/]*\.lockb?
          | brewfile
        )$
        """,
        re.VERBOSE,
    ),
    "changes-harness": re.compile(
        rf"""
        (^|/)(
            (conftest|sitecustomize|usercustomize|run_?tests)\.py | [^/]*\.pth
          | \.?pytest\.(ini|toml) | \.coveragerc[^/]* | nose2\.cfg | nextest\.toml | mocha\.opts
          | (jest|vitest|ava|karma|playwright|cypress|wdio|web-test-runner)
            ([.-][^/]+)?[.-](conf|config|setup|teardown|preset|workspace|polyfills)
            (\.(?!test\.|spec\.)[^/]+)?({_CONFIG}|\.[jt]sx)
          | (setup[._-]?(tests?|jest|vitest)|tests?[._-]?setup|global[._-]?(setup|teardown)){_JS}x?
          | (tests?|__tests__|spec)/(setup|teardown|bootstrap){_JS}x?
          | \.(mocha|nyc|c8|tap)rc({_CONFIG})? | jasmine\.json
          | (run[_-]?)?tests?{_SHELL} | run[_-]?tests?{_JS} | \.env\.(test|testing|ci)(\.local)?
          | (test|spec|rails)[_-]?helpers?({_JS}x?|\.rb|\.exs)
        )$
        """,
        re.VERBOSE,
    ),
}
# Names that ordinary source has too, such as a Celery `tasks.py`: (risk, name, what it then says).
_BY_CONTENT = (
    ("changes-dependencies", r"(^|/)setup\.py$", r"\b(setuptools|distutils|skbuild)\b"),
    ("changes-ci", r"(^|/)tasks(/[^/]*)?\.py$", r"(from|import) invoke\b"),
    ("changes-ci", r"\.go$", r"//(go:build| \+build) (mage|tools)\b"),
)
_AT_ROOT = {"setup.py": "changes-dependencies"}
_BUILD_SCRIPT = re.compile(
    rf"((scripts|tools)/)?build(\.py|\.sh|{_JS})|(?!(.*/)?src/)(.*/)?build\.rs|build/[^/]*(\.rs|\.sh|{_JS})"
)
_TEST_DATA = re.compile(r"(^|/)(testdata|__fixtures__|(tests?|__tests__)/(.*/)?fixtures?)/")

_RUNNERS = re.compile(
    r"(^|/)((gnu)?makefile|\.?justfile|(taskfile|\.pre-commit-config)\.ya?ml|package\.json"
    r"|tox\.ini)$"
)
# What may stand before a command: a variable, a wrapper with its options, or a shell keyword.
_PREFIX = re.compile(
    r"""
    (?<![\w.-])
    (?: \w+=(?:"[^"\n]*"|'[^'\n]*'|\$\{\{[^}\n]*\}\}|\$\([^)\n]*\)|[^\s(]{0,300})
      | (?:sudo|env|exec|time|timeout|nice|nohup|retry|xvfb-run|cross-env|if|then|else|do)
        (?:[ \t]+(?:-[ugs][ ]\w+(?!\S)|["']-[^"'\n]*["']|[-\d](?:"[^"\n]*"|[^\s"])*))*
    ) [ \t]+
    """,
    re.VERBOSE,
)
# A lookahead, since `venv/bin/python x.py` is both a path and an interpreter.
_RUN = re.compile(
    r"""
    (?=(?P<how>
        (?<![\w.-])(?:(?:ba|z)?sh|source|pwsh|python[\d.]*|node|tsx|ts-node|zx|ruby|perl
                     |(?:uv|go|deno|bun|poetry|pipenv|pdm)\ run|bun|PYTHON[)}])
        (?:[ \t]+(?:-[a-z]*o[ ]\w+(?!\S)|-[XW][ ]\S+|-[\w=-]+))* [ \t]+
      # Without an interpreter: any path where only a command can stand.
      | (?:(?:run|command|cmd|script|install|entry|bash|after_success):|;|&&)
        [ \t@"'\[]* (?:\.[ \t]+|(?=\$|[\w.-]*/))
      # Where a list of files could stand too: `. x`, `./x`, or a name like a shell script's.
      | (?:^|[&|(])[ \t@"'-]* (?:\.[ \t]+|(?=\./|\$|[\w./-]*/[\w-]+(?:\.(?:ba)?sh)?(?![\w./-])))
    )
    ["']?(?:\$\{\{[^}]*\}\}/|\$[({]?\w+[)}]?/)?(?P<path>[\w./-]+))
    """,
    re.VERBOSE | re.MULTILINE,
)
# A task runner also starts the product itself, as in `make run`, which doesn't make that a script.
_PRODUCT = re.compile(
    r"(?!(.*/)?(scripts?|tools?|hack|build)/)"
    r"((.*/)?(src|lib|app|cmd|examples?)/|(.*/)?(index|main|app|server|cli|manage|run|bot)\.)"
)


def build_risks(path: str, text: str = "") -> set[str]:
    """The risks of changing the file at `path`, which holds `text`. Ordinary source has none."""
    name = path.lower()
    if _CI_SERVICE.search(name) and not _TEST_DATA.search(name):
        return {"changes-ci"}
    if _TEST_DATA.search(name) and not name.endswith("/conftest.py"):
        return set()
    found = {risk for risk, pattern in _BY_NAME.items() if pattern.search(name)}
    found |= {
        r for r, named, says in _BY_CONTENT if re.search(named, name) and re.search(says, text)
    }
    if name in _AT_ROOT:
        found.add(_AT_ROOT[name])
    if _BUILD_SCRIPT.fullmatch(name):
        found.add("changes-ci")
    return found


def ci_scripts(paths: Collection[str], read: Callable[[str], bytes | None]) -> set[str]:
    """The files that a repository's workflows and task runners run, directly or through a script.

    `paths` are all of the repository's files, and `read` gives the content of one. A file that is
    only handed to a tool, as in `ruff check app.py`, isn't run, and a test is no script.
    """
    known = set(paths)
    callers = [
        path
        for path in known
        if (_CI_SERVICE.search(path.lower()) or _RUNNERS.search(path.lower()))
        and not _TEST_DATA.search(path)
        and "node_modules/" not in path
    ]
    scripts: set[str] = set()
    while callers:
        caller = callers.pop()
        text = (read(caller) or b"").decode(errors="replace")
        is_runner = _RUNNERS.search(caller.lower())
        for script in known.intersection(_run_by(caller, text)) - scripts:
            is_shell = posixpath.splitext(script)[1] in ("", ".sh", ".bash")
            if is_shell or not (is_test(script) or (is_runner and _PRODUCT.match(script))):
                scripts.add(script)
            if is_shell:
                callers.append(script)
    return scripts


def _run_by(caller: str, text: str) -> Iterator[str]:
    """Each path that a command in `text` may mean, from each folder that it may run in."""
    if caller.endswith("package.json"):
        text = _package_scripts(text)
    moves = re.findall(r"""(?:working-directory:|\bcd)[ \t]+["']?([\w./-]+)""", text)
    folders = {"", posixpath.dirname(caller), *moves}
    for command in _RUN.finditer(_PREFIX.sub(r"\g<0>;", re.sub(r"\\\r?\n", " ", text))):
        named = command["path"]
        names = [named, f"{named}.js", f"{named}/main.go"]
        if " -m " in command["how"]:
            names = [f"{named.replace('.', '/')}.py"]
        for folder in folders:
            yield from (posixpath.normpath(posixpath.join(folder, name)) for name in names)


def _package_scripts(package_json: str) -> str:
    """The commands of a package, but for those that start it for a developer."""
    try:
        scripts = json.loads(package_json.removeprefix("\ufeff"))["scripts"].items()
    except (ValueError, LookupError, TypeError, AttributeError):
        return ""
    return "\n".join(str(c) for name, c in scripts if not re.match("start|dev|serve|watch", name))
