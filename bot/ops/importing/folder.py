"""Sorts the files of an existing `data/` folder by what becomes of them."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path

from bot.errors import InputError
from bot.rules.logs import is_log_name, parse_log
from bot.text import nesting
from bot.text.decode import read_document

MAX_FILES = 20_000

_METRICS = re.compile(r"article-performance.*\.(jsonl|json|csv|tsv)")
_DATED = re.compile(r"(strategist|marketer)-\d{4}-\d\d-\d\d.*\.md|snapshot-\d{4}-\d\d-\d\d.*\.json")
_PROPOSAL = re.compile(r"evo-\d{1,6}(\D.*)?\.md")


@dataclass
class Folder:
    metrics: list[Path] = field(default_factory=list)
    documents: dict[str, str] = field(default_factory=dict)
    """Logs and snapshots: the text of each, by name."""
    proposals: list[Path] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)


def read_folder(root: Path) -> Folder:
    """`root` is `data/`, or the domain's folder above it."""
    data = root / "data" if (root / "data").is_dir() else root
    paths = sorted(
        path for pattern in ("*", "evolution/*") for path in data.glob(pattern) if _is_news(path)
    )
    if len(paths) > MAX_FILES:
        remedy = "Import them in parts."
        raise InputError(f"there are over {MAX_FILES:,} files", where=str(data), remedy=remedy)
    folder = Folder()
    for path in paths:
        name = path.name.lower() if path.is_file() and path.name.isprintable() else ""
        if _METRICS.fullmatch(name):
            folder.metrics.append(path)
        elif _PROPOSAL.fullmatch(name):
            folder.proposals.append(path)
        elif _DATED.fullmatch(name) and name not in folder.documents:
            folder.documents[name] = _checked(path)
        else:  # among them the queue, whose drafts the Publisher would post again
            folder.left_out.append(path.relative_to(data).as_posix())
    return folder


def _is_news(path: Path) -> bool:
    is_part_of_a_record = path.suffix == ".patch" and path.with_suffix(".md").exists()
    return not (path.name.startswith(".") or path.name == "evolution" or is_part_of_a_record)


def _checked(path: Path) -> str:
    """A damaged file is refused now; once stored, it would stop every run that reads it."""
    text = read_document(path).text
    if is_log_name(path.name):
        parse_log(str(path), text)
    elif path.suffix.lower() == ".json":
        nesting.check_json(text, str(path))
        try:
            json.loads(text)
        except ValueError as error:
            raise InputError(
                "the snapshot isn't valid JSON",
                where=f"{path}:{getattr(error, 'lineno', 1)}",
                remedy="Correct it, or move it out of the folder.",
            ) from None
    return text
