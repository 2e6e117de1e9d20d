"""Asks the model, runs its tools, and goes round until it submits or a limit ends the run."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from contextlib import closing
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from pydantic import BaseModel

from bot.agent.budget import Budget, Usage, affordable_output, next_prompt, priced
from bot.agent.conversation import Conversation
from bot.agent.failures import AgentFailed, Reason, Unavailable
from bot.agent.reply import Json, Reply
from bot.agent.tools import Result, ServerTool, Tool, ToolError
from bot.settings.schema import Price

if TYPE_CHECKING:
    from bot.agent.connection import Connection

S = TypeVar("S", bound=BaseModel)

RETRY_SECONDS: Sequence[float] = (2, 8, 30)
FEWEST_TOKENS = 512  # with less room than this, a reply would be paid for and then cut off
SUBMIT = "submit"
SUBMIT_DESCRIPTION = (
    "Hand in your result. This is the only way to finish: nothing else that you write is used. "
    "Code checks the result, and if it is turned down you are told why and can submit again."
)
REMINDER = f"You have not called `{SUBMIT}`, so nothing is recorded. Call it now with your result."

_GOES_ON = ("tool_use", "end_turn", "stop_sequence", "pause_turn")
_ENDS: dict[str | None, tuple[Reason, str]] = {
    "max_tokens": ("reply-cut-off", "the model's reply was cut off at its token limit"),
    "refusal": ("model-refused", "the model refused"),
    "model_context_window_exceeded": ("context-full", "the model's context window is full"),
    "schema_enforcement_failed": ("schema-failed", "the model couldn't keep to a tool's schema"),
}


@dataclass(frozen=True)
class Task(Generic[S]):
    system: str
    prompt: str
    submission: type[S]
    check: Callable[[S], list[str]]
    """The reasons to turn a submission down, written for the model. An empty list accepts it."""
    tools: Sequence[Tool[Any] | ServerTool] = ()
    max_rejections: int = 2
    max_tokens: int = 16_000
    sources: dict[str, str] = field(default_factory=dict)
    """Address to title, for each page that search or fetch has returned. The loop fills it as
    replies arrive, so a `check` that shares it can refuse a citation that was made up."""


@dataclass(frozen=True)
class Outcome(Generic[S]):
    """Holds either a submission or a failure, and in both cases what was used and said."""

    submission: S | None
    failure: AgentFailed | None
    usage: Usage
    transcript: Json
    sources: dict[str, str]
    search_errors: list[str]

    def require(self) -> S:
        """The submission, or else the failure, raised."""
        if self.submission is None:
            assert self.failure
            raise self.failure
        return self.submission


def warm_up() -> None:
    """Starts importing the SDK, for a caller that has other things to wait for first."""
    threading.Thread(target=import_module, args=("bot.agent.connection",), name="import").start()


def run_agent(
    task: Task[S],
    model_name: str,
    price: Price,
    budget: Budget,
    on_progress: Callable[[str], None] | None = None,
) -> Outcome[S]:
    """Never raises for a fault of the model or the API: the money spent must reach the record."""
    from bot.agent.connection import Connection

    run = _Run(task, model_name, price, budget, on_progress or (lambda line: None))
    failure = None
    try:
        with closing(Connection()) as connection:
            run.converse(connection)
    except AgentFailed as error:
        failure = error
    transcript = run.conversation.transcript()
    return Outcome(run.submission, failure, run.usage, transcript, task.sources, run.search_errors)


class _Run(Generic[S]):
    def __init__(
        self, task: Task[S], model: str, price: Price, budget: Budget, tell: Callable[[str], None]
    ) -> None:
        self.task, self.price, self.budget, self.tell = task, price, budget, tell
        self.deadline = time.monotonic() + budget.seconds
        submit = Tool(SUBMIT, SUBMIT_DESCRIPTION, task.submission, self._accept, strict=True)
        self.tools = {tool.name: tool for tool in (*task.tools, submit)}
        definitions = [tool.definition() for tool in self.tools.values()]
        self.conversation = Conversation(model, task.system, definitions, task.prompt)
        self.usage = self.last_call = Usage()
        self.accepted: S | None = None
        self.submission: S | None = None
        self.rejections = 0
        self.search_errors: list[str] = []

    def converse(self, connection: "Connection") -> None:
        reminded = False
        for turn in range(1, self.budget.turns + 1):
            self.tell(f"turn {turn}: asking the model (${self.usage.usd:.2f} so far)")
            reply = self._ask_patiently(connection)
            if calls := reply.calls():
                self._answer(calls)
                if self.submission is not None:
                    return
            elif reply.stop_reason != "pause_turn":
                if reminded:
                    raise AgentFailed("no-submission", "the model stopped twice without submitting")
                reminded = True
                self.conversation.add("user", REMINDER)
        raise AgentFailed("turn-cap", f"the model had not submitted in {self.budget.turns} turns")

    def _ask_patiently(self, connection: "Connection") -> Reply:
        for backoff in RETRY_SECONDS:
            try:
                return self._ask(connection)
            except Unavailable as fault:
                pause = backoff if fault.retry_after is None else fault.retry_after
                if time.monotonic() + pause >= self.deadline:
                    raise
                self.tell(f"{fault.what}; trying again in {pause:g} s")
                time.sleep(pause)
        return self._ask(connection)

    def _ask(self, connection: "Connection") -> Reply:
        seconds, max_tokens = self._seconds_left(), self._tokens_left()
        request, reply = self.conversation.request(max_tokens), Reply()
        try:
            connection.send(request, reply, seconds)
        finally:
            call = priced(replace(reply.usage(), calls=1, request_bytes=len(request)), self.price)
            self.usage += call
        if reply.has_broken_input and reply.stop_reason in _GOES_ON:
            raise Unavailable("the model's reply holds a tool call that can't be read")
        self.last_call = call
        self.conversation.add("assistant", reply.content)
        self.task.sources.update(reply.sources())
        self.search_errors += reply.search_errors()
        if reply.stop_reason == "max_tokens" and max_tokens < self.task.max_tokens:
            raise self._out_of_money()
        _require_usable(reply)
        return reply

    def _answer(self, calls: list[Json]) -> None:
        results = []
        for call in calls:
            result = self._call(call["name"], call["input"])
            answer = {"content": result.text, "is_error": result.is_error}
            results.append({"type": "tool_result", "tool_use_id": call["id"], **answer})
            if call["name"] != SUBMIT:
                continue
            if not result.is_error:
                # Only now: a check that outlives the deadline must not add one to a failed run.
                self.submission = self.accepted
                break
            self.rejections += 1
            if self.rejections > self.task.max_rejections:
                raise AgentFailed("submission-rejected", f"the last submission: {result.text}")
        self.conversation.add("user", results)

    def _call(self, name: str, arguments: object) -> Result:
        tool = self.tools.get(name)
        if isinstance(tool, Tool):
            self.tell(f"running {name}")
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

    def _tokens_left(self) -> int:
        prompt = next_prompt(self.last_call, self.conversation.unread_bytes)
        usd = self.budget.usd - self.usage.usd
        tokens = affordable_output(usd, prompt, self.price, self.task.max_tokens)
        if tokens < min(FEWEST_TOKENS, self.task.max_tokens):
            raise self._out_of_money()
        return tokens

    def _out_of_money(self) -> AgentFailed:
        spent = f"${self.usage.usd:.2f} of ${self.budget.usd:.2f} is spent"
        return AgentFailed("cost-cap", f"{spent}, and the rest won't pay for a whole reply")


def _require_usable(reply: Reply) -> None:
    if reply.stop_reason not in _GOES_ON:
        unknown: tuple[Reason, str] = ("unknown-stop", f"the model stopped: {reply.stop_reason}")
        reason, what = _ENDS.get(reply.stop_reason, unknown)
        category = reply.stop_details.get("category")
        raise AgentFailed(reason, f"{what} ({category})" if category else what)
    if reply.is_empty():
        raise AgentFailed("empty-reply", "the model's reply was empty, or held only thinking")


def _call_within(seconds: float, tool: Tool[Any], arguments: object) -> Result:
    """A thread can't be stopped, so a late tool is left behind: a daemon, not to delay our exit."""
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
