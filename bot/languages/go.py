"""Go: modules, and the output of `go test`."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator

from bot.languages import grammars
from bot.languages.language import (
    CONFIG_SUFFIX,
    DEPENDENCIES,
    HOOKS,
    Case,
    Commands,
    Evidence,
    Language,
    Project,
    State,
)

_TEST_RESULT = re.compile(r"\s*--- (PASS|FAIL|SKIP): (\S+) \(")
_PACKAGE_RESULT = re.compile(r"(ok  |FAIL)\t(\S+)\s+(.*)")
_STATES: dict[str, State] = {"PASS": "passed", "FAIL": "failed", "SKIP": "skipped"}


def _commands(project: Project) -> Commands:
    downloads = "require" in project.read("go.mod") and "vendor/modules.txt" not in project.files
    # Building once in set-up fills the cache that every checkout is given a copy of.
    setup = "go mod download && (go test -run '^$' ./... || true)" if downloads else None
    return Commands(setup, "go test ./...")


def _read_output(output: str) -> Iterator[Case]:
    """Reads the results from the output of `go test -v` or `go test -json`."""
    tests: list[tuple[str, State]] = []
    for line in _plain_output(output).splitlines():
        if test := _TEST_RESULT.match(line):
            tests.append((test[2], _STATES[test[1]]))
        elif summary := _PACKAGE_RESULT.match(line):  # A package is named only after its tests.
            verdict, package, remark = summary.groups()
            yield from (Case(f"{package}::{name}", state) for name, state in tests)
            if verdict == "FAIL" and all(state != "failed" for _, state in tests):
                yield Case(package, "error" if remark.endswith("failed]") else "failed")
            tests = []


def _plain_output(output: str) -> str:
    """Turns JSON events back into text, one package after another, since the events interleave."""
    texts: defaultdict[str, list[str]] = defaultdict(list)
    for line in output.splitlines(keepends=True):
        try:
            event = json.loads(line) if line.startswith('{"Time":') else {"Output": line}
        except ValueError:
            continue
        texts[event.get("Package", "")].append(event.get("Output", ""))
    return "".join(part for parts in texts.values() for part in parts)


LANGUAGE = Language(
    name="Go",
    suffixes=(".go",),
    evidence=lambda project: Evidence.PROJECT if "go.mod" in project.files else Evidence.NONE,
    commands=_commands,
    runtimes=["go"],
    variables={
        "GOPATH": f"{DEPENDENCIES}/go",
        "GOCACHE": f"{DEPENDENCIES}/go-build",
        "GOFLAGS": "-modcacherw",
    },
    offline_variables={"GOPROXY": "off"},
    inherited_variables=["GOROOT"],
    runners="gotestsum",
    prepare_run=f'add GOFLAGS " -v -count=1 -exec={HOOKS}/go-exec.sh"',
    read_output=_read_output,
    cannot_start=r"""
        ^go:\ (?!downloading|warning) | does\ not\ contain\ main\ module
        | ^flag\ provided\ but\ not""",
    ran_none=r"\[no\ (test\ files|tests\ to\ run)\]",
    ran_some=r"^ok\s(?!.*\[no\ tests)",
    load_error=r"\[(build|setup)\ failed\] | \.go:\d+:\d+:\ undefined",
    test_paths=r"[^/]*_test\.go",
    syntax=grammars.GO,
    harness_paths=r"go\.work",
    takes_over=r"^\s*func\ (TestMain|init)\(",
    detects_runner=r"""testing\.Testing\( | ["']-?test\.(v|run)["'] | ["']\.test["']""",
    held_ci_paths=rf"""
        magefiles/.* | magefile\.go | \.go-version | \.?golangci({CONFIG_SUFFIX}|\.ini)
        | (\.?goreleaser|\.golangci)([.-][^/]*)?\.ya?ml""",
    held_dependency_paths=r"go\.(mod|sum|work(\.sum)?)",
    held_by_content=[("changes-ci", r"\.go$", r"//(go:build| \+build) (mage|tools)\b")],
    interpreters=r"go\ run",
    script_files=lambda launcher, name: [f"{name}/main.go"],
)
