"""The record of a second opinion: what a fresh model call made of a proven fix."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from bot.fixes.proof_result import Doubt

Answer = Literal["yes", "no", "unsure"]
Shows = Literal["nothing", "regression", "still-fails", "not-run"]

# By the kind of doubt that any answer but `yes` raises: the question, and the doubt's message.
QUESTIONS = {
    "bug-disputed": ("Is the bug real?", "The second opinion doubts that the bug is real."),
    "test-disputed": (
        "Does the test ask for the right thing?",
        "The second opinion doubts that the test asks for the right thing.",
    ),
    "fix-disputed": (
        "Does the fix mend the cause, and harm nothing else?",
        "The second opinion doubts that the fix mends the cause and harms nothing else.",
    ),
}
SHOWS: dict[Shows, str] = {
    "nothing": "passes with the fix, so it shows no fault",
    "regression": "passes without the fix and fails with it",
    "still-fails": "fails with the fix, and doesn't pass without it either",
    "not-run": "couldn't be run, so what it claims is unchecked",
}


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Judgement(_Record):
    """The model's answer to one of QUESTIONS."""

    answer: Answer
    reason: str


class CounterExample(_Record):
    """A test that the model wrote against the fix, and what the harness's runs of it showed."""

    path: str
    code: str
    shows: Shows
    output: str = ""


class Opinion(_Record):
    """A second opinion, or the reason why there is none. With no `model`, it was left out."""

    model: str | None = None
    judgements: dict[str, Judgement] = {}
    """The answers, by key of QUESTIONS."""
    counter_example: CounterExample | None = None
    security: bool = False
    doubts: tuple[Doubt, ...] = ()

    @property
    def words(self) -> str:
        return "\n\n".join(each.reason for each in self.judgements.values())

    @property
    def summary(self) -> str:
        if self.judgements:
            found = "raised a doubt" if self.doubts else "raised no doubt"
            return f"{self.model} saw the diff and the code, but not the agent's words. It {found}."
        if self.doubts:
            return "It couldn't be had."
        return 'It was left out, because the model is "none".'


def unavailable(why: str) -> Doubt:
    return Doubt(kind="no-second-opinion", message=f"The second opinion couldn't be had: {why}.")
