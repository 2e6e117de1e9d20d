"""Go: modules, and the output of `go test`."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator

from bot.languages.language import CONFIG_SUFFIX, DEPENDENCIES, HOOKS, Case, Language, State
from bot.languages.project import (
    Folder,
    Range,
    ReadScript,
    Script,
    Step,
    Toolchain,
    at_least,
    without_options,
)
from bot.languages.syntax import Syntax

_TEST_RESULT = re.compile(r"\s*--- (PASS|FAIL|SKIP): (\S+) \(")
_PACKAGE_RESULT = re.compile(r"(ok  |FAIL)\t(\S+)\s+(.*)")
_STATES: dict[str, State] = {"PASS": "passed", "FAIL": "failed", "SKIP": "skipped"}


def _installs(folder: Folder) -> Iterator[str]:
    if "require" in folder.read("go.mod") and not folder.has("vendor/modules.txt"):
        yield "go mod download"


def _complete_setup(folder: Folder, setup: str, verify: str) -> str:
    """Adds one build to the usual set-up, which fills the cache of every later run."""
    build = "(go test -run '^$' ./... || true)"
    if not setup:
        return build if verify.startswith("go test") else ""
    return f"{setup} && {build}" if setup.endswith("go mod download") else setup


def _read_step(step: Step, read: ReadScript) -> list[Step] | None:
    text = re.sub(r"^gotestsum\b.*?( -- |$)", "go test ", step.text)
    if not text.startswith("go test") or re.search(r"\s-(bench|fuzz|c)\b", text):
        return None
    # The race detector needs a C compiler, and makes each of a proof's runs several times slower.
    words = without_options(step.as_a("test", text).words, "-(race|cover|failfast)", "-cover[a-z]+")
    return [step.as_a("test", " ".join(words if words[2:] else [*words, "./..."]))]


def _allowed(folder: Folder) -> Range | None:
    found = re.search(r"^go (\d[\d.]*\d)", folder.read("go.mod"), re.MULTILINE)
    return at_least(found[1], folder.locate("go.mod")) if found else None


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


_SYNTAX = Syntax(
    grammar="go",
    kinds={
        "wrapper": "parenthesized_expression literal_element",
        "list": "expression_list",
        "body": "block",
        "block": "statement_list",
        "statement": "expression_statement",
        "function": "function_declaration method_declaration func_literal",
        "class": "type_declaration",
        "fields": "field_declaration_list",
        "parameters": "parameter_list",
        "arguments": "argument_list",
        "call": "call_expression",
        "assign": "assignment_statement short_var_declaration var_spec const_spec",
        "member": "selector_expression",
        "index": "index_expression",
        "table": "literal_value",
        "pair": "keyed_element",
        "name": "identifier",
        "property": "field_identifier",
        "string": "interpreted_string_literal raw_string_literal rune_literal",
        "number": "int_literal float_literal",
        "constant": "true false nil",
        "operation": "binary_expression",
        "if": "if_statement",
        "case": "expression_case",
        "loop": "for_statement",
        "return": "return_statement",
        "jump": "break_statement continue_statement goto_statement",
    },
    active_comment=r"^//(go:|\ \+build|\s*(Unordered\ o|O)utput:)",
    imports=r"import\b",
    assertion=r"(assert|require)\w*[.(] | \w+\.(Error|Fatal|Fail)",
    test_name=r"(Test|Example|Fuzz|Benchmark)([^a-z]\w*)?",
    runner_hook="init | TestMain",
    disables=r"\.(Skip|Skipf|SkipNow|Exit)\b | go:build | \+build | \brecover\(",
    rejects=r"panic\( | return\b.*\b(errors\.New|fmt\.Errorf|[eE]rr\w*$)",
    swallows=r"_\ =\ (err\b|recover\()",
    debug_output=r"(fmt\.Print\w*|print(ln)?|spew\.Dump)\(",
    reads_source=r"\bReadFile\(.*\b(FILE)",
)

LANGUAGE = Language(
    name="Go",
    suffixes=(".go",),
    manifests=r"go\.mod",
    test_scripts=lambda folder: [Script("go.mod", "go test ./...")],
    installs=_installs,
    read_step=_read_step,
    complete_setup=_complete_setup,
    toolchain=Toolchain(
        probe='go env GOVERSION && echo "$(go env GOROOT)/bin"',
        digits=2,
        pin_files=[".go-version"],
        names=["go", "golang"],
        allowed=_allowed,
        installations=["$RUNNER_TOOL_CACHE/go/*/*/bin", "~/sdk/go*/bin"],
        download='go=$(GOTOOLCHAIN=go$version.0 go env GOROOT) && ln -s "$go/bin" "$target/bin"',
        conda_package="go-nocgo",
    ),
    registry_query=lambda: ["go", "env", "GOPROXY"],
    runtimes=["go"],
    variables={
        "GOPATH": f"{DEPENDENCIES}/go",
        "GOCACHE": f"{DEPENDENCIES}/go-build",
        "GOFLAGS": "-modcacherw",
    },
    offline_variables={"GOPROXY": "off"},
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
    syntax=_SYNTAX,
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
