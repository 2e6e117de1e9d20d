"""Reads and checks all that is to be imported, before the state is touched."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import mode

from bot.errors import InputError
from bot.ops.importing.articles import Article, Titles, by_path
from bot.ops.importing.batch import Batch
from bot.ops.importing.choices import Choices
from bot.ops.importing.files import check_row_counts, read_rows
from bot.ops.importing.folder import Folder, read_folder
from bot.ops.importing.old_proposal import OldProposal, read_proposal
from bot.platforms.sources.seen import site_of
from bot.roles.observer import followed
from bot.rules.history import History
from bot.text import escape
from bot.workspace.domain import Domain
from bot.workspace.workspace import Workspace

_HOSTS = {"devto": "dev.to", "qiita": "qiita.com", "zenn": "zenn.dev"}


@dataclass(frozen=True)
class Source:
    batch: Batch
    documents: dict[str, str]
    proposals: list[OldProposal]
    notes: list[str]


def read_source(
    workspace: Workspace, domain: Domain, path: Path, choices: Choices, articles: Path | None
) -> Source:
    platform = next((name for name in domain.settings.metric_sources if name != "ga4"), None)
    choices = replace(choices, zone=workspace.settings.zone, platform=platform)
    folder = read_folder(path) if path.is_dir() else Folder(metrics=[path])
    check_row_counts([articles] if articles else [], {})
    check_row_counts(folder.metrics, choices.columns)
    listed = by_path(read_rows(articles, {}), replace(choices, columns={})) if articles else None
    state = workspace.store.read()
    observed = followed.load(state, domain) or []
    known = [Article(seen.id, seen.title, host=site_of(seen.url)) for seen in observed]
    known += (listed or {}).values()
    choices = replace(choices, hosts=choices.hosts or _own_hosts(domain, known, platform))
    batch = Batch(choices, listed, lambda: Titles([*_articles_in(domain.history(state)), *known]))
    for file in folder.metrics:
        batch.add(read_rows(file, choices.columns))
    proposals = []
    if folder.proposals:
        strategy, now = domain.strategy(workspace.binding), workspace.now()
        proposals = [
            read_proposal(p, domain.name, strategy, choices, now) for p in folder.proposals
        ]
    if not (batch.readings or folder.documents or proposals):
        remedy = " ".join(batch.notes) or "docs/import.md lists what can be imported."
        raise InputError("there is nothing to import here", where=str(path), remedy=remedy)
    batch.check_choices_were_used()
    notes = batch.notes
    if folder.left_out:
        notes.append(f"Left out: {escape.line(', '.join(folder.left_out), 400)}.")
    if (newest := max(batch.readings, default=None)) and newest[0] > workspace.today():
        notes.append(f"Some rows are dated in the future, up to {newest[0]}.")
    return Source(batch, folder.documents, proposals, notes)


def _articles_in(history: History) -> list[Article]:
    """One for each title that an article has had. A page that goes by its title isn't one."""
    return [
        Article(item.id, title)
        for item in history.items
        for title in dict.fromkeys(row.title for row in item.details)
        if title != item.id
    ]


def _own_hosts(domain: Domain, known: Iterable[Article], platform: str | None) -> tuple[str, ...]:
    """The site that most of the articles are on, or else the platform's, or else the feed's."""
    hosts = [article.host for article in known if article.host]
    own = (
        mode(hosts) if hosts else _HOSTS.get(platform or "") or site_of(domain.settings.feed or "")
    )
    return (own,) if own else ()
