"""Reads a shell script into steps, following the scripts and the make targets that it starts."""

import re
from collections.abc import Iterator
from dataclasses import replace

from ast_grep_py import SgNode, SgRoot

from bot.languages import LANGUAGES, any_of
from bot.languages.language import WORK
from bot.languages.project import Folder, Step

_MOST_NESTED = 8
_WRAPPER = re.compile(r"(?:(?:time|exec|env|sudo|xvfb-run(?: -\S+)*|timeout \d+\w?) )*")
_SHELL_SCRIPT = re.compile(r"(?:(?:ba)?sh (?:-\w+ )*|(?=\S*/))(\S+)")
_PREPARES = re.compile(
    r"(mkdir|touch|createdb|psql) |cp .*(\.env|\.(example|sample|dist|template))"
)
_STARTS_SERVICE = re.compile(r"docker(-| )(compose .*\bup|run)\b|(service|systemctl) .*start")
_SAYS_NOTHING = re.compile(r"(echo|printf|set|true|exit|rm|ls|pwd|cat|source|\.|sleep|which)(\s|$)")
_LINTS = re.compile(any_of(lambda each: each.linters, "lint"), re.VERBOSE)
_VARIABLE = re.compile(r"\$\{?(\w+)\}?")
_MAKE_ASSIGNMENT = re.compile(r"^(export +)?(\w+) *[:?]?= *(.*)$", re.MULTILINE)


def read_script(text: str, start: Step) -> list[Step]:
    """Returns the steps of a script that starts with the folder and variables of `start`."""
    return _Reader(start, depth=0).read(text)


class _Reader:
    """Follows one script from top to bottom, keeping its folder and its variables in `place`."""

    def __init__(self, place: Step, depth: int) -> None:
        self.place, self.depth = Step("", place.folder, place.env), depth

    def read(self, text: str) -> list[Step]:
        root = SgRoot(text.replace("\r\n", "\n"), "bash").root()
        return list(self._statements(root.children())) if self.depth < _MOST_NESTED else []

    def _nested(self, text: str, place: Step) -> list[Step]:
        return _Reader(place, self.depth + 1).read(text)

    def _statements(self, nodes: list[SgNode]) -> Iterator[Step]:
        for node in nodes:
            kind, children = node.kind(), node.children()
            if kind == "command":
                yield from self._command(children)
            elif kind == "variable_assignment":
                self.place = _assigning(self.place, node.text())
            elif kind in ("pipeline", "redirected_statement") or any(
                c.kind() == "||" for c in children
            ):
                yield from self._statements(children[:1])
            elif kind in ("list", "compound_statement", "declaration_command"):
                yield from self._statements(children)
            elif kind == "subshell":
                yield from _Reader(self.place, self.depth)._statements(children)
            elif kind == "if_statement" and self._finds_file(node.text()):
                yield from self._statements(children)

    def _finds_file(self, statement: str) -> bool:
        """Whether an `if` asks only for a file, and the file exists. No other `if` is followed."""
        found = re.match(r"if \[+ -[fe] (\S+) \]", statement)
        return bool(found and self.place.folder.has(found[1].strip("'\"")))

    def _command(self, nodes: list[SgNode]) -> list[Step]:
        words = [
            node.text()
            for node in nodes
            if node.kind() not in ("variable_assignment", "file_redirect")
        ]
        words = [word for word in words if not re.fullmatch(r'"?\$\{?[@*].*|""', word)]
        if words:  # A script may keep its program, or the program's folder, in a variable.
            known = self.place.env
            words[0] = _VARIABLE.sub(lambda found: known.get(found[1], ""), words[0]).replace(
                '"', ""
            )
        step = replace(self.place, text=_WRAPPER.sub("", " ".join(words), count=1))
        for node in nodes:
            if node.kind() == "variable_assignment":
                step = _assigning(step, node.text())
        while step.text and re.match(r"\w+=", step.text):  # These followed `env`.
            step = _assigning(step.as_a("unknown", " ".join(step.words[1:])), step.words[0])
        if re.match(r"(cd|pushd) ", step.text):
            self.place = replace(self.place, folder=_folder_at(step.folder, step.words[-1]))
            return []
        return self._classify(step) if step.text else []

    def _classify(self, step: Step) -> list[Step]:
        for language in LANGUAGES:
            if (steps := language.read_step(step, self._nested)) is not None:
                return [replace(each, language=each.language or language.name) for each in steps]
        if step.words[:1] == ["make"]:
            return self._make(step)
        script = _SHELL_SCRIPT.match(step.text)
        text = step.folder.read(script[1]) if script else ""
        if script and text and (script[1].endswith(".sh") or re.match(r"#!.*sh\b", text)):
            return self._nested(text, step)
        if _STARTS_SERVICE.match(step.text):
            return [step.as_a("service")]
        if _PREPARES.match(step.text):
            return [step.as_a("prepare")]
        if _SAYS_NOTHING.match(step.text):
            return []
        return [step.as_a("lint" if _LINTS.search(step.text) else "unknown")]

    def _make(self, step: Step) -> list[Step]:
        if found := re.search(r" -C ?(\S+)", step.text):
            step = replace(
                step, text=step.text.replace(found[0], ""), folder=step.folder.at(found[1])
            )
        makefile = step.folder.read(step.folder.has("GNUmakefile", "makefile") or "Makefile")
        targets = [word for word in step.words[1:] if re.fullmatch(r"\w[\w./:-]*", word)]
        lines = _make_lines(re.sub(r"\s*\\\n\s*", " ", makefile.replace("\r", "")), targets)
        return [each for line in lines for each in self._nested(line, step)]


def _make_lines(makefile: str, targets: list[str]) -> list[str]:
    """Returns the shell lines that make would run for some targets, prerequisites first."""
    assignments = _MAKE_ASSIGNMENT.findall(makefile)
    variables = {"MAKE": "make", "CURDIR": "."} | {
        name: value for _, name, value in reversed(assignments)
    }
    exports = "".join(f'export {name}="{value}"; ' for export, name, value in assignments if export)
    made: set[str] = set()

    def lines_of(target: str) -> Iterator[str]:
        made.add(target)
        head = rf"^(?:[\w./-]+ +)*{re.escape(target)}(?: +[\w./-]+)* *:(?!=)"
        rule = rf"{head}([^#\n]*).*((?:\n+[\t#].*)*)"
        for prerequisites, recipe in re.findall(rule, makefile, re.MULTILINE):
            for name in prerequisites.split():
                if name not in made:
                    yield from lines_of(name)
            for line in filter(None, map(str.strip, recipe.splitlines())):
                for _ in range(3):  # A variable's value may name other variables.
                    line = re.sub(
                        r"(?<!\$)\$[({](\w+)[)}]", lambda m: variables.get(m[1], ""), line
                    )
                line = re.sub(r"(?<!\$)\$\([^()]*\)", "", line)  # Make's functions aren't run.
                yield exports + line.lstrip("@-+ ").replace("$$", "$")

    return [line for target in targets for line in lines_of(target)]


def _assigning(step: Step, assignment: str) -> Step:
    """Returns a step with one more variable, unless only running a command would give its value."""
    name, _, value = assignment.replace("$(pwd)", "$PWD").partition("=")
    is_known = name.isidentifier() and not re.search(r"\$\(|`", value)
    return replace(step, env={**step.env, name: value}) if is_known else step


def _folder_at(folder: Folder, word: str) -> Folder:
    path = re.sub(r"\$\{?GITHUB_WORKSPACE\}?", WORK, word.replace('"', "").replace("'", ""))
    if path.startswith(WORK):
        return replace(folder, path=".").at(f".{path.removeprefix(WORK)}")
    return folder if "$" in path else folder.at(path)  # That is mostly the script's own way home.
