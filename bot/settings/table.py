"""The base of every table in the settings, and the kinds of value that they share."""

import re
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, PlainValidator, model_validator

from bot.settings.slots import Slots
from bot.settings.typed import AMOUNT, SHARE, WHOLE

Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False), AMOUNT]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False), AMOUNT]
Share = Annotated[float, Field(gt=0, le=1), SHARE]
Count = Annotated[int, Field(ge=1), WHOLE]
Cap = Annotated[int, Field(ge=0), WHOLE]
Name = Annotated[str, Field(min_length=1)]
Url = Annotated[str, Field(pattern=r"^https?://\S+$")]
Variable = Annotated[str, Field(pattern=r"^[A-Za-z_]\w*$")]
When = Annotated[Slots, PlainValidator(Slots.parse)]


def fold_key(key: str) -> str:
    return re.sub(r"[\s-]+", "_", key.strip().lower())


class Table(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, defer_build=True, coerce_numbers_to_str=True
    )

    @model_validator(mode="before")
    @classmethod
    def _fold_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        spellings: dict[str, str] = {}
        for key in given:
            if (first := spellings.setdefault(fold_key(key), key)) != key:
                raise ValueError(f"{first!r} and {key!r} are the same key twice, in two spellings")
        return {name: given[key] for name, key in spellings.items()}


class Author(Table):
    name: Annotated[str, Field(pattern=r"^[^<>\n]+$")] | None = None
    email: Annotated[str, Field(pattern=r"^[^<>\s@]+@[^<>\s@]+$")] | None = None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if bool(self.name) != bool(self.email):
            raise ValueError("it needs both `name` and `email`")
        return self
