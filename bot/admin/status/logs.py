"""Finds the records and transcripts of past runs, for `countersign logs`."""

import json
import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

from pydantic import TypeAdapter

from bot.errors import InputError
from bot.schedule import record as records
from bot.schedule.record import RunRecord
from bot.store.snapshot import Snapshot
from bot.text.secrets import redact
from bot.workspace.workspace import Workspace

_RUNS_LISTED = 30


def recent(state: Snapshot) -> list[RunRecord]:
    """Returns the records of the latest runs, oldest first."""
    months = sorted(state.folders("runs"))[-2:]
    paths = [path for month in months for path in state.list(f"runs/{month}")]
    runs = records.load_runs(state, paths[-2 * _RUNS_LISTED :])
    return sorted(runs, key=lambda run: run.started)[-_RUNS_LISTED:]


def find(state: Snapshot, typed: str) -> RunRecord:
    """Returns the run with the typed id, or the last run of the typed `ROLE` or `ROLE/DOMAIN`."""
    last_runs = [
        run
        for name, run in state.index.last_runs.items()
        if typed in (name, name.partition("/")[0])
    ]
    name = max(last_runs, key=lambda run: run.started).id if last_runs else typed
    path = records.record_path(name)
    if not last_runs and not (re.fullmatch(r"\d{4}-[\w.-]+", name) and state.exists(path)):
        raise InputError(f"there is no run {typed!r}", remedy="`countersign logs` lists them.")
    return RunRecord.from_json(state.require(path), path)


def transcripts(workspace: Workspace, run: RunRecord) -> list[dict[str, Any]]:
    """Returns a run's transcripts from this machine, or else from its workflow's artifacts."""
    paths = sorted(workspace.home.glob("transcripts/*.json"))
    files = {path.name: path.read_bytes() for path in paths if _belongs_to(run, path.name)}
    if not files and run.job and workspace.hosting.repository:
        from bot.forge.github.inspection import transcript_files

        files = transcript_files(workspace.hosting.repository, workspace.hosting.app, run.job)
    names = [name for name in files if _belongs_to(run, name)]
    return [transcript for name in names for transcript in _parse_transcripts(name, files[name])]


def turns(transcript: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Yields who spoke in a transcript, and what they said or did.

    Secrets are removed again, because the environment may hold new ones.
    """
    for key in ("repo", "system", "prompt", "output"):
        if key in transcript:
            yield key, redact(_text(transcript[key]))
    for message in transcript.get("messages", ()):
        content = message["content"]
        for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
            if block["type"].endswith("tool_use"):
                arguments = json.dumps(block["input"], ensure_ascii=False, indent=1)
                yield f"calls {block['name']}", redact(arguments)
            elif block["type"].endswith("tool_result"):
                yield "result", redact(_text(block.get("content", "")))
            elif block["type"] == "text":
                yield "told" if message["role"] == "user" else "says", redact(block["text"])


def _parse_transcripts(name: str, content: bytes) -> list[dict[str, Any]]:
    try:
        return TypeAdapter(list[dict[str, Any]]).validate_python(json.loads(content))
    except ValueError:
        remedy = "Delete it from .countersign/transcripts to see the run's other transcripts."
        raise InputError("this transcript can't be read", where=name, remedy=remedy) from None


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(map(_text, content))
    if isinstance(content, dict):
        return str(content.get("text") or content.get("url") or content.get("error_code") or "")
    return str(content)


def _belongs_to(run: RunRecord, file_name: str) -> bool:
    """Returns whether a transcript file belongs to a run.

    Each job of a hunt keeps its own file, named after the run that planned the hunt.
    """
    stem, night = PurePosixPath(file_name).stem, run.result.get("night")
    return stem == run.id or stem.rpartition(".")[0] == night
