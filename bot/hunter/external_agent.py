"""Runs the owner's `agent_command`. Its changes are its fix, and its last line is its verdict."""

import os
from collections.abc import Callable
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator

from bot.errors import CountersignError, ServiceError
from bot.fixes.record import Recommendation
from bot.fixes.severity import Severity
from bot.hunter.messages import CandidateFix, Claim, HuntResult, Reason
from bot.hunter.prompt import Briefing
from bot.hunter.sandbox.bubblewrap import CommandResult
from bot.hunter.sandbox.checkout import Checkout
from bot.hunter.scope import NamedBug, find_misquote
from bot.text import escape
from bot.text.diffs import FileChange, keep_files


class _Verdict(BaseModel):
    model_config = ConfigDict(strict=True, defer_build=True)

    bugs_found: int = Field(ge=0, le=10_000)
    bugs_fixed: int = Field(ge=0, le=10_000)
    tests_pass: bool
    summary: str
    recommendation: Recommendation
    security: bool = False


class _Details(BaseModel):
    """The optional keys of a verdict. An agent may use these names for something else."""

    model_config = ConfigDict(defer_build=True)

    affects: str = ""
    severity: Severity | None = None
    path: str = ""
    quote: str = ""

    @field_validator("*", mode="wrap")
    @classmethod
    def _or_default(
        cls, value: object, validate: Callable[[object], object], info: ValidationInfo
    ) -> object:
        try:
            return validate(value)
        except ValidationError:
            return cls.model_fields[info.field_name or ""].default


def parse_verdict(stdout: str) -> Claim:
    """Returns the claim in the last line of an outside agent's output. Raises if it isn't one."""
    last = _last_line(stdout)
    try:
        return Claim(**_Verdict.model_validate_json(last.encode(errors="replace")).model_dump())
    except ValidationError as error:
        fault = error.errors()[0]
        problem = " ".join([*map(str, fault["loc"]), fault["msg"]])
        raise ServiceError(
            f"the agent's last line is no verdict ({problem}): {escape.line(last, 120)!r}",
            remedy="See docs/hunter.md for the line that it must end on.",
            reason="no-verdict",
        ) from None


def run_external_agent(
    briefing: Briefing, checkout: Checkout, result: HuntResult, root: Path
) -> dict[str, str]:
    """Runs the outside agent in the checkout, fills `result`, and returns the transcript."""
    settings, prompt = briefing.settings, briefing.prompt()
    text = f"{prompt.system}\n\n{prompt.prompt}".replace("\0", "")
    granted = {name: os.environ[name] for name in settings.agent_env if name in os.environ}
    words = settings.agent_command
    command = [str(root / w) if w.startswith("./") and (root / w).is_file() else w for w in words]
    seconds = settings.minutes * 60
    done = checkout.run([*command, text], seconds, network=settings.agent_network, env=granted)
    try:
        _collect_work(briefing, done, checkout, result)
    except CountersignError as error:
        result.failure = Reason(reason=error.reason, message=briefing.clean(str(error), 1000))
    output = briefing.clean(done.output, 200_000)
    return {"system": prompt.system, "prompt": prompt.prompt, "output": output}


def _last_line(stdout: str) -> str:
    return stdout.strip().rpartition("\n")[2]


def _collect_work(
    briefing: Briefing, done: CommandResult, checkout: Checkout, result: HuntResult
) -> None:
    if done.timed_out:
        # The agent's changes so far may be sound, so they still go to the proof.
        unfinished = "The agent ran out of time before it could describe this."
        title = "Fix a bug found by the nightly hunt"
        result.fixes += _as_fixes(
            _take_patch(checkout), title, unfinished, "needs-review", _Details()
        )
        raise ServiceError(
            f"the agent was stopped after {briefing.settings.minutes:g} minutes", reason="deadline"
        )
    if done.code:
        said = escape.line(done.output[-400:], 400)
        raise ServiceError(
            f"the agent ended with status {done.code}: {said}", reason="agent-crashed"
        )
    claim = result.claim = parse_verdict(done.stdout)
    claim.summary = briefing.clean(claim.summary, 2000)
    title = escape.line(claim.summary.partition("\n")[0], 100) or "A bug found by the nightly hunt"
    details = _Details.model_validate_json(_last_line(done.stdout).encode(errors="replace"))
    details.affects = briefing.clean(details.affects, 400)
    patch = _take_patch(checkout)
    if claim.bugs_fixed and not patch:
        message = f"The agent claimed {claim.bugs_fixed} fixed, but changed nothing."
        result.remark = Reason(reason="empty-diff", message=message)
    elif patch and not claim.bugs_fixed:
        message = "The agent claimed no fix, but changed files. Those changes were dropped."
        result.remark = Reason(reason="unclaimed-changes", message=message)
    else:
        result.fixes += _as_fixes(patch, title, claim.summary, claim.recommendation, details)
    if claim.bugs_found > claim.bugs_fixed:
        _name_bug(briefing, title, details, result)


def _take_patch(checkout: Checkout) -> bytes:
    """Returns the agent's changes, without the empty dotfiles that its own tools leave behind."""
    return keep_files(checkout.take_patch(), lambda change: not _is_empty_dotfile(change))


def _is_empty_dotfile(change: FileChange) -> bool:
    is_hidden = any(name.startswith(".") for name in change.path.split("/"))
    has_content = change.is_binary or any(line.text.strip() for line in change.added)
    return change.status == "added" and is_hidden and not has_content


def _name_bug(briefing: Briefing, title: str, details: _Details, result: HuntResult) -> None:
    if details.quote and (why := find_misquote(details.path, details.quote, briefing.read)):
        message = f"The agent quoted the lines of a bug, but {why}. That bug wasn't recorded."
        result.remark = result.remark or Reason(reason="misquoted", message=message)
        return
    bug = NamedBug(
        title=title,
        detail=result.claim.summary,
        path=briefing.clean(details.path, 200),
        quote=briefing.clean(details.quote, 1000),
        affects=details.affects,
        severity=details.severity,
    )
    result.named.append(bug)


def _as_fixes(
    patch: bytes, title: str, words: str, advice: Recommendation, details: _Details
) -> list[CandidateFix]:
    fix = CandidateFix(
        title=title,
        bug=words,
        affects=details.affects,
        severity=details.severity,
        remedy="See the diff.",
        recommendation=advice,
        patch=patch,
    )
    return [fix] if patch else []
