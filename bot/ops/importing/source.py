"""Reads and checks all that is to be imported, before the state is touched."""

from dataclasses import dataclass, replace
from pathlib import Path

from bot.errors import InputError
from bot.ops.importing.articles import by_path
from bot.ops.importing.batch import Batch
from bot.ops.importing.choices import Choices
from bot.ops.importing.files import check_json_lines, read_rows
from bot.ops.importing.folder import Folder, read_folder
from bot.ops.importing.old_proposal import OldProposal, read_proposal
from bot.text import escape
from bot.workspace.domain import Domain
from bot.workspace.workspace import Workspace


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
    listed = by_path(read_rows(articles, {}), replace(choices, columns={})) if articles else None
    check_json_lines(folder.metrics)
    batch = Batch(choices, listed)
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
