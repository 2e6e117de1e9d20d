"""JavaScript and TypeScript on Node: npm, pnpm and Yarn, and node:test, Jest and Vitest.

`hooks/reporter.mjs` makes node:test report each test, and `hooks/runners.cjs` the other runners.
"""

import json
from collections.abc import Iterator
from pathlib import Path

from bot.languages.javascript import commands, installing
from bot.languages.javascript.grammar import SYNTAX
from bot.languages.language import CONFIG_SUFFIX, DEPENDENCIES, HOOKS, Case, Language, State
from bot.languages.project import table_at

_JS = r"\.[cm]?[jt]s"
_JEST_STATES: dict[str, State] = {"passed": "passed", "failed": "failed"}
_TO_STDOUT = "--test-reporter-destination=stdout"
_ADD_REPORTERS = f"""\
add NODE_OPTIONS " --require={HOOKS}/runners.cjs"
if NODE_OPTIONS= node --test-reporter=tap --version >/dev/null 2>&1; then
  add NODE_OPTIONS " --test-reporter={HOOKS}/reporter.mjs {_TO_STDOUT}"
  # Node wants as many destinations as reporters, the repository's own included.
  case $(printf %s "$verify_command"; cat package.json Makefile 2>/dev/null) in
    *--test-reporter-destination*) ;;
    *--test-reporter*) add NODE_OPTIONS " {_TO_STDOUT}" ;;
    *) add NODE_OPTIONS " --test-reporter=spec {_TO_STDOUT}" ;;
  esac
fi"""


def _package_scripts(package_json: str) -> dict[str, str]:
    """Returns the commands under `scripts` in the text of a package.json, by name."""
    try:
        scripts = table_at(json.loads(package_json.lstrip("\ufeff")), "scripts")
    except ValueError:
        return {}
    return {name: str(command) for name, command in scripts.items()}


def _enclosing_node_modules(program: Path) -> list[Path]:
    """Returns the outermost node_modules folder around a program, where its imports are."""
    return [folder for folder in program.parents if folder.name == "node_modules"][-1:]


def _read_jest_report(report: bytes, root: str) -> Iterator[Case]:
    """Reads the results from Jest's JSON report, which Vitest writes too."""
    for file in json.loads(report)["testResults"]:
        unit = file["name"].removeprefix(f"{root}/")
        tests = file["assertionResults"]
        for test in tests:
            name = "::".join(filter(None, (unit, *test["ancestorTitles"], test["title"])))
            message = "\n".join(test.get("failureMessages") or ())
            yield Case(name, _JEST_STATES.get(test["status"], "skipped"), message)
        if file["status"] == "failed" and all(test["status"] != "failed" for test in tests):
            yield Case(unit, "error", file.get("message", ""))


LANGUAGE = Language(
    name="Node",
    suffixes=tuple(".js .cjs .mjs .jsx .ts .cts .mts .tsx".split()),
    manifests=r"package\.json",
    test_scripts=commands.test_scripts,
    runs_without_manifest=r"node:test | \bassert\b",
    installs=installing.installs,
    read_step=commands.read_step,
    covers=commands.covers,
    complete_setup=installing.complete_setup,
    toolchain=installing.TOOLCHAIN,
    project_path=installing.project_path,
    add_package="npm install --no-save",
    as_of_variable="npm_config_before",
    registry_query=lambda: ["npm", "config", "get", "registry"],
    runtimes=["node"],
    tools="npm npx pnpm yarn corepack bun deno".split(),
    installation=_enclosing_node_modules,
    variables={
        "npm_config_update_notifier": "false",
        "COREPACK_HOME": f"{DEPENDENCIES}/corepack",
        "COREPACK_ENABLE_AUTO_PIN": "0",
        "COREPACK_ENABLE_DOWNLOAD_PROMPT": "0",
        "YARN_GLOBAL_FOLDER": f"{DEPENDENCIES}/yarn",
    },
    offline_variables={"npm_config_offline": "true"},
    inherited_variables=["COREPACK_NPM_REGISTRY"],
    proxy_variables=["YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"],
    certificate_variables=["NODE_EXTRA_CA_CERTS"],
    host_credentials=(
        ".npmrc etc/npmrc local/etc/npmrc lib/node_modules/npm/.npmrc node/*/*/etc/npmrc"
    ).split(),
    setup_credentials=[".npmrc", ".yarnrc", ".yarnrc.yml"],
    caches=["node_modules", ".nyc_output"],
    runners="vitests? | jest | mocha",
    prepare_run=_ADD_REPORTERS,
    report_readers={".json": _read_jest_report},
    cannot_start=r"""
        Missing\ script | no\ test\ specified | npm\ (error|ERR!)\ (code\ )?(ENOENT|ENOTCACHED)
        | ^node:\ bad\ option | ^Could\ not\ find\ ' | Validation\ Error | Startup\ Error
        | Unrecognized\ (CLI\ Parameter|option) | failed\ to\ load\ config""",
    found_no_tests=r"^No\ tests\ found | ^No\ test\ files\ found",
    ran_none=r"^\S\ tests\ 0$ | ^\s*0\ passing",
    ran_some=r"^\S\ tests\ [1-9]",
    load_error=r"""
        SyntaxError | Cannot\ find\ (module|package) | ERR_MODULE_NOT_FOUND | error\ TS\d+""",
    missing_name=r"""
        (\w+)\)?\ is\ not\ (?:a\ function|a\ constructor|defined) | export\ named\ '(\w+)'
        | Cannot\ find\ module\ '(?:[^']*/)?([\w-]+)[\w.]*'""",
    missing_package=r"""
        Cannot\ find\ (module|package)\ '(?P<import>[^']+)'
        | Failed\ to\ (resolve\ (import|entry\ for\ package)|load\ url)\ "?(?P<url>[^"\s]+)
        | Could\ not\ locate\ the\ bindings | NODE_MODULE_VERSION | did\ not\ initialize\ yet
        | ERR_UNKNOWN_(FILE_EXTENSION|BUILTIN_MODULE) | ERR_REQUIRE_ESM""",
    test_paths=rf"(test(-[^/]*)?|[^/]*[._-]test|[^/]*\.spec){_JS}x?",
    syntax=SYNTAX,
    harness_paths=r"""
        (jest|vitest|vite|ava|karma|playwright|babel)[.-](config|setup|workspace|conf)\.[^/]*
        | \.(mocha|babel|npm|yarn|tap)rc[^/]* | mocha\.opts | setupTests\.[^/]*
        | (node_modules|__mocks__)/.*""",
    harness_settings={
        "package.json": "scripts config jest vitest mocha ava tap c8 nyc babel workspaces"
    },
    detects_runner=r"""
        ["'](jest|vitest|mocha|node:test)["'] | JEST_WORKER_ID | \bVITEST | NODE_TEST_CONTEXT
        | typeof\s+(jest|describe|it|expect)\b | NODE_ENV.{0,12}["']test["']
        | npm_lifecycle_event""",
    held_ci_paths=rf"""
        ^\.husky/.* | \.nvmrc | \.node-version | \.(eslint|prettier)ignore
        | (turbo|nx|lerna|angular|[jt]sconfig[^/]*)\.json | (gulp|grunt|jake)file(\.babel)?{_JS}
        | (webpack|rollup|rolldown|rspack|vite|esbuild|tsup|tsdown|babel|next|nuxt|astro|svelte
           |vue|metro|craco|postcss|tailwind|eslint|prettier|commitlint|lint-staged|release
           |build|stylelint)(\.[^/]+)?\.conf(ig)?(\.[^/]+)?{CONFIG_SUFFIX}
        | webpack\.(common|base|dev|prod|mix){_JS} | \.?biome({CONFIG_SUFFIX}|\.ini)
        | \.(babel|swc|eslint|prettier|stylelint|oxlint|commitlint|release|lintstaged)rc
          ({CONFIG_SUFFIX})?
        | (pre|post)[_-]?install{_JS} | ^((scripts|tools)/)?build{_JS} | ^build/[^/]*{_JS}""",
    held_dependency_paths=rf"""
        (node_modules|\.yarn)/.* | package(-lock)?\.json | npm-shrinkwrap\.json
        | pnpm-[^/]*\.yaml | \.pnpmfile{_JS} | \.npmrc | \.yarnrc(\.yml)? | bunfig\.toml
        | deno\.jsonc?""",
    held_harness_paths=rf"""
        (jest|vitest|ava|karma|playwright|cypress|wdio|web-test-runner)
          ([.-][^/]+)?[.-](conf|config|setup|teardown|preset|workspace|polyfills)
          (\.(?!test\.|spec\.)[^/]+)?({CONFIG_SUFFIX}|\.[jt]sx)
        | (setup[._-]?(tests?|jest|vitest)|tests?[._-]?setup|global[._-]?(setup|teardown)
           |(tests?|__tests__|spec)/(setup|teardown|bootstrap)|(test|spec|rails)[_-]?helpers?
          ){_JS}x?
        | \.(mocha|nyc|c8|tap)rc({CONFIG_SUFFIX})? | mocha\.opts | jasmine\.json
        | run[_-]?tests?{_JS}""",
    linters="prettier",
    interpreters=r"node | tsx | ts-node | zx | (?:deno|bun)\ run | bun",
    script_files=lambda launcher, name: [f"{name}.js"],
    task_files={"package.json": _package_scripts},
)
