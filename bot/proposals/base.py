"""A file as it stands on the default branch, which is what a proposal is written against."""

from dataclasses import dataclass

from bot.errors import InputError
from bot.forge.protocol import BranchInTheWay, Forge


@dataclass(frozen=True)
class Base:
    commit: str
    blob: str
    content: bytes


def default_tip(forge: Forge) -> str:
    tip = forge.default_tip()
    if not tip:
        branch = forge.default_branch()
        raise InputError(f"the branch {branch} is empty", where=forge.name, remedy="Push to it.")
    return tip


def require_branchable(forge: Forge) -> None:
    """Raises if git couldn't make a proposal's branch."""
    if forge.tip(BranchInTheWay.branch):
        raise BranchInTheWay(forge.name)


def read_base(forge: Forge, path: str) -> Base:
    commit = default_tip(forge)
    blob = forge.git.resolve(f"{commit}:{path}")
    if not blob:
        remedy = "Commit it there; only what is on that branch binds the agents."
        raise InputError(f"it isn't on {forge.default_branch()}", where=path, remedy=remedy)
    return Base(commit, blob, forge.git.read_blob(blob))
