"""Rust: Cargo, rustup, and the test modules that stand inside source files."""

import os
import re
import tomllib
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch
from pathlib import Path

from bot.languages.language import CONFIG_SUFFIX, DEPENDENCIES, WHOLE_BUILD, Case, Language, State
from bot.languages.project import (
    Folder,
    Range,
    ReadScript,
    Script,
    Step,
    Toolchain,
    at_least,
    strings_in,
    table_at,
    without_options,
)
from bot.languages.syntax import Syntax

_TEST_BINARY = re.compile(r"\s+Running (?:unittests )?(\S+) \(.*/([^/]+)-[0-9a-f]+\)")
_DOC_TESTS = re.compile(r"\s+Doc-tests (\S+)")
# A doc test's line number is dropped, because it moves with every edit above it.
_TEST_RESULT = re.compile(
    r"test (.+?)(?: ?\(line \d+\))?(?: - [a-z ]+)? \.\.\. (ok|FAILED|ignored)\b"
)
_STATES: dict[str, State] = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}
# A top-level test module, laid out as rustfmt does it.
_TEST_MODULE = re.compile(
    r"^#\[cfg\(test\)\]\s*(?:#\[[^\n]*\]\s*)*(?:pub(?:\(\w+\))? )?mod \w+\s*"
    r"(?:;|\{[^\n]*\}[ \t\r]*$|\{.*?^\})[^\n]*\n?",
    re.MULTILINE | re.DOTALL,
)
_TEST_ITEM = re.compile(
    r"^([ \t]*)#!?\[(?:cfg\((?:all\(|any\()?test\b|(?:\w+::)?test\b)"
    r".*?(?:^\1\}|^\1\S[^\n]*[;}]$|\Z)",
    re.MULTILINE | re.DOTALL,
)


def _test_scripts(folder: Folder) -> list[Script]:
    is_workspace = "workspace" in folder.manifest("Cargo.toml", tomllib.loads)
    return [Script("Cargo.toml", "cargo test --workspace" if is_workspace else "cargo test")]


def _read_step(step: Step, read: ReadScript) -> list[Step] | None:
    text = re.sub(r"^cargo( \+\S+)? (test|nextest run)\b", "cargo test", step.text)
    if not text.startswith("cargo test") or re.search(r"--(no-run|target|bench(es)?)\b", text):
        return None
    words = without_options(step.as_a("test", text).words, "--verbose|-v+", "--profile")
    is_nightly = "nightly" in step.folder.read("rust-toolchain") + step.folder.read(
        "rust-toolchain.toml"
    )
    return [step.as_a("test", " ".join(["rustup run nightly"] * is_nightly + words))]


def _is_member(outer: Folder, inner: Folder) -> bool:
    workspace = table_at(outer.manifest("Cargo.toml", tomllib.loads), "workspace")
    members = (outer.locate(member) for member in strings_in(workspace.get("members")))
    return any(fnmatch(inner.path, member) for member in members)


def _complete_setup(folder: Folder, setup: str, verify: str) -> str:
    """Adds one build to the usual set-up, so that each test run compiles only what has changed."""
    return f"{setup} && (cargo test --no-run || true)" if setup.endswith("cargo fetch") else setup


def _allowed(folder: Folder) -> Range | None:
    found = re.search(r'^rust-version\s*=\s*"(\d[\d.]*\d)"', folder.read("Cargo.toml"), re.M)
    return at_least(found[1], folder.locate("Cargo.toml")) if found else None


def _rustup_programs(program: Path) -> list[Path]:
    """Returns a rustup program's folder alone, as the rest of Cargo's home holds credentials."""
    folder = program.parent
    return [folder] if folder.name == "bin" and (folder / "rustup").exists() else []


def _rustup_home(search_path: Sequence[Path]) -> dict[str, str]:
    """Finds rustup's toolchains from RUSTUP_HOME, or else beside a `.cargo` folder on the PATH."""
    beside = (f.parent.with_name(".rustup") for f in search_path if f.parent.name == ".cargo")
    readable = (str(home) for home in beside if os.access(home, os.R_OK))
    home = os.environ.get("RUSTUP_HOME") or next(readable, None)
    return {"RUSTUP_HOME": home} if home else {}


def _is_target_folder(folder: Path) -> bool:
    return folder.name == "target" and os.path.lexists(folder.with_name("Cargo.toml"))


def _report_every_test(command: str) -> str:
    """Rewrites each `cargo test` in a command to name every test and to go on after a failure."""

    def rewrite(found: re.Match[str]) -> str:
        options = re.sub(r"\s(-q|--quiet|--no-fail-fast)(?!\S)", "", found[1])
        return f"cargo test --no-fail-fast{options}"

    return re.sub(r"\bcargo test\b([^;&|\n]*)", rewrite, command)


def _read_output(output: str) -> Iterator[Case]:
    """Reads the results from the output of `cargo test`."""
    unit = ""
    for line in output.splitlines():
        if binary := _TEST_BINARY.match(line):
            unit = f"{binary[2]} {binary[1]}"
        elif docs := _DOC_TESTS.match(line):
            unit = f"{docs[1]} docs"
        elif unit and (test := _TEST_RESULT.match(line)):
            yield Case(f"{unit}::{test[1]}", _STATES[test[2]])
    if not unit and re.search(r"^error: could not compile ", output, re.MULTILINE):
        yield Case(WHOLE_BUILD, "error")


_SYNTAX = Syntax(
    grammar="rust",
    kinds={
        "comment": "line_comment block_comment",
        "wrapper": "parenthesized_expression",
        "attribute": "attribute_item",
        "meta": "attribute",
        "block": "declaration_list",
        "statement": "expression_statement",
        "function": "function_item closure_expression macro_definition",
        "class": "mod_item impl_item struct_item enum_item trait_item",
        "call": "call_expression macro_invocation",
        "tokens": "token_tree",
        "assign": "let_declaration assignment_expression compound_assignment_expr const_item "
        "static_item",
        "member": "field_expression",
        "index": "index_expression",
        "table": "array_expression",
        "name": "identifier",
        "property": "field_identifier",
        "string": "string_literal raw_string_literal char_literal",
        "number": "integer_literal float_literal",
        "constant": "boolean_literal",
        "operation": "binary_expression",
        "if": "if_expression",
        "case": "match_arm",
        "loop": "for_expression while_expression loop_expression",
        "return": "return_expression",
        "jump": "break_expression continue_expression",
    },
    imports=r"(pub\s+)?use\s",
    assertion=r"(debug_)?assert",
    disables=r"\#!\[cfg | \bexit\(",
    rejects=r"(panic|assert\w*|bail|ensure)! | return\ Err\(",
    debug_output=r"(e?print(ln)?|dbg)!",
    reads_source=r"\b(include_str!|read_to_string)\(.*\b(FILE)",
)

LANGUAGE = Language(
    name="Rust",
    suffixes=(".rs",),
    manifests=r"Cargo\.toml",
    test_scripts=_test_scripts,
    # Set-up runs even with no dependencies, or the lock file that it makes would be in every patch.
    installs=lambda folder: ["cargo fetch"],
    read_step=_read_step,
    covers=_is_member,
    complete_setup=_complete_setup,
    toolchain=Toolchain(
        probe='rustc --version && echo "$(rustc --print sysroot)/bin"',
        digits=2,
        pin_files=["rust-toolchain.toml", "rust-toolchain"],
        names=["rust", "toolchain"],
        allowed=_allowed,
        installations=["~/.rustup/toolchains/1.*/bin"],
        download='export RUSTUP_HOME="$target/rustup" && '
        'rustup toolchain install --no-self-update --profile minimal "$version" && '
        'ln -s "$(rustup run "$version" rustc --print sysroot)/bin" "$target/bin"',
        conda_package="rust",
    ),
    runtimes=["rustc"],
    tools=["cargo"],
    installation=_rustup_programs,
    homes=_rustup_home,
    variables={"CARGO_HOME": f"{DEPENDENCIES}/cargo"},
    offline_variables={"CARGO_NET_OFFLINE": "true"},
    inherited_variables=["RUSTUP_TOOLCHAIN"],
    certificate_variables=["CARGO_HTTP_CAINFO"],
    host_credentials=["credentials.toml"],
    setup_credentials=["credentials.toml"],
    is_generated=_is_target_folder,
    runners="nextests?",
    adapt_verify=_report_every_test,
    read_output=_read_output,
    cannot_start=r"""
        ^error:\ (could\ not\ find\ `Cargo|no\ such\ command|no\ matching\ package|rustup)
        | ^error:\ (failed\ to\ (parse|download|get|load)|unexpected\ argument|linker\ )""",
    ran_none=r"^running\ 0\ tests",
    ran_some=r"^running\ [1-9]",
    load_error=r"could\ not\ compile | error\[E\d+\]",
    test_paths=r"(tests|[^/]*_tests?)\.rs",
    syntax=_SYNTAX,
    inline_tests=_TEST_MODULE,
    inseparable_tests=_TEST_ITEM,
    doctest=r"^\s*//[/!].*\bassert",
    harness_paths=r"\.cargo/.* | nextest\.toml | rust-toolchain(\.toml)?",
    harness_settings={
        "Cargo.toml": "test lib bin profile features package.autotests workspace.members "
        "workspace.default-members workspace.exclude"
    },
    detects_runner=r"cfg!\(.*\btest\b | cfg(_attr)?\(.*not\(test\) | RUST_TEST_",
    held_ci_paths=rf"""
        (xtask|\.cargo)/.* | (makefile|cross)\.toml | rust-toolchain(\.toml)?
        | \.?(clippy|rustfmt)({CONFIG_SUFFIX}|\.ini)
        | ^(?!(.*/)?src/)(.*/)?build\.rs | ^build/[^/]*\.rs""",
    held_dependency_paths=r"cargo\.toml",
    held_harness_paths=r"nextest\.toml",
    linters="clippy",
)
