"""A small role for the loop's tests."""

from pydantic import BaseModel, Field

from bot.agent.budget import Budget
from bot.agent.loop import AgentTask, run_agent
from bot.agent.tools import Tool
from bot.settings.schema import Model, Price

PRICE = Price(input=2, output=10, cache_read=0.2, cache_write=2.5, search=10)


class Verdict(BaseModel):
    answer: str = Field(max_length=40)


class Words(BaseModel):
    text: str


def echo(run=lambda words: words.text):
    return Tool("echo", "Says it back.", Words, run)


def run(*, usd=100.0, turns=10, seconds=120.0, price=PRICE, on_progress=lambda _: None, **task):
    task = {"system": "Be brief.", "prompt": "Decide.", "check": lambda verdict: []} | task
    budget = Budget(usd, turns, seconds)
    asked = AgentTask(submission=Verdict, **task)
    return run_agent(asked, "a-model", price, budget, on_progress, settings=Model())
