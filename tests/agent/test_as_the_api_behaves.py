"""The roles, from the command line, against what the real API is known to do."""

import pytest
from anthropic.types import Model as ModelName

from bot.content import queue
from bot.settings.schema import Model
from tests.support import content
from tests.support.content import planner, stock, writer
from tests.support.model import call, http_error, researched, say, submit, thinking


@pytest.fixture
def blog(make_site, model):
    def make(model_settings='strategist = "none"', topics=1):
        more = f"[model]\n{model_settings}\n"
        settings = content.settings(more=more, platform="devto", topics=topics)
        return make_site(settings=settings, files=stock())

    return make


def drafts(site):
    return queue.waiting(site.state, site.open().domain("blog"))


@pytest.mark.parametrize("cached", [False, True])
def test_five_searches_and_four_fetches_end_with_an_article_inside_the_cap(blog, model, cached):
    site = blog()
    site("plan")
    unsourced = writer(sources=["https://never-seen.example"])
    model.script(researched(5, 4, unsourced, cached=cached), thinking(4000, writer()))

    assert site("write").code == 0

    assert len(drafts(site)) == 1
    assert [tool["max_uses"] for tool in model.requests[0]["tools"][:2]] == [5, 5]
    [spent] = site.state.index.spend.values()
    assert spent["marketer"] <= site.open().settings.budget.article


def test_a_long_thought_is_not_cut_off_while_there_are_dollars(blog, model):
    site = blog()
    site("plan")
    model.always(thinking(30_000, writer()))
    assert (site("write").code, len(model.requests)) == (0, 1)


def test_a_thought_that_is_cut_off_is_asked_for_again(blog, model):
    site = blog("")
    model.script(thinking(10**6, submit()), planner())
    assert (site("plan").code, len(model.requests)) == (0, 2)


def test_effort_is_a_setting(blog, model):
    model.script(planner())
    assert blog('effort = "Low"')("plan").code == 0
    assert model.requests[0]["output_config"] == {"effort": "low"}


def test_a_blank_text_block_is_not_sent_back(blog, model):
    model.script(say("\n\n") + call("no_such_tool"), planner())
    assert blog("")("plan").code == 0


def test_a_key_for_several_workspaces_names_its_workspace(blog, model, monkeypatch):
    model.workspace_id = "wrkspc_1"
    monkeypatch.setenv("ANTHROPIC_WORKSPACE_ID", "wrkspc_1")
    model.script(planner())
    site = blog("")
    assert site("plan").code == 0
    assert "accepts the credentials" in site("doctor").out


@pytest.mark.parametrize(
    ("said", "remedy"),
    [
        ("Your credit balance is too low to access the Anthropic API.", "Add credit"),
        ("You have reached your specified API usage limits.", "Raise the spend limit"),
        ("anthropic-workspace-id is required", "Set ANTHROPIC_WORKSPACE_ID"),
        ("Web search is not enabled for this organization", "Turn web search"),
        ("This model does not support the effort parameter.", "Remove model.effort"),
        ("max_tokens: 64000 > 8192, which is the maximum", "Set model.max_tokens"),
    ],
)
def test_each_refusal_of_the_api_gets_its_own_remedy(blog, model, said, remedy):
    model.always(http_error(400, said))
    done = blog("")("plan")
    told = " ".join((done.out + done.err).split())
    assert (done.code, remedy in told) == (1, True)
    assert ("web search" in told.lower()) == ("Web search" in said)


def test_every_model_that_the_sdk_names_has_a_price_unless_none_is_published():
    names = ModelName.__args__[0].__args__
    unpriced = {name for name in names if not Model().price_of(name)}
    assert unpriced <= {"claude-fable-5-2", "claude-mythos-5-2"}
