from collections import Counter

from bot.git import Git
from bot.proposals.record import Proposal
from bot.workspace.domain import Domain
from tests.support import samples


def with_domains(make_site, forge, count):
    names = ["blog", *(f"d{number}" for number in range(1, count))]
    return make_site(
        forge,
        files={f"domains/{name}/strategy.md": samples.STRATEGY for name in names},
        state={f"domains/{n}/data/article-performance.jsonl": samples.starving() for n in names},
    )


def test_each_pull_request_gets_one_linking_comment_at_most(make_site):
    site = with_domains(make_site, "github", 4)
    assert site("evolve").code == 0
    links = [sum("Linked to" in c.body for c in pull.comments) for pull in site.repo.pulls]
    assert links == [1, 1, 1, 0]


def test_the_last_of_many_domains_takes_no_more_work_than_an_early_one(make_site, monkeypatch):
    site, work, turns = with_domains(make_site, "local", 8), Counter(), []

    def counted(owner, name):
        real = getattr(owner, name)

        def call(*args, **options):
            work[name] += 1
            return real(*args, **options)

        monkeypatch.setattr(owner, name, call)

    for owner, name in (
        (Domain, "history"),
        (Domain, "parse"),
        (Proposal, "parse"),
        (Git, "_spawn"),
    ):
        counted(owner, name)

    def end_of_turn(record, **_):
        turns.append(work.copy())
        work.clear()

    monkeypatch.setattr("bot.cli.roles.show_run", end_of_turn)
    assert (site("evolve").code, site.statuses()) == (0, ["open"] * 8)
    # Git's own housekeeping comes now and then, hence the margin.
    assert {name: n for name, n in turns[-1].items() if n > turns[3][name] * 1.05} == {}
