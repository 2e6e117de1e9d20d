"""What of the stock reaches a model, a plan and a draft, and what the owner is told."""

import json

import pytest

from bot.content.plans import without_private_topics
from bot.content.stock import Stock
from tests.support import content
from tests.support.content import DATA, note, planner, stock, writer
from tests.support.site import git

STOCK = "domains/blog/stock"
SALARY = "---\ntitle: Salary talks\n{}\n---\nThey offered peanuts.\n"


@pytest.fixture
def stocked(make_site, model, platforms):
    def reply(request):
        is_marketer = "You are the Marketer" in json.dumps(request["system"])
        return (writer() if is_marketer else planner())(request)

    def make(files):
        settings = content.settings(platforms, "\n", platform="devto", publish="live")
        model.always(reply)
        return make_site(settings=settings, files=files)

    return make


def stored(site):
    """All the text on the state branch."""
    return git(site.root, "grep", "-h", "", "countersign-state")


def drafts(site):
    return [row["title"] for row in site("queue", "list", "--json").json["queue"]]


@pytest.mark.parametrize("fields", ["private: true", "tags: [broken\nprivate: true"])
def test_a_private_note_is_never_read_out(stocked, model, fields):
    site = stocked(stock(1) | {f"{STOCK}/salary.md": SALARY.format(fields)})
    planned, written = site("plan"), site("write")

    seen = [json.dumps(model.requests), stored(site), repr(planned), repr(written)]
    assert [word for word in ("salary", "peanuts") if word in "".join(seen).lower()] == []
    assert (planned.code, drafts(site)) == (0, ["Amber birch"])
    assert "left out as private or marked not to publish: 1" in planned.out


def test_a_note_made_private_after_it_was_planned_is_not_written(stocked, model):
    site = stocked(stock(1) | {f"{STOCK}/salary.md": SALARY.format("")})
    site("plan")
    site.commit({f"{STOCK}/salary.md": SALARY.format("private: true")})
    assert (site("write").code, drafts(site)) == (0, ["Amber birch"])
    assert "salary" not in json.dumps(model.requests[1:]).lower()

    workspace = site.open()
    (log,) = workspace.domain("blog").logs(site.state)
    shown = "\n".join(without_private_topics(log, Stock(workspace.binding, "blog")).lines)
    assert ("Amber birch" in shown, "salary" in shown.lower()) == (True, False)


def test_a_note_moved_into_a_private_folder_holds_its_draft(stocked, model, platforms):
    site = stocked({f"{STOCK}/salary.md": SALARY.format("")})
    assert (site("plan").code, site("write").code) == (0, 0)
    git(site.root, "rm", "-q", f"{STOCK}/salary.md")
    site.commit(stock(1) | {f"{STOCK}/private/salary.md": SALARY.format("")})
    site.wait(hours=13)

    results = [site("publish"), site("plan")]

    assert ([result.code for result in results], platforms.devto) == ([0, 0], [])
    assert "salary" not in f"{results} {json.dumps(model.requests[2:])}".lower()


def test_an_assigned_secret_reaches_neither_the_model_nor_a_draft(stocked, model):
    command = "PGPASSWORD=tr0ub4dor psql"
    site = stocked(stock(1, text=f"Run {command}"))
    site("plan")
    model.script(*[writer(body=f"Amber birch: {command}")] * 3)
    result = site("write")

    assert "tr0ub4dor" not in json.dumps(model.requests[:2])
    assert "PGPASSWORD=[secret] psql" in json.dumps(model.requests[1])
    assert (result.code, "looks like a secret" in result.err, drafts(site)) == (1, True, [])


def test_folders_are_read_and_what_is_left_out_is_told(stocked, model):
    site = stocked(
        {
            f"{STOCK}/book/ch1/text.md": "The first chapter.",
            f"{STOCK}/book/ch2/text.md": note("Long chapter", text="word " * 9000 + "the end"),
            f"{STOCK}/book/outline.docx": b"PK",
        }
    )
    planned, written = site("plan"), site("write")

    assert drafts(site) == ["book ch1 text", "Long chapter"]
    assert "The first chapter." in json.dumps(model.requests[1])
    assert "book/outline.docx" in planned.out
    told = "only its first 40,000 of 45,007 characters"
    assert told in written.out
    assert any(told in notice.text for notice in site.state.index.outbox.values())


def test_an_unreadable_plan_is_named_and_the_one_before_it_stands(stocked):
    site, newer = stocked(stock(1)), f"{DATA}/strategist-2026-06-28.md"
    site("plan")
    site.wait(days=1)
    site.put({newer: "---\ntopics:\n- {title: A, locked: maybe}\n---\n"})
    assert newer in site("write").err
    assert drafts(site) == ["Amber birch"]
