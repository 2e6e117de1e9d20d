"""What `init` last wrote. It is how a file of ours is told from one that the owner has changed."""

import hashlib
from pathlib import Path
from typing import Annotated, Self

from pydantic import BaseModel, Field, ValidationError

from bot.errors import InputError

PATH = ".github/countersign-files.json"

# `init` deletes what it no longer needs, so no entry may lead anywhere else.
_Managed = Annotated[str, Field(pattern=r"^\.github(/\w[\w.+-]*)+$")]


class Receipt(BaseModel):
    digests: dict[_Managed, str] = {}
    crons: dict[_Managed, list[str]] = {}
    starters: list[str] = []
    """Each is offered once: if it is gone, the owner didn't want it."""

    @classmethod
    def read(cls, root: Path) -> Self:
        try:
            return cls.model_validate_json((root / PATH).read_bytes())
        except FileNotFoundError:
            return cls()
        except ValidationError:
            remedy = "Restore it from git, or delete it: every file then counts as yours."
            raise InputError("it can't be read", where=PATH, remedy=remedy) from None

    def to_bytes(self) -> bytes:
        return f"{self.model_dump_json(indent=1)}\n".encode()

    def vouches_for(self, path: str, content: bytes) -> bool:
        return self.digests.get(path) == digest(content)

    @property
    def has_wheel(self) -> bool:
        return any(path.endswith(".whl") for path in self.digests)


def digest(content: bytes) -> str:
    """Blind to line ends, which git may convert on checkout."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()
