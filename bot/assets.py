"""Finds the files that ship with the code: prompts, workflows and a new workspace's starters."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
_BUNDLED = _PACKAGE / "_assets"


def asset(relative: str) -> Path:
    """The file or folder that stands at `relative` in this project's own repository.

    That repository is itself a workspace, so a checkout keeps these at its root. The wheel carries
    them in `bot/_assets`, under the same names.
    """
    return (_BUNDLED if _BUNDLED.is_dir() else _PACKAGE.parent) / relative
