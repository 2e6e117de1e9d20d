import pytest

from bot.errors import InputError
from bot.tasks.machine import Actor, Operation
from bot.tasks.service import TaskService
from bot.tasks.task import Task, UnreadableTask
from tests.gate.steps import countersign
from tests.proposals.drafts import propose
from tests.support import content, samples
from tests.support.content import stock
from tests.support.hunting import make_repo

BAD = "---\npriority: high\n{}---\nDo it.\n"


@pytest.fixture
def site(make_site):
    files = stock() | stock(domain="shop") | {"domains/shop/strategy.md": samples.STRATEGY}
    return make_site(settings=content.settings(topics=2), files=files)


def plans(site):
    """For each domain, its run's outcome and whether it planned anything."""
    runs = site("plan", "--json").json["runs"]
    return {run["domain"]: (run["outcome"], bool(run["result"].get("topics"))) for run in runs}


def test_a_title_with_a_colon_is_simply_read(site):
    task = "---\ntitle: Postgres: what went wrong\nkind: topic\ndomain: blog\n---\n"
    site.commit({"todo/locked/postgres.md": task})
    result = site("plan")
    assert (result.code, "Postgres: what went wrong" in result.out) == (0, True)


@pytest.mark.parametrize(
    "title",
    ["A: b: c", "[WIP] It's late", '"Done" is a lie', "`git gc` hangs", "@types broke", "Why:"],
)
def test_a_title_that_yaml_refuses_is_read_as_typed(title):
    assert Task.parse(f"---\ntitle: {title}\ndomain: blog\n---\n", "a.md").title == title


def test_a_title_that_may_be_two_fields_is_refused():
    with pytest.raises(InputError, match=r"a\.md:2"):
        Task.parse("---\ntitle: Postgres domain: blog\n---\n", "a.md")


def test_an_unreadable_active_task_fails_alone_and_by_name(site):
    site.put({"todo/active/T-0001.md": BAD.format("domain: blog\n")})

    assert plans(site) == {"blog": ("failed", True), "shop": ("done", True)}

    listing, doctor = site("todo", "list"), site("doctor")
    assert ("T-0002" in listing.out, listing.err.count("todo/active/T-0001.md")) == (True, 1)
    assert (doctor.code, "todo/active/T-0001.md" in doctor.out) == (1, True)
    assert "todo/active/T-0001.md" in site("todo", "done", "1").err
    assert site.state.read("todo/active/T-0001.md").startswith(b"---\npriority")


def test_a_task_can_be_added_while_the_newest_one_is_unreadable(site):
    site("todo", "add", "First")
    site.put({"todo/active/T-0001.md": BAD.format("")})
    site("todo", "add", "Second")
    assert b"title: Second" in site.state.read("todo/active/T-0002.md")


def test_an_unreadable_locked_task_stops_only_what_it_may_bind(site):
    site.commit({"todo/locked/a.md": BAD.format("domain: blog\n")})
    assert plans(site) == {"blog": ("failed", False), "shop": ("done", True)}
    site.commit({"todo/locked/a.md": BAD.format("")})
    assert plans(site) == {"blog": ("failed", False), "shop": ("failed", False)}


@pytest.mark.parametrize(
    ("lines", "bound"),
    [
        ("", "blog shop app lib"),
        ("Domain: 'Blog'\r\n", "blog"),
        ("repo: owner/app\n", "app"),
        ("domain: blog\nrepo: owner/app\n", "blog app"),
        ("kind: topic\n", "blog shop"),
        ("domain: [blog, shop\n", "blog shop app lib"),
        ("domain: blog\ndomain: shop\n", "blog shop"),
    ],
)
def test_what_an_unreadable_task_may_bind(lines, bound):
    task = UnreadableTask(InputError("bad"), BAD.format(lines))
    domains = [name for name in ("blog", "shop") if task.may_bind(domain=name)]
    repos = [name for name in ("app", "lib") if task.may_bind(repo_names=[f"Owner/{name}"])]
    assert domains + repos == bound.split()


def test_a_misnamed_task_is_mended_by_renaming_it_in_the_checkout(site):
    site.put({"todo/active/my idea.md": "An idea.\n"})
    assert "my idea.md" in site("todo", "list").err
    folder = site.root / ".countersign/state/todo/active"
    (folder / "my idea.md").rename(folder / "my-idea.md")
    result = site("todo", "list")
    assert ("An idea." in result.out, result.err) == (True, "")


def test_a_repository_that_an_unreadable_locked_task_may_bind_is_not_hunted(
    make_site, tmp_path, model
):
    files = {
        "repos.txt": f"{make_repo(tmp_path / 'app')} main\n",
        "todo/locked/a.md": BAD.format(""),
    }
    result = make_site(settings=samples.WITH_MODEL, files=files)("hunt", "--json")
    assert [repo["reason"] for repo in result.json["repos"]] == ["bad-task"]
    assert ("todo/locked/a.md" in result.err, model.requests) == (True, [])


@pytest.mark.parametrize("damage", [b"    kind: chore\n", b"    kind: task\n    colour: red\n"])
def test_a_proposal_with_a_damaged_task_is_named_and_fails_alone(make_site, damage):
    site, path = make_site("github"), "todo/proposals/TASK-0001.md"
    site.commit({"todo/locked/T-0001.md": "Renew the domain\n"})
    TaskService(site.open()).perform(Operation(Actor("ana", is_human=True), "unlock", "T-0001"))
    countersign(site.repo.pulls[-1])
    countersign(propose(site))
    sound = site.state.read(path)
    damaged = sound.replace(b"    kind: task\n", damage)
    site.put({path: damaged})

    code, rulings = site.gate()

    assert (code, rulings["TASK-0001"][0], rulings["EVO-0001"][0]) == (1, "failed", "merged")
    for command in ("doctor", "status", "proposals list", "proposals show TASK-1"):
        result = site(*command.split())
        said = " ".join((result.out + result.err).split())
        assert f"{path}: this record can't be read (task.content." in said, command
    assert site.state.read(path) == damaged
    site.put({path: sound})
    assert site.gate() == (0, {"TASK-0001": ("merged", "approved")})
