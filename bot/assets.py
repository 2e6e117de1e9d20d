"""Finds the files that ship with the code: prompts, workflows and a new workspace's starters."""

import shlex
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
_BUNDLED = _PACKAGE / "_assets"


def asset(relative: str) -> Path:
    """Returns the shipped file or folder that stands at `relative` in Countersign's repository.

    That repository is itself a workspace, so a checkout keeps these files at its root. The wheel
    carries them in `bot/_assets`, under the same names.
    """
    return (_BUNDLED if _BUNDLED.is_dir() else _PACKAGE.parent) / relative


def extra_advice(extra: str) -> str:
    """Says how to install one of this package's extras, from a path.

    No registry has this package, so advice that named it would install a stranger's.
    """
    if _BUNDLED.is_dir():
        return f"In your clone of Countersign, run `pip install '.[{extra}]'`."
    return f"Run `pip install -e {shlex.quote(f'{_PACKAGE.parent}[{extra}]')}`."
