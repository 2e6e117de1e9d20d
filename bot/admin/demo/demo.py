"""Makes a real local workspace from a domain folder, for the production code to run on."""

import itertools
import tempfile
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from bot.admin.demo.sample import SAMPLE_REPO_FILES, write_sample
from bot.admin.domain_folder import DomainFolder, log_files, metric_files, read_folder
from bot.errors import InputError
from bot.git import Git
from bot.store.snapshot import Transaction
from bot.workspace.workspace import Workspace, utc_now

DOMAIN = "demo"
_SETTINGS = f"""\
timezone = "UTC"
forge = "local"

[model]
name = "none" # name a model, and set ANTHROPIC_API_KEY, to have prose turned into rules too

[domains.{DOMAIN}]
language = "en"

[hunt]
verify = "python3 -m unittest"
"""


@dataclass(frozen=True)
class Demo:
    workspace: Workspace
    domain: DomainFolder
    day: date
    """The date of the newest metrics, so that old data doesn't look like a dead Observer."""


def free_folder(parent: Path) -> Path:
    names = (f"countersign-demo{f'-{n}' if n > 1 else ''}" for n in itertools.count(1))
    return next(parent / name for name in names if not (parent / name).exists())


def create(target: Path, source: Path | None) -> Demo:
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        remedy = "Name a new or empty folder."
        raise InputError("there is something here already", where=str(target), remedy=remedy)
    if source:
        return _create(target, source)
    with tempfile.TemporaryDirectory() as scratch:
        write_sample(Path(scratch) / "sample", utc_now().date())
        return _create(target, Path(scratch) / "sample")


def _create(target: Path, source: Path) -> Demo:
    domain = read_folder(source)  # first, so that bad input leaves nothing behind
    if domain.set_aside:
        raise domain.set_aside[0]
    if not metric_files(source) or not domain.history.last_day:
        remedy = "Put them in data/article-performance.jsonl; docs/rules.md shows a line."
        raise InputError("there are no metrics here", where=str(source), remedy=remedy)
    binding = [source / "strategy.md", *sorted(source.glob("stock/**/*.md"))]
    files = {_in_domain(source, path): path.read_bytes() for path in binding}
    files |= {
        "countersign.toml": _SETTINGS.encode(),
        "repos.txt": b"./sample-repo main pr-only\n",
        ".gitignore": b"/.countersign/\n/sample-repo/\n",
    }
    _new_repository(target, files)
    _new_repository(
        target / "sample-repo", {name: text.encode() for name, text in SAMPLE_REPO_FILES.items()}
    )

    def bring_data(state: Transaction) -> None:
        for path in (*metric_files(source), *log_files(source)):
            state.write(_in_domain(source, path), path.read_bytes())

    workspace = Workspace.open(target)
    workspace.store.transact("Bring in the demo's data", bring_data)
    return Demo(workspace, domain, domain.history.last_day)


def _new_repository(folder: Path, files: dict[str, bytes]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    git = Git(folder)
    git.run("init", "--quiet", "--initial-branch=main")
    git.run("reset", "--quiet", "--hard", git.commit(None, files, "Start the demo"))


def _in_domain(source: Path, path: Path) -> str:
    return f"domains/{DOMAIN}/{path.relative_to(source).as_posix()}"
