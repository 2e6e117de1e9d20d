import json

from tests.support import content, samples
from tests.support.content import choice, prompt_of, stock, titles, writer
from tests.support.hunting import make_repo
from tests.support.model import call, submit


def listed(site, *flags):
    return {
        t["id"]: (t["layer"], t["title"])
        for t in site("todo", "list", "--json", *flags).json["tasks"]
    }


def refused(site):
    entries = site("todo", "log", "--json").json["log"]
    return [(e["actor"], e["operation"], e["task"]) for e in entries if "REFUSED" in e["operation"]]


def planned(site):
    return [topic["title"] for topic in site("plan", "--json").run["result"]["topics"]]


def test_a_plans_topics_are_tasks_that_the_owner_can_add_edit_and_cancel(make_site, model):
    site = make_site(settings=content.settings(topics=3), files=stock())
    site("plan")
    site("todo", "add", "My own idea", "--domain", "blog", typing="")
    assert planned(site) == ["My own idea", *titles(2)]
    assert listed(site, "--all")["T-0003"][0] == "archive"

    site("todo", "edit", "1", "--title", "A better title", typing="")
    site("todo", "cancel", "2", typing="")
    model.always(writer())
    drafts = site("write", "--json").run["result"]["drafts"]

    assert ([draft["title"] for draft in drafts], listed(site)) == (
        ["My own idea", "A better title"],
        {},
    )


def test_a_model_cannot_drop_reword_or_finish_a_locked_topic(make_site, model):
    site = make_site(settings=content.settings(topics=2), files=stock())
    site("plan")
    site("todo", "lock", "T-0002", typing="y\n")
    site.commit({"countersign.toml": "[domains.blog]\ntopics = 2\n"})
    site.wait(weeks=1)
    title = titles(2)[1]

    def plan(*topics):
        return submit(topics=[choice("n0004", "Something new"), *topics], explanation="")

    model.script(
        plan(choice("n0003", "Something else")),
        plan(choice("n0001", "Reworded")),
        call("todo_done", id="T-0002", reason="It is as good as done."),
        plan(choice("n0001", title)),
    )
    assert planned(site) == ["Something new", title]
    assert all("is locked" in json.dumps(request["messages"][-1]) for request in model.requests[1:])

    model.script(
        writer(),
        writer(title=f"{title}, revisited"),
        call("todo_done", id="T-0002", reason=""),
        writer(),
    )
    assert site("write").code == 0

    assert refused(site) == [
        *(("agent strategist", f"REFUSED {verb}", "T-0002") for verb in ("cancel", "edit", "done")),
        *(("agent marketer", f"REFUSED {verb}", "T-0002") for verb in ("edit", "done")),
    ]
    assert listed(site) == {"T-0002": ("locked", title)}
    assert site.proposal("TASK-2").task.action == "complete"


def test_a_locked_topic_stays_in_the_plan_until_it_is_done_and_is_written_once(make_site, model):
    site = make_site(settings=content.settings(topics=2), files=stock())
    site("plan")
    site("todo", "lock", "T-0001", typing="y\n")
    model.always(writer())
    site("write")
    site.wait(weeks=6)

    assert planned(site)[0] == titles(1)[0]
    assert len(site("write", "--json").run["result"]["drafts"]) == 1
    assert site("proposals", "approve", "TASK-2", typing="y\n").code == 0
    assert listed(site, "--all")["T-0001"][0] == "archive"
    assert site.statuses() == ["applied", "applied"]


def test_a_role_cannot_close_a_planned_topic_or_anothers_task(make_site, model):
    site = make_site(settings=content.settings(topics=2), files=stock())
    site("plan")
    site("todo", "add", "Renew the certificate")
    model.script(*(call("todo_done", id=name, reason="") for name in ("T-0002", "T-0003")))
    model.always(writer())
    assert len(site("write", "--json").run["result"]["drafts"]) == 2
    assert [task for *_, task in refused(site)] == ["T-0002", "T-0003"]


def test_a_named_bug_is_a_task_and_a_locked_one_leads_the_night(
    make_site, model, tmp_path, needs_sandbox
):
    site = make_site(
        settings=samples.WITH_MODEL, files={"repos.txt": f"{make_repo(tmp_path / 'app')} main\n"}
    )
    model.script(
        call("name_bug", title="Zero size crashes", path="lib.py", detail="pages(1, 0)"),
        submit(summary="One."),
    )
    site("hunt")
    assert listed(site) == {"T-0001": ("active", "Zero size crashes")}
    assert site("hunt", "--json").json["repos"][0]["reason"] == "unchanged"

    site("todo", "lock", "T-0001", typing="y\n")
    model.script(
        call("todo_done", id="T-0001", reason=""),
        call("todo_propose", id="T-0001", action="cancel", reason="Callers never pass 0."),
        submit(summary="Looked."),
    )
    assert site("hunt").code == 0

    scope = prompt_of(model.requests[-1]).partition("Tonight's scope")[2]
    assert scope.index("Zero size crashes") < scope.index("Changed recently")
    assert refused(site) == [("agent hunter", "REFUSED done", "T-0001")]
    assert (site.proposal("TASK-2").status, listed(site)["T-0001"][0]) == ("open", "locked")


def test_a_topic_whose_lock_still_waits_cannot_be_reworded(make_site, model):
    site = make_site(settings=content.settings(topics=1), files=stock())
    site("plan")
    site("todo", "lock", "1", typing="n\n")
    model.script(writer(title=f"Never {titles(1)[0]}"), writer())
    assert [d["title"] for d in site("write", "--json").run["result"]["drafts"]] == titles(1)
    assert refused(site) == [("agent marketer", "REFUSED edit", "T-0001")]


def test_a_written_topic_that_holds_a_place_is_named_and_can_be_had_again(make_site, model):
    site = make_site(settings=content.settings(topics=1), files=stock())
    site("plan")
    site("todo", "lock", "1", typing="y\n")
    model.always(writer())
    site("write")
    site("proposals", "reject", "TASK-2", "--reason", "Too thin", typing="")
    site.wait(weeks=1)
    assert "T-0001 is written, and holds a place" in site("plan").out

    site("todo", "edit", "1", "--title", "A fuller account", typing="y\n")
    site("plan")
    assert [d["title"] for d in site("write", "--json").run["result"]["drafts"]] == [
        "A fuller account"
    ]
    assert site.proposal("TASK-4").task.action == "complete"


def test_cancelling_a_locked_topics_draft_withdraws_the_request_to_complete_it(make_site, model):
    site = make_site(settings=content.settings(topics=1), files=stock())
    site("plan")
    site("todo", "lock", "1", typing="y\n")
    model.always(writer())
    (draft,) = site("write", "--json").run["result"]["drafts"]

    site("queue", "cancel", draft["id"])

    assert site("proposals", "approve", "TASK-2", typing="y\n").code == 1
    assert site.gate() == (0, {"TASK-0002": ("stale", "already-stale")})
    site.wait(days=1)
    site("write")
    assert site.proposal("TASK-3").task.action == "complete"
