"""Defines the tools that a role can give the model: local ones, and the API's search and fetch."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel, ValidationError

from bot.agent.budget import WEB_RESULT_TOKENS
from bot.errors import CountersignError
from bot.text.secrets import redact

T = TypeVar("T", bound=BaseModel)

MAX_OUTPUT_CHARACTERS = 30_000


class ToolError(CountersignError):
    """A tool call can't be done as asked. The model is told why, and may try again."""


@dataclass(frozen=True)
class Result:
    """What a tool call returns to the model."""

    text: str
    is_error: bool = False


@dataclass(frozen=True)
class Tool(Generic[T]):
    """A tool that the bot runs itself when the model calls it."""

    name: str
    description: str
    input: type[T]
    run: Callable[[T], str]
    api_type: Literal["bash_20250124", "text_editor_20250728"] | None = None
    """The API's type for a tool that it defines, with a fixed name, description and schema."""
    strict: bool = False
    """Whether the API holds the model to the schema, which then can't have a `dict` or recurse."""

    def definition(self) -> dict[str, Any]:
        if self.api_type:
            return {"type": self.api_type, "name": self.name}
        named = {"name": self.name, "description": self.description}
        if not self.strict:
            return {**named, "input_schema": self.input.model_json_schema()}
        from anthropic import transform_schema

        return {**named, "input_schema": transform_schema(self.input), "strict": True}

    def call(self, arguments: object) -> Result:
        """Runs the tool on the model's arguments. An expected error becomes an error result.

        Even a strict tool's input is validated, since the API enforces no lengths or patterns.
        """
        try:
            return Result(_redact_and_shorten(self.run(self._validate(arguments))))
        except CountersignError as error:
            return Result(_redact_and_shorten(str(error)), is_error=True)

    def _validate(self, arguments: object) -> T:
        try:
            return self.input.model_validate(arguments)
        except ValidationError as error:
            faults = (
                f"- {'.'.join(map(str, fault['loc'])) or 'input'}: {fault['msg']}"
                for fault in error.errors()
            )
            raise ToolError("\n".join(["The input doesn't fit the schema:", *faults])) from None


@dataclass(frozen=True)
class ServerTool:
    """A tool that the API's server runs by itself: web search or web fetch."""

    name: str
    api_type: str
    max_uses: int
    """The limit on uses in each request. Only the budget limits the whole run."""
    options: Mapping[str, int]

    def definition(self) -> dict[str, Any]:
        # Any other caller would bring code execution with it.
        limits = {"allowed_callers": ["direct"], "max_uses": self.max_uses}
        return {"type": self.api_type, "name": self.name, **limits, **self.options}


def web_search(max_uses: int) -> ServerTool:
    return ServerTool("web_search", "web_search_20260318", max_uses, {})


def web_fetch(max_uses: int) -> ServerTool:
    options = {"max_content_tokens": WEB_RESULT_TOKENS}
    return ServerTool("web_fetch", "web_fetch_20260318", max_uses, options)


def share_uses(tools: Sequence[ServerTool], total: int) -> list[ServerTool]:
    """Cuts the tools down to `total` uses between them. Each keeps one, as the API requires."""
    uses = [tool.max_uses for tool in tools]
    while sum(uses) > max(total, len(uses)):
        uses[max(reversed(range(len(uses))), key=uses.__getitem__)] -= 1
    return [replace(tool, max_uses=count) for tool, count in zip(tools, uses, strict=True)]


def _redact_and_shorten(output: str) -> str:
    """Redacts a tool's output, then cuts out its middle if it is too long.

    Redacting comes first, because half a secret would not be recognised.
    """
    text = redact(output)
    extra = len(text) - MAX_OUTPUT_CHARACTERS
    if extra > 0:
        half = MAX_OUTPUT_CHARACTERS // 2
        return f"{text[:half]}\n[{extra:,} characters left out]\n{text[-half:]}"
    return text if text.strip() else "(no output)"
