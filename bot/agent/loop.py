"""Asks the model and runs its tools, turn by turn, until it submits or a limit ends the run."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from contextlib import closing
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from pydantic import BaseModel

from bot.agent.budget import (
    FEWEST_TOKENS,
    WEB_RESULT_TOKENS,
    Allowance,
    Budget,
    Usage,
    affordable_web_uses,
    allowance,
    guess_tokens,
    last_prompt,
    next_prompt,
    priced,
)
from bot.agent.conversation import Conversation
from bot.agent.failures import AgentFailed, Reason, Unavailable
from bot.agent.reply import Json, Reply
from bot.agent.tools import Result, ServerTool, Tool, ToolError, share_uses
from bot.settings.schema import Model, Price

if TYPE_CHECKING:
    from bot.agent.connection import Connection

S = TypeVar("S", bound=BaseModel)

RETRY_SECONDS: Sequence[float] = (2, 8, 30)
_MAX_CUT_OFFS = 2
SUBMIT = "submit"
SUBMIT_DESCRIPTION = (
    "Hand in your result. This is the only way to finish: nothing else that you write is used. "
    "Code checks the result, and if it is turned down you are told why and can submit again."
)
REMINDER = f"You have not called `{SUBMIT}`, so nothing is recorded. Call it now with your result."
LAST_CALL = (
    f"This is your last turn. Use no other tool, and call `{SUBMIT}` now with what you have."
)
NO_MORE_RESEARCH = "The budget allows no more searches or fetches. Finish with what you have."
CUT_OFF = "Your reply ran past its length limit and was lost. Think less, and give it again."

_USABLE_STOP_REASONS = ("tool_use", "end_turn", "stop_sequence", "pause_turn")
_FAILURE_BY_STOP_REASON: dict[str | None, tuple[Reason, str]] = {
    "refusal": ("model-refused", "the model refused"),
    "model_context_window_exceeded": ("context-full", "the model's context window is full"),
    "schema_enforcement_failed": ("schema-failed", "the model couldn't keep to a tool's schema"),
}


@dataclass(frozen=True)
class AgentTask(Generic[S]):
    """What an agent is asked to do: its prompts, its tools, and the result that it must submit."""

    system: str
    prompt: str
    submission: type[S]
    check: Callable[[S], list[str]]
    """Returns the reasons, written for the model, to reject a submission. Empty accepts it."""
    tools: Sequence[Tool[Any] | ServerTool] = ()
    max_rejections: int = 2
    sources: dict[str, str] = field(default_factory=dict)
    """The title of each page that search or fetch has returned, by address. The loop fills this
    as replies arrive, so a `check` that shares the dict can refuse a made-up citation."""


@dataclass(frozen=True)
class AgentOutcome(Generic[S]):
    """How an agent's run ended: a submission or a failure, with the usage and the transcript."""

    submission: S | None
    failure: AgentFailed | None
    usage: Usage
    transcript: Json
    sources: dict[str, str]
    search_errors: list[str]

    def require(self) -> S:
        """Returns the submission, or raises the run's failure."""
        if self.submission is None:
            assert self.failure
            raise self.failure
        return self.submission


def preload_sdk() -> None:
    """Starts importing the slow SDK on a thread, for a caller that has other work to do first."""
    threading.Thread(target=import_module, args=("bot.agent.connection",), name="import").start()


def run_agent(
    task: AgentTask[S],
    model_name: str,
    price: Price,
    budget: Budget,
    progress: Callable[[str], None] = lambda message: None,
    *,
    settings: Model,
) -> AgentOutcome[S]:
    """Runs a task with one model, at the `effort` and `max_tokens` of `settings`.

    A fault of the model or the API is returned, never raised, so that the money spent is recorded.
    """
    from bot.agent.connection import Connection

    run = _AgentRun(task, model_name, price, budget, settings, progress)
    failure = None
    try:
        with closing(Connection()) as connection:
            run.converse(connection)
    except AgentFailed as error:
        failure = error
    transcript = run.conversation.transcript()
    return AgentOutcome(
        run.submission, failure, run.usage, transcript, task.sources, run.search_errors
    )


@dataclass
class _AgentRun(Generic[S]):
    """The state of one conversation with the model, from the first turn to the submission."""

    task: AgentTask[S]
    model: str
    price: Price
    budget: Budget
    settings: Model
    progress: Callable[[str], None]

    def __post_init__(self) -> None:
        self.deadline = time.monotonic() + self.budget.seconds
        submit = Tool(SUBMIT, SUBMIT_DESCRIPTION, self.task.submission, self._accept, strict=True)
        self.tools = {tool.name: tool for tool in (*self.task.tools, submit)}
        self.conversation = self._start_conversation()
        self.usage = Usage()
        self.prompt_so_far = Usage()
        """The tokens of the conversation up to the model's last reply."""
        self.awaits_server = False
        self.notices_sent: set[str] = set()
        self.accepted: S | None = None
        self.submission: S | None = None
        self.rejections = self.cut_offs = 0
        self.search_errors: list[str] = []

    def _start_conversation(self) -> Conversation:
        """Starts the conversation, with no more searches and fetches than the budget pays for."""

        def start() -> Conversation:
            definitions = [tool.definition() for tool in self.tools.values()]
            return Conversation(self.model, self.task.system, definitions, self.task.prompt)

        conversation = start()
        web = [tool for tool in self.tools.values() if isinstance(tool, ServerTool)]
        wanted, size = sum(t.max_uses for t in web), guess_tokens(conversation.unread_bytes)
        if (uses := affordable_web_uses(self.budget, size, self.price, wanted)) < wanted:
            web = share_uses(web, uses)
            self.tools |= {tool.name: tool for tool in web}
            fewer = " and ".join(f"{tool.max_uses} of {tool.name}" for tool in web)
            self.progress(f"the cap of ${self.budget.usd:.2f} pays for fewer uses: {fewer}")
            conversation = start()
            conversation.add_user_text(f"The budget allows only this many uses: {fewer}.")
        return conversation

    def converse(self, connection: "Connection") -> None:
        """Takes turns until a submission is accepted. Raises AgentFailed if none is."""
        reminded = False
        for turn in range(1, self.budget.turns + 1):
            self.progress(f"turn {turn}: asking the model (${self.usage.usd:.2f} so far)")
            self._warn_of_limits(turn)
            reply = self._ask_with_retries(connection)
            if reply.stop_reason == "max_tokens":
                self._add_notice(CUT_OFF)
            elif calls := reply.calls():
                self._run_tools(calls)
                if self.submission is not None:
                    return
            elif reply.stop_reason != "pause_turn":
                if reminded:
                    raise AgentFailed("no-submission", "the model stopped twice without submitting")
                reminded = True
                self.conversation.add("user", REMINDER)
        raise AgentFailed("turn-cap", f"the model had not submitted in {self.budget.turns} turns")

    def _warn_of_limits(self, turn: int) -> None:
        """Tells the model, once each, when it must stop its research and when it must submit."""
        left = replace(self.budget, usd=self.budget.usd - self.usage.usd)
        has_web = any(isinstance(tool, ServerTool) for tool in self.tools.values())
        if self._allowance().is_last or turn == self.budget.turns:
            warning = LAST_CALL
        elif has_web and not affordable_web_uses(
            left, self._next_prompt().prompt_tokens, self.price, 1
        ):
            warning = NO_MORE_RESEARCH
        else:
            return
        if warning not in self.notices_sent:
            self._add_notice(warning)

    def _add_notice(self, text: str) -> None:
        """Adds a message for the model, unless the API's server has a turn to finish first."""
        if not self.awaits_server:
            self.conversation.add_user_text(text)
            self.notices_sent.add(text)

    def _ask_with_retries(self, connection: "Connection") -> Reply:
        for backoff in RETRY_SECONDS:
            try:
                return self._ask(connection)
            except Unavailable as fault:
                pause = backoff if fault.retry_after is None else fault.retry_after
                if time.monotonic() + pause >= self.deadline:
                    raise
                self.progress(f"{fault.what}; trying again in {pause:g} s")
                time.sleep(pause)
        return self._ask(connection)

    def _ask(self, connection: "Connection") -> Reply:
        seconds, max_tokens = self._seconds_left(), self._allowance().max_tokens
        if max_tokens < min(FEWEST_TOKENS, self.settings.max_tokens):
            raise self._out_of_money()
        request, reply = self.conversation.request(max_tokens, self.settings.effort), Reply()
        try:
            connection.send(request, reply, seconds)
        finally:
            call = replace(reply.usage(), calls=1, request_bytes=len(request))
            read = last_prompt(self._next_prompt(), call, reply.server_turns())
            self.usage += priced(call, self.price, read.prompt_tokens)
        if reply.has_broken_input and reply.stop_reason in _USABLE_STOP_REASONS:
            raise Unavailable("the model's reply holds a tool call that can't be read")
        if reply.stop_reason == "max_tokens":
            self._recover_from_cut_off(reply, read, max_tokens)
        else:
            self._keep_reply(reply, read, call.output_tokens)
            _require_usable(reply)
        return reply

    def _keep_reply(self, reply: Reply, read: Usage, written_tokens: int) -> None:
        self.conversation.add("assistant", reply.content)
        added = written_tokens + reply.unread_results() * WEB_RESULT_TOKENS
        self.prompt_so_far, self.awaits_server = next_prompt(read, added), reply.awaits_server()
        self.task.sources.update(reply.sources())
        self.search_errors += reply.search_errors()

    def _recover_from_cut_off(self, reply: Reply, read: Usage, max_tokens: int) -> None:
        """Readies the conversation for asking again after a reply was cut off."""
        reply.keep_only_research()
        if reply.content:
            self._keep_reply(reply, read, 0)
        else:
            self.prompt_so_far, self.conversation.unread_bytes = next_prompt(read, 0), 0
        self.cut_offs += 1
        if self.cut_offs > _MAX_CUT_OFFS:
            if max_tokens < self.settings.max_tokens:
                raise self._out_of_money()
            what = f"{self.cut_offs} replies were cut off at {max_tokens:,} tokens"
            raise AgentFailed("reply-cut-off", what)

    def _run_tools(self, calls: list[Json]) -> None:
        results = []
        for call in calls:
            result = self._call(call["name"], call["input"])
            answer = {"content": result.text, "is_error": result.is_error}
            results.append({"type": "tool_result", "tool_use_id": call["id"], **answer})
            if call["name"] != SUBMIT:
                continue
            if not result.is_error:
                # Set only here, so that a late check can't give a failed run a submission.
                self.submission = self.accepted
                break
            self.rejections += 1
            if self.rejections > self.task.max_rejections:
                raise AgentFailed("submission-rejected", f"the last submission: {result.text}")
        self.conversation.add("user", results)

    def _call(self, name: str, arguments: object) -> Result:
        tool = self.tools.get(name)
        if isinstance(tool, Tool):
            self.progress(f"running {name}")
            return _call_within(self._seconds_left(), tool, arguments)
        if tool:  # a server that only imitates the API hands its own tools back for us to run
            self.search_errors.append("unsupported")
        ours = ", ".join(each.name for each in self.tools.values() if isinstance(each, Tool))
        return Result(f"That tool isn't available. You can call: {ours}.", is_error=True)

    def _accept(self, submission: S) -> str:
        if reasons := self.task.check(submission):
            raise ToolError("\n- ".join(["Turned down, because:", *reasons]))
        self.accepted = submission
        return "Accepted."

    def _seconds_left(self) -> float:
        left = self.deadline - time.monotonic()
        if left <= 0:
            raise AgentFailed("deadline", f"the run's {self.budget.seconds:g} seconds ran out")
        return left

    def _next_prompt(self) -> Usage:
        unread = guess_tokens(self.conversation.unread_bytes)
        return self.prompt_so_far + Usage(cache_write_tokens=unread)

    def _allowance(self) -> Allowance:
        most = self.settings.max_tokens
        return allowance(self.budget, self.usage.usd, self._next_prompt(), self.price, most)

    def _out_of_money(self) -> AgentFailed:
        spent = f"${self.usage.usd:.2f} of ${self.budget.usd:.2f} is spent"
        return AgentFailed("cost-cap", f"{spent}, and the rest won't pay for a whole reply")


def _require_usable(reply: Reply) -> None:
    if reply.stop_reason not in _USABLE_STOP_REASONS:
        unknown: tuple[Reason, str] = ("unknown-stop", f"the model stopped: {reply.stop_reason}")
        reason, what = _FAILURE_BY_STOP_REASON.get(reply.stop_reason, unknown)
        category = reply.stop_details.get("category")
        raise AgentFailed(reason, f"{what} ({category})" if category else what)
    if reply.is_empty():
        raise AgentFailed("empty-reply", "the model's reply was empty, or held only thinking")


def _call_within(seconds: float, tool: Tool[Any], arguments: object) -> Result:
    """Runs a tool on a thread, and raises AgentFailed if the tool crashes or is late.

    A thread can't be stopped, so a late one is left behind. As a daemon, it won't delay the exit.
    """
    result: Future[Result] = Future()

    def work() -> None:
        try:
            result.set_result(tool.call(arguments))
        except BaseException as error:
            result.set_exception(error)

    threading.Thread(target=work, name=f"tool-{tool.name}", daemon=True).start()
    if not wait([result], seconds).done:
        raise AgentFailed("deadline", f"time ran out while `{tool.name}` was running")
    if error := result.exception():
        raise AgentFailed("tool-crashed", f"`{tool.name}` raised {error!r}") from error
    return result.result()
