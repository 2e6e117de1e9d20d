"""Asks a fresh model call about a proven fix, and runs the counter-example that it may offer.

Nothing here is given the first agent's words, and nothing here can remove a doubt.
"""

import os
import re
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from posixpath import normpath
from typing import Any

from pydantic import BaseModel, Field

from bot.agent.budget import Budget, Usage
from bot.agent.loop import AgentTask, run_agent
from bot.agent.prompts import quoted, render
from bot.agent.tools import Tool, ToolError
from bot.errors import CountersignError, Refused
from bot.fixes.opinion import (
    QUESTIONS,
    SHOWS,
    Answer,
    CounterExample,
    Judgement,
    Opinion,
    Shows,
    unavailable,
)
from bot.fixes.proof_result import Checks, Doubt, Proof
from bot.git import Git
from bot.hunter.history import is_source
from bot.hunter.proof.suites import run_suites
from bot.hunter.sandbox.checkout import PreparedRepo
from bot.hunter.sandbox.editor import EditorCall, edit
from bot.languages import is_test, language_of
from bot.settings.schema import Model
from bot.text import escape
from bot.text.diffs import parse_patch
from bot.text.secrets import redact

PROMPT = "second-opinion"
_TURNS = 8
_MAX_PATCH_BYTES = 60_000
_MAX_EXCERPT_CHARS = 30_000
_MAX_OUTPUT_CHARS = 2500
_MAX_CODE_CHARS = 6000
_MAX_MATCHES = 50
_LINES_AROUND = 60
_LINES_AROUND_A_TEST = 25
_MAX_KNOWN_TESTS = 3
_LINES_AT_THE_TOP = 25
_LINES_READ = 200


class Finding(BaseModel):
    reason: str = Field(min_length=1)
    answer: Answer


class NewTest(BaseModel):
    path: str = Field(description="A test file that doesn't exist yet, from the repository's root.")
    code: str = Field(min_length=1, max_length=_MAX_CODE_CHARS, description="The whole file.")


class Review(BaseModel):
    bug_is_real: Finding
    test_is_right: Finding
    fix_is_sound: Finding
    counter_example: NewTest | None = None
    security: bool = False


class ReadFile(BaseModel):
    path: str
    first_line: int = Field(default=1, ge=1)


class Search(BaseModel):
    text: str = Field(min_length=1, max_length=200, pattern=r"^[^\x00\n]+$")


@dataclass(frozen=True)
class Reviewer:
    """Gets second opinions on the fixes for one commit. `git` holds that commit."""

    repo: PreparedRepo
    base: Checks
    git: Git
    settings: Model
    override: str | None
    clean: Callable[[str, int], str]

    def review(
        self, patch: bytes, proof: Proof, usd: float, seconds: float
    ) -> tuple[Opinion, Usage, dict[str, Any] | None]:
        """Returns the opinion on a patch, its cost and any transcript. A failure is a doubt."""
        name = self.settings.for_role("hunter")
        if not name:
            return Opinion(), Usage(), None
        review = _Review(self, patch, time.monotonic() + seconds, Opinion(model=name))
        try:
            if usd <= 0:
                raise Refused("the night's dollars are spent")
            price, task = self.settings.require_price(name), review.task(proof)
        except CountersignError as error:
            return review.failed(error), Usage(), None
        outcome = run_agent(task, name, price, Budget(usd, _TURNS, seconds), settings=self.settings)
        with review.busy:  # waits for a test run that the deadline cut short
            opinion = review.failed(outcome.failure) if outcome.failure else review.opinion
        return opinion, outcome.usage, outcome.transcript


def with_answer(
    opinion: Opinion, review: Review, example: CounterExample | None, clean: Callable[[str], str]
) -> Opinion:
    """Returns the opinion with a submission's answers. An earlier submission's doubts stay.

    The one exception is a counter-example that didn't run, which a mended one replaces.
    """
    findings = (review.bug_is_real, review.test_is_right, review.fix_is_sound)
    judgements = dict(opinion.judgements)
    for kind, finding in zip(QUESTIONS, findings, strict=True):
        if kind not in judgements or judgements[kind].answer == "yes" or finding.answer != "yes":
            judgements[kind] = Judgement(answer=finding.answer, reason=clean(finding.reason))
    doubts = [
        Doubt(kind=kind, message=QUESTIONS[kind][1])
        for kind, judgement in judgements.items()
        if judgement.answer != "yes"
    ]
    earlier = opinion.counter_example
    if not example or (earlier and earlier.shows in ("regression", "still-fails")):
        example = earlier
    if example and example.shows != "nothing":
        message = f"The second opinion's test {SHOWS[example.shows]}."
        doubts.append(Doubt(kind="counter-example", message=message))
    return Opinion(
        model=opinion.model,
        judgements=judgements,
        counter_example=example,
        security=opinion.security or review.security,
        doubts=tuple(doubts),
    )


def what_it_shows(base: Checks, without_fix: Checks, with_fix: Checks) -> Shows:
    """Decides what a counter-example shows, from the runs of the suite with that test added."""
    if without_fix.timed_out or with_fix.timed_out:
        return "not-run"
    if not (base.tests or with_fix.tests):  # the runner names no tests
        if with_fix.passed:
            return "nothing"
        return "regression" if without_fix.passed else "still-fails"
    red = set(with_fix.failing) - set(base.failing)
    if failed := [name for name in red if with_fix.tests[name] == "failed"]:
        has_passed = any(without_fix.tests.get(name) == "passed" for name in failed)
        return "regression" if has_passed else "still-fails"
    own = without_fix.tests.keys() - base.tests.keys()
    has_passed = any(with_fix.tests.get(name) == "passed" for name in own)
    return "nothing" if has_passed and not red else "not-run"


@dataclass
class _Review:
    """One conversation about one patch. `busy` is held while a checkout is in use."""

    reviewer: Reviewer
    patch: bytes
    deadline: float
    opinion: Opinion
    busy: threading.Lock = field(default_factory=threading.Lock)
    was_warned: bool = False

    def task(self, proof: Proof) -> AgentTask[Review]:
        if len(self.patch) > _MAX_PATCH_BYTES:
            raise Refused("the patch is too large to be shown whole")
        places = self._places_of(proof.known_tests[:_MAX_KNOWN_TESTS])
        for change in parse_patch(self.patch):
            if change.status == "modified" and (is_source(change.path) or is_test(change.path)):
                places[change.path] |= {line.number for line in (*change.removed, *change.added)}
        share = _MAX_EXCERPT_CHARS // max(len(places), 1)
        prompt = render(
            PROMPT,
            self.reviewer.override,
            turns=_TURNS,
            verify=self.reviewer.base.command,
            patch=redact(self.patch.decode(errors="replace")),
            turned_green=proof.turned_green[:20],
            output=self.reviewer.clean(proof.output_before[-_MAX_OUTPUT_CHARS:], _MAX_OUTPUT_CHARS),
            excerpts=[redact(_excerpt(p, self._lines(p), at, share)) for p, at in places.items()],
        )
        read = f"Shows {_LINES_READ} lines of a file, as it is before the fix."
        search = "Lists the repository's lines that hold this exact text, before the fix."
        tools: list[Tool[Any]] = [
            Tool("read_file", read, ReadFile, self.read_file),
            Tool("search", search, Search, self.search),
        ]
        return AgentTask(prompt.system, prompt.prompt, Review, self.check, tools)

    def failed(self, error: CountersignError) -> Opinion:
        doubt = unavailable(self.reviewer.clean(error.what, 300).rstrip("."))
        return self.opinion.model_copy(update={"doubts": (*self.opinion.doubts, doubt)})

    def read_file(self, call: ReadFile) -> str:
        lines = self._lines(normpath(call.path))
        wanted = range(call.first_line, call.first_line + _LINES_READ)
        return quoted(_numbered(call.path, lines, wanted), "file")

    def search(self, call: Search) -> str:
        rows = self._grep(call.text)
        shown = [
            escape.line(f"{path}:{number}: {line}") for path, number, line in rows[:_MAX_MATCHES]
        ]
        listing = quoted("\n".join(shown), "matches")
        return f"{listing}\n{len(shown)} of {len(rows)} matches are shown."

    def check(self, review: Review) -> list[str]:
        """Records a submission, and refuses it once if its counter-example can't be run."""
        with self.busy:
            example = self._run(review.counter_example) if review.counter_example else None
            clean = self.reviewer.clean
            self.opinion = with_answer(self.opinion, review, example, lambda t: clean(t, 800))
        if example and example.shows == "not-run" and not self.was_warned:
            self.was_warned = True
            output = quoted(example.output, "output")
            return [f"The counter-example didn't run. Mend it, and submit again.\n{output}"]
        return []

    def _run(self, test: NewTest) -> CounterExample:
        """Runs the suite with the test added, without the fix and then with it."""
        reviewer, path = self.reviewer, normpath(test.path)
        shows: Shows
        try:
            if path in {*reviewer.repo.files, *(each.path for each in parse_patch(self.patch))}:
                raise Refused("That file exists already. Choose a new name.")
            if language_of(path) and not is_test(path):
                raise Refused("That path isn't one of a test. Name it like the other tests.")
            without_fix, with_fix = (self._run_with(p, path, test.code) for p in (b"", self.patch))
            shows, output = what_it_shows(reviewer.base, without_fix, with_fix), with_fix.output
        except CountersignError as error:
            shows, output = "not-run", str(error)
        return CounterExample(
            path=reviewer.clean(path, 200),
            code=reviewer.clean(test.code, _MAX_CODE_CHARS),
            shows=shows,
            output=reviewer.clean(output[-_MAX_OUTPUT_CHARS:], _MAX_OUTPUT_CHARS),
        )

    def _run_with(self, patch: bytes, path: str, code: str) -> Checks:
        with self.reviewer.repo.checkout() as checkout:
            checkout.apply(patch)
            edit(checkout, EditorCall(command="create", path=path, file_text=code))
            seconds = max(self.deadline - time.monotonic(), 0.01)
            return run_suites(checkout, seconds).checks

    def _places_of(self, tests: Sequence[str]) -> defaultdict[str, set[int]]:
        """Returns the lines of test files that hold the names of these tests, by path."""
        places: defaultdict[str, set[int]] = defaultdict(set)
        for test in tests:
            name = re.split(r"::| > ", test.partition("[")[0])[-1]
            found = [(path, n) for path, n, _ in self._grep(name) if is_test(path)] if name else []
            for path, number in found[:_MAX_KNOWN_TESTS]:
                places[path].add(number)
        return places

    def _grep(self, text: str) -> list[tuple[str, int, str]]:
        """Returns the path, number and content of each line that holds `text`."""
        commit = self.reviewer.repo.commit
        found = os.fsdecode(self.reviewer.git.attempt("grep", "-zInFe", text, commit, "--").stdout)
        rows = re.findall(r"[^:]+:([^\0]+)\0(\d+)\0(.*)\n", found)
        return [(path, int(number), line) for path, number, line in rows]

    def _lines(self, path: str) -> list[str]:
        if not (blob := self.reviewer.repo.files.get(path)):
            raise ToolError("There is no such file before the fix. Give its path from the root.")
        text = self.reviewer.git.read_blob(blob).decode(errors="replace")
        return re.split(r"\r?\n", text.removesuffix("\n"))


def _excerpt(path: str, lines: Sequence[str], places: Collection[int], most_chars: int) -> str:
    """Returns the top of a file and the lines around some line numbers, as many as fit."""
    reach = _LINES_AROUND_A_TEST if is_test(path) else _LINES_AROUND
    while True:
        near = {number + step for number in places for step in range(-reach, reach + 1)}
        text = _numbered(path, lines, sorted({*range(_LINES_AT_THE_TOP + 1), *near}))
        if len(text) <= most_chars or not reach:
            return escape.shorten(text, most_chars)
        reach //= 2


def _numbered(path: str, lines: Sequence[str], wanted: Sequence[int]) -> str:
    """Returns the wanted lines of a file with their numbers, and a mark at each gap."""
    rows, last = [f"{path} ({len(lines)} lines)"], 0
    for number in (each for each in wanted if 1 <= each <= len(lines)):
        rows += ["..."] * (number > last + 1) + [f"{number}\t{lines[number - 1]}"]
        last = number
    return "\n".join(rows + ["..."] * (last < len(lines)))
