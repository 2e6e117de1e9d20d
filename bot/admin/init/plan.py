"""Works out every change that `init` will make, so that bad input leaves nothing behind."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Self

import tomlkit
from pydantic import BaseModel, Field, ValidationError

from bot.admin.init.questions import PARTS, Choices, add_repos, edit_settings
from bot.admin.init.workflows import crons_in, wanted_files, with_crons
from bot.assets import asset
from bot.errors import InputError
from bot.fixes import repos
from bot.settings.load import FILE_NAME, parse_settings
from bot.settings.schema import Settings
from bot.text.decode import Document, read_document

_RECEIPT_PATH = ".github/countersign-files.json"

# `init` deletes what it no longer needs, so no entry may lead anywhere else.
_GeneratedPath = Annotated[str, Field(pattern=r"^\.github(/\w[\w.+-]*)+$")]

_BLOG_STRATEGY = "domains/blog/strategy.md"
_HUNTER_STRATEGY = "domains/hunter/strategy.md"


@dataclass
class Plan:
    """The files that `init` will write, edit or leave alone, by path."""

    root: Path
    settings: Settings = field(default_factory=Settings)
    files: dict[str, bytes | None] = field(default_factory=dict)
    """The files that `init` generates, whether they change or not. None deletes a file."""
    edits: dict[str, bytes] = field(default_factory=dict)
    """The owner's files, with only the lines changed that the owner asked for."""
    kept: dict[str, str] = field(default_factory=dict)
    """The owner's files that are not replaced, with a note to show for each."""

    def read(self, path: str) -> bytes | None:
        return (self.root / path).read_bytes() if (self.root / path).exists() else None


class Receipt(BaseModel):
    """The record of what `init` last wrote, which shows whether the owner has changed a file."""

    digests: dict[_GeneratedPath, str] = {}
    crons: dict[_GeneratedPath, list[str]] = {}
    starters: list[str] = []
    """The starter files that were written. Each is written once, so a deleted one stays deleted."""

    @classmethod
    def read(cls, root: Path) -> Self:
        try:
            return cls.model_validate_json((root / _RECEIPT_PATH).read_bytes())
        except FileNotFoundError:
            return cls()
        except ValidationError:
            remedy = "Restore it from git, or delete it: every file then counts as yours."
            raise InputError("it can't be read", where=_RECEIPT_PATH, remedy=remedy) from None

    def is_unchanged(self, path: str, content: bytes) -> bool:
        """Whether a file's content is still what `init` wrote."""
        return self.digests.get(path) == digest(content)


def make_plan(root: Path, choices: Choices) -> Plan:
    """Works out the files that a workspace should have for these choices, and writes nothing."""
    plan, old = Plan(root), Receipt.read(root)
    new = Receipt(starters=old.starters)
    _plan_choices(plan, choices)
    for path, is_wanted in _starters(root, plan.settings).items():
        present, starter = plan.read(path), asset(path).read_bytes()
        if path not in old.starters and (present == starter or (is_wanted and present is None)):
            plan.files[path] = starter
            new.starters.append(path)

    has_wheel = any(path.endswith(".whl") for path in old.digests)
    wanted = wanted_files(root, plan.settings, copy_wheel=choices.copy_wheel or has_wheel)
    for path, content in wanted.items():
        _plan_generated_file(plan, path, content, old, new)
    for path in sorted(old.digests.keys() - wanted.keys()):
        present = plan.read(path)
        if present is None or old.is_unchanged(path, present):
            plan.files[path] = None
        else:
            plan.kept[path] = "no part needs it now, but you have changed it"
            new.digests[path] = old.digests[path]
    plan.files[_RECEIPT_PATH] = f"{new.model_dump_json(indent=1)}\n".encode()
    return plan


def digest(content: bytes) -> str:
    """Returns a file's SHA-256, ignoring line ends, which git may convert on checkout."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()


def _plan_choices(plan: Plan, choices: Choices) -> None:
    repo_list = _read_if_present(plan, repos.REPOS_FILE) or read_document(asset(repos.REPOS_FILE))
    list_text = add_repos(repo_list.text, plan.root, choices.repos)
    settings = _read_if_present(plan, FILE_NAME) or _first_settings(plan.root, choices)
    parse_settings(settings.text)  # a mistake of the owner's is reported at its own line
    text = edit_settings(settings.text, choices, repos.parse_repos(list_text, plan.root))
    plan.settings = parse_settings(text)
    _plan_document(plan, FILE_NAME, settings, text)
    if choices.repos or "hunter" in plan.settings.parts:
        _plan_document(plan, repos.REPOS_FILE, repo_list, list_text)


def _read_if_present(plan: Plan, path: str) -> Document | None:
    return read_document(plan.root / path) if (plan.root / path).exists() else None


def _plan_document(plan: Plan, path: str, document: Document, text: str) -> None:
    saved = ("\ufeff" * document.bom + text.replace("\n", document.newline)).encode()
    if plan.read(path) is None:
        plan.files[path] = saved
    elif text != document.text:
        if not document.is_utf8:
            raise InputError(
                f"it seems to be saved as {document.encoding}, and only UTF-8 can be edited safely",
                where=path,
                remedy="Save it as UTF-8, and run this again.",
            )
        plan.edits[path] = saved


def _first_settings(root: Path, choices: Choices) -> Document:
    shipped = tomlkit.parse(read_document(asset(FILE_NAME)).text)
    if not _needs_a_domain(root, set(choices.parts or PARTS)):
        del shipped["domains"]
    return Document(tomlkit.dumps(shipped).rstrip() + "\n")


def _starters(root: Path, settings: Settings) -> dict[str, bool]:
    """Returns whether each starter strategy is wanted, by path."""
    parts = set[str](settings.parts)
    has_others = bool(settings.domains.keys() - {"blog", "hunter"})
    return {
        _BLOG_STRATEGY: _needs_a_domain(root, parts) and not has_others,
        _HUNTER_STRATEGY: {"hunter", "evolver"} <= parts,
    }


def _needs_a_domain(root: Path, parts: set[str]) -> bool:
    """Whether the parts lack a domain to work on. With the hunter, the Evolver has the hunter's."""
    has_one = any(path != root / _HUNTER_STRATEGY for path in root.glob("domains/*/strategy.md"))
    return not has_one and ("content" in parts or parts == {"evolver"})


def _plan_generated_file(plan: Plan, path: str, wanted: bytes, old: Receipt, new: Receipt) -> None:
    present, crons = plan.read(path), crons_in(wanted)
    if crons:
        new.crons[path] = crons
    if present is None or old.is_unchanged(path, present) or digest(present) == digest(wanted):
        plan.files[path] = wanted
        new.digests[path] = digest(wanted)
        return
    plan.kept[path] = "it is yours; delete it and run again to get this version's"
    if path in old.digests:
        new.digests[path] = old.digests[path]
    if crons and crons_in(present) != crons:
        if crons_in(present) == old.crons.get(path):
            plan.edits[path] = with_crons(present, crons)
            plan.kept[path] = "it is yours, so only its cron lines were rewritten"
        else:
            plan.kept[path] = f"it is yours, but the schedule needs: {'; '.join(crons)}"
