"""What a run may use, what it has used, and what that costs."""

from dataclasses import astuple, dataclass, replace

from bot.settings.schema import Price

_MILLION = 1_000_000
_BYTES_PER_TOKEN = 3  # English has about four; a guess should err towards the dearer side


@dataclass(frozen=True)
class Budget:
    usd: float
    turns: int
    seconds: float


@dataclass(frozen=True)
class Usage:
    calls: int = 0
    """Requests sent, including those that failed and were sent again."""
    input_tokens: int = 0
    """Only those that were neither read from the cache nor written to it."""
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    searches: int = 0
    request_bytes: int = 0
    usd: float = 0.0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))


def guess_tokens(size: int) -> int:
    """For `size` bytes that the API hasn't counted."""
    return size // _BYTES_PER_TOKEN


def priced(call: Usage, price: Price) -> Usage:
    """One call's usage with its cost filled in. Not for a sum: the rate depends on the prompt."""
    tokens = (
        call.input_tokens * price.input
        + call.output_tokens * price.output
        + call.cache_read_tokens * price.cache_read
        + call.cache_write_tokens * price.cache_write
    )
    usd = tokens * _factor(call, price) / _MILLION + call.searches * price.search / 1000
    return replace(call, usd=usd)


def next_prompt(last: Usage, added_bytes: int) -> Usage:
    """The likely input of the call after `last`: what was cached is read, the rest is written."""
    return Usage(
        cache_read_tokens=last.cache_read_tokens + last.cache_write_tokens,
        cache_write_tokens=last.input_tokens + last.output_tokens + guess_tokens(added_bytes),
    )


def affordable_output(usd: float, prompt: Usage, price: Price, wanted: int) -> int:
    """How many of the `wanted` output tokens `usd` buys, once `prompt` is paid for."""
    left = usd - priced(prompt, price).usd
    each = price.output * _factor(prompt, price) / _MILLION
    if left < 0:
        return 0
    return wanted if wanted * each <= left else int(left / each)


def _factor(call: Usage, price: Price) -> float:
    prompt = call.input_tokens + call.cache_read_tokens + call.cache_write_tokens
    is_long = price.long_prompt_tokens is not None and prompt > price.long_prompt_tokens
    return price.long_prompt_factor if is_long else 1
