"""Finds a run's record and its transcripts."""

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

_LISTED = 30


def recent(state: Snapshot) -> list[RunRecord]:
    paths = [
        path for month in sorted(state.folders("runs"))[-2:] for path in state.list(f"runs/{month}")
    ]
    runs = records.load_runs(state, paths[-2 * _LISTED :])
    return sorted(runs, key=lambda run: run.started)[-_LISTED:]


def find(state: Snapshot, typed: str) -> RunRecord:
    """By id, or by a role's name (with or without its domain) for its last run."""
    lasts = [
        run
        for name, run in state.index.last_runs.items()
        if typed in (name, name.partition("/")[0])
    ]
    name = max(lasts, key=lambda run: run.started).id if lasts else typed
    path = records.record_path(name)
    if not lasts and not (re.fullmatch(r"\d{4}-[\w.-]+", name) and state.exists(path)):
        raise InputError(f"there is no run {typed!r}", remedy="`countersign logs` lists them.")
    return RunRecord.from_json(state.require(path), path)


def transcripts(workspace: Workspace, run: RunRecord) -> list[dict[str, Any]]:
    folder = workspace.home / "transcripts"
    files = {
        path.name: path.read_bytes()
        for path in sorted(folder.glob("*.json"))
        if _is_of(run, path.name)
    }
    if not files and run.job and workspace.hosting.repository:
        from bot.forge.github.inspection import transcript_files

        files = transcript_files(workspace.hosting.repository, workspace.hosting.app, run.job)
    wanted = (_parsed(name, content) for name, content in files.items() if _is_of(run, name))
    return [transcript for listed in wanted for transcript in listed]


def turns(transcript: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Who spoke, and what they said or did. Secrets are removed again, by today's environment."""
    for key in ("repo", "system", "prompt", "output"):
        if key in transcript:
            yield key, redact(_text(transcript[key]))
    for message in transcript.get("messages", ()):
        content = message["content"]
        for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
            if block["type"].endswith("tool_use"):
                yield (
                    f"calls {block['name']}",
                    redact(json.dumps(block["input"], ensure_ascii=False, indent=1)),
                )
            elif block["type"].endswith("tool_result"):
                yield "result", redact(_text(block.get("content", "")))
            elif block["type"] == "text":
                yield "told" if message["role"] == "user" else "says", redact(block["text"])


def _parsed(name: str, content: bytes) -> list[dict[str, Any]]:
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


def _is_of(run: RunRecord, file_name: str) -> bool:
    """A hunt's jobs each keep their own, named for the run that planned the night."""
    stem, night = PurePosixPath(file_name).stem, run.result.get("night")
    return stem == run.id or stem.rpartition(".")[0] == night
