"""Runs the tests in one checkout, under one deadline, on parts and variants of a patch."""

import shlex
import time
from collections.abc import Collection, Mapping, Sequence

from bot.hunter.proof.judge import Run, Stage
from bot.hunter.proof.split_patch import Edit, SplitPatch
from bot.hunter.proof.suites import run_suites
from bot.hunter.sandbox.checkout import Checkout
from bot.languages.language import REPORTS


class PatchRunner:
    """A checkout with a patch to try in it. Each step raises TimeoutError past the deadline."""

    def __init__(self, checkout: Checkout, patch: bytes, deadline: float) -> None:
        self.checkout, self.patch, self.deadline = checkout, patch, deadline
        self.halves = SplitPatch()
        self.edits: dict[str, Edit] = {}
        """Each changed file's whole text, on the base and with the patch."""
        self._varied: dict[str, str | None] = {}

    def seconds_left(self) -> float:
        if (left := self.deadline - time.monotonic()) <= 0:
            raise TimeoutError
        return left

    def read_files(self, paths: Sequence[str]) -> dict[str, str]:
        """Reads those of `paths` that exist, from the sandbox, where no link leads to the host."""
        script = f"""rm -f {REPORTS}/file-*; n=0
            for path in {shlex.join(paths)}; do
              [ -f "$path" ] && cat -- "$path" > {REPORTS}/file-$n; n=$((n + 1))
            done"""
        if self.checkout.run(script, self.seconds_left(), with_service=False).timed_out:
            raise TimeoutError
        return {
            path: copy.decode(errors="surrogateescape")
            for n, path in enumerate(paths)
            if (copy := self.checkout.read_report(f"file-{n}")) is not None
        }

    def start_afresh(self, stage: Stage) -> None:
        """Resets the checkout, and applies the part of the patch that `stage` asks for."""
        self.checkout.reset()
        self._varied = {}
        if stage is Stage.WHOLE:
            self.checkout.apply(self.patch)
            return
        tests, fix = ({e.path: e for e in half} for half in (self.halves.tests, self.halves.fix))
        split_files = tests.keys() & fix.keys()
        if whole_files := (fix if stage is Stage.FIX else tests).keys() - split_files:
            self.checkout.apply(self.patch, only=sorted(whole_files))
        for path in split_files:
            code, inline = fix[path], tests[path]
            parts = (code.new, inline.old) if stage is Stage.FIX else (code.old, inline.new)
            text = "\n".join(filter(None, parts))
            self.checkout.apply(Edit(path, self.edits[path].old, text).as_patch())

    def vary(self, files: Mapping[str, str | None]) -> None:
        """Gives some files of the whole patch other code, in place of the last such variant."""
        inline = {edit.path: edit.new for edit in self.halves.tests}
        split_files = inline.keys() & {edit.path for edit in self.halves.fix}
        wanted = {p: f"{t}\n{inline[p]}" if p in split_files else t for p, t in files.items()}
        patch = b""
        for path in sorted(wanted.keys() | self._varied.keys()):
            patched = self.edits[path].new
            edit = Edit(path, self._varied.get(path, patched), wanted.get(path, patched))
            patch += edit.as_patch() if edit.old != edit.new else b""
        self.checkout.apply(patch)
        self._varied = wanted

    def run(self, only: Collection[str] = (), most_seconds: float = float("inf")) -> Run:
        """Runs the tests. Where the runner can select, `only` leaves out most other tests."""
        return run_suites(self.checkout, min(self.seconds_left(), most_seconds), only=only)
