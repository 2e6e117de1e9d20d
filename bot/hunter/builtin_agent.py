"""The built-in agent: a model with a sandboxed shell and editor, and tools to report bugs."""

import threading
import time
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel, Field

from bot.agent.budget import Budget
from bot.agent.loop import AgentTask, run_agent
from bot.agent.tools import Tool, ToolError
from bot.errors import ServiceError
from bot.fixes.proof_result import Doubt, Proof
from bot.fixes.record import Recommendation
from bot.fixes.risks import NEVER_PUSHED, risks
from bot.fixes.severity import Severity
from bot.hunter.budget import OPINION_SHARE
from bot.hunter.messages import CandidateFix, Claim, HuntResult, Reason
from bot.hunter.prompt import Briefing
from bot.hunter.proof.prove import prove_in
from bot.hunter.sandbox.checkout import Checkout
from bot.hunter.sandbox.editor import EditorCall, edit
from bot.hunter.scope import NamedBug, find_misquote
from bot.settings.schema import Model
from bot.tasks.machine import Actor, Operation
from bot.tasks.tools import TodoTools
from bot.text.diffs import parse_patch

MAX_FIXES = 3
MAX_NAMED = 10
_COMMAND_SECONDS = 180
_WARN_AT_TIME_LEFT = 0.25  # below this share, each command says how much time is left
_SECURITY = "True if an attacker could make use of this bug."
_AFFECTS = "Who meets this bug, and when, in a sentence."


class Shell(BaseModel):
    command: str = ""
    restart: bool = False


class Fixed(BaseModel):
    title: str = Field(min_length=1, description="An imperative commit subject.")
    bug: str = Field(min_length=1, description="What goes wrong, and on what input.")
    affects: str = Field(default="", description=_AFFECTS)
    severity: Severity | None = None
    fix: str = Field(min_length=1, description="What you changed, and why that is enough.")
    recommendation: Recommendation
    security: bool = Field(default=False, description=_SECURITY)


class Named(BaseModel):
    title: str = Field(min_length=1)
    path: str = Field(description="The file at fault, from the repository's root.")
    quote: str = Field(default="", description="The few lines at fault, copied from that file.")
    detail: str = Field(description="How to make it happen, and why you left it alone.")
    affects: str = Field(default="", description=_AFFECTS)
    severity: Severity | None = None
    security: bool = Field(default=False, description=_SECURITY)


class Submission(BaseModel):
    summary: str = Field(min_length=1, description="One or two sentences for the owner.")


def run_builtin_agent(
    briefing: Briefing,
    checkout: Checkout,
    result: HuntResult,
    model: Model,
    proofs: dict[bytes, Proof],
) -> dict[str, Any]:
    """Runs the model on the checkout, and returns the transcript.

    Each fix goes into `result` as it is handed in, so fixes outlive a run that fails. Each
    proof that is made at hand-in goes into `proofs`, by its patch.
    """
    name, reservation = model.for_role("hunter"), briefing.assignment.reservation
    assert name
    assert reservation
    price, seconds = model.require_price(name), briefing.settings.minutes * 60
    tools = _HunterTools(briefing, checkout, result, time.monotonic() + seconds, proofs)
    prompt = briefing.prompt()
    task = AgentTask(prompt.system, prompt.prompt, Submission, tools.check, tools.tools())
    budget = Budget(reservation.usd * (1 - OPINION_SHARE), briefing.settings.max_turns, seconds)
    outcome = run_agent(task, name, price, budget, settings=model)
    with tools.busy:  # waits for a command that the deadline cut short
        result.model, result.usage = name, outcome.usage
        if tools.doubted and outcome.failure:  # It had no chance to mend the fix or accept it.
            result.fixes.append(tools.doubted)
    result.failure = Reason.of(outcome.failure) if outcome.failure else None
    advice = {fix.recommendation for fix in result.fixes}
    result.claim = Claim(
        bugs_found=len(result.fixes) + len(result.named),
        bugs_fixed=len(result.fixes),
        summary=briefing.clean(outcome.submission.summary, 600) if outcome.submission else "",
        recommendation="auto-merge" if advice == {"auto-merge"} else "needs-review",
    )
    return outcome.transcript


@dataclass
class _HunterTools:
    """The tools that the model calls. `busy` is held while a tool uses the checkout."""

    briefing: Briefing
    checkout: Checkout
    result: HuntResult
    deadline: float
    proofs: dict[bytes, Proof]
    busy: threading.Lock = field(default_factory=threading.Lock)
    was_warned: bool = False
    tried: set[bytes] = field(default_factory=set)
    doubted: CandidateFix | None = None
    """The last fix that was sent back with doubts, unless another was handed in after it."""

    def tools(self) -> list[Tool[Any]]:
        hand_in = (
            "Hands in all that is changed in the checkout as one fix, then resets the checkout."
        )
        name_bug = "Reports a bug that you can demonstrate but are leaving unfixed."
        editor = "str_replace_based_edit_tool"
        todo = TodoTools(Actor("hunter"), {}, self.request_task_change)
        return [
            Tool("bash", "", Shell, self.shell, api_type="bash_20250124"),
            Tool(editor, "", EditorCall, self.edit, api_type="text_editor_20250728"),
            Tool("hand_in_fix", hand_in, Fixed, self.hand_in),
            Tool("name_bug", name_bug, Named, self.name_bug),
            *todo.pick("todo_done", "todo_propose"),
        ]

    def request_task_change(self, operation: Operation) -> str:
        self.result.operations.append(operation)
        return "Noted. It is checked, and done if it is allowed, when the night ends."

    def shell(self, call: Shell) -> str:
        if not call.command:
            return "Each command has a new shell, so there is nothing to restart."
        with self.busy:
            seconds = max(min(self.deadline - time.monotonic(), _COMMAND_SECONDS), 0.01)
            done = self.checkout.run(call.command, seconds)
        left = self.deadline - time.monotonic()
        lines = [done.output]
        if done.timed_out:
            lines.append(f"[stopped after {seconds:.0f} s]")
        elif done.code:
            lines.append(f"[exit status {done.code}]")
        if left < self.briefing.settings.minutes * 60 * _WARN_AT_TIME_LEFT:
            lines.append(f"[{left:.0f} s left: finish and submit]")
        return "\n".join(lines)

    def edit(self, call: EditorCall) -> str:
        with self.busy:
            return edit(self.checkout, call)

    def hand_in(self, fixed: Fixed) -> str:
        with self.busy:
            if len(self.result.fixes) >= MAX_FIXES:
                raise ToolError(f"{MAX_FIXES} fixes are enough for one night. Name any other bug.")
            patch = self.checkout.take_patch()
            if not patch:
                raise ToolError("Nothing has changed in the checkout, so there is no fix.")
            for risk in NEVER_PUSHED.keys() & risks(parse_patch(patch)):
                raise ToolError(
                    f"This would never be pushed: {NEVER_PUSHED[risk]}. Undo that part."
                )
            clean = self.briefing.clean
            fix = CandidateFix(
                title=clean(fixed.title, 100),
                bug=clean(fixed.bug, 2000),
                affects=clean(fixed.affects, 400),
                severity=fixed.severity,
                remedy=clean(fixed.fix, 2000),
                recommendation=fixed.recommendation,
                patch=patch,
                security=fixed.security,
            )
            if doubts := self._new_doubts(patch):
                self.doubted = fix
                listed = "".join(f"\n- {doubt.kind}: {doubt.message}" for doubt in doubts)
                raise ToolError(
                    f"Not handed in yet. The fix is proven, but has doubts:{listed}\n"
                    "Your changes are back in the checkout. Mend them and hand in again, or hand "
                    "in unchanged to accept the doubts, and a human will then review the fix."
                )
            self.doubted = None
            self.result.fixes.append(fix)
            self.checkout.reset()
        return "Handed in; the harness will try to prove it. The checkout is back at the base."

    def _new_doubts(self, patch: bytes) -> tuple[Doubt, ...]:
        """Proves a patch that is handed in for the first time, and puts its changes back."""
        # The proof may take half of the agent's time. If that isn't enough, it is made later.
        allowed = self.briefing.settings.proof_minutes * 60
        seconds = min(allowed, (self.deadline - time.monotonic()) / 2)
        if patch in self.tried:
            return ()
        self.tried.add(patch)
        self.checkout.reset()
        try:
            proof = prove_in(self.checkout, self.briefing.checks, patch, seconds)
        except ServiceError:  # The proof after the hunt reports a fault of the harness.
            proof = None
        finally:
            self.checkout.reset()
            self.checkout.apply(patch)
        if not proof or (proof.seconds >= seconds and seconds < allowed):
            return ()
        self.proofs[patch] = proof
        return proof.doubts

    def name_bug(self, named: Named) -> str:
        if len(self.result.named) >= MAX_NAMED:
            raise ToolError("That is as many as the owner will read. Submit now.")
        if named.quote and (why := find_misquote(named.path, named.quote, self.briefing.read)):
            raise ToolError(f"Not noted: {why}. Copy the lines exactly, without their numbers.")
        clean = self.briefing.clean
        bug = NamedBug(
            title=clean(named.title, 150),
            path=clean(named.path, 200),
            detail=clean(named.detail, 1000),
            security=named.security,
            quote=clean(named.quote, 1000),
            affects=clean(named.affects, 400),
            severity=named.severity,
        )
        self.result.named.append(bug)
        return "Noted."

    def check(self, submission: Submission) -> list[str]:
        """Refuses the model's submission once if the checkout has changes that aren't handed in."""
        with self.busy:
            has_leftovers = bool(self.checkout.take_patch())
        if has_leftovers and not self.was_warned:
            self.was_warned = True
            return ["Some changes aren't handed in. Hand them in, or submit again to drop them."]
        return []
