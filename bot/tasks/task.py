"""A task, and its Markdown form. Its id is its file's name, and is nowhere inside it."""

import re
from collections.abc import Collection, Mapping
from datetime import date
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from bot.errors import InputError
from bot.text import escape, frontmatter
from bot.text.secrets import redact
from bot.text.values import parse_date, split_tags

ID = re.compile(r"\w[\w-]{0,63}")
EDITABLE = ("title", "notes", "format", "tags")
_TITLE_LINE = re.compile(r"^(title[ \t]*:)[ \t]*(\S.*)$(?!\n[ \t-]+[^\s-])", re.I | re.M)
_SCOPE_LINE = re.compile(r"^[ \t]*(domain|repo|kind)[ \t]*[:：](.*)$", re.I | re.M)

Line = Annotated[str, Field(max_length=200), AfterValidator(lambda text: escape.line(redact(text)))]
Notes = Annotated[
    str, Field(max_length=20_000), AfterValidator(lambda text: escape.plain(redact(text)).strip())
]


class BadTask(InputError):
    reason = "bad-task"


class Task(BaseModel):
    """One item of the to-do list: a plain task, an article's topic, or a bug."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        defer_build=True,
        coerce_numbers_to_str=True,
        str_strip_whitespace=True,
    )

    title: Annotated[Line, Field(min_length=1)]
    kind: Literal["task", "topic", "bug"] = "task"
    domain: Line | None = None
    repo: Line | None = None
    stock: Line | None = None
    """For a topic, the id of the stock item that it comes from."""
    format: Line | None = None
    tags: Annotated[tuple[Line, ...], Field(max_length=20)] = ()
    added_by: Line | None = None
    added: date | None = None
    notes: Notes = ""

    @classmethod
    def checked(cls, fields: Mapping[str, Any], where: str = "") -> "Task":
        """Builds a task from its fields, or raises an InputError that says which is wrong."""
        try:
            task = cls.model_validate(fields)
        except ValidationError as error:
            fault = error.errors()[0]
            what = f"the task's `{'.'.join(map(str, fault['loc']))}` is wrong: {fault['msg']}"
            remedy = f"A task has: {', '.join(cls.model_fields)}."
            raise BadTask(escape.line(what), where=where, remedy=remedy) from None
        if task.kind == "topic" and not task.domain:
            raise BadTask("a topic needs a `domain`", where=where, remedy="Add one.")
        return task

    @classmethod
    def parse(cls, text: str, source: str) -> "Task":
        """Reads a task's Markdown file, which may be no more than one line written by hand."""
        try:
            fields, body = frontmatter.split_typed(text, source, cls.model_fields)
        except InputError:
            quoted = _TITLE_LINE.sub(_quote_title, text, count=1)
            fields, body = frontmatter.split_typed(quoted, source, cls.model_fields)
        if isinstance(fields.get("tags"), str):
            fields["tags"] = split_tags(fields["tags"])
        if isinstance(fields.get("kind"), str):
            fields["kind"] = fields["kind"].lower()
        if "added" in fields:
            fields["added"] = parse_date(fields["added"], source)
        first_line = escape.line(body.strip().partition("\n")[0].lstrip("# "))
        if not (first_line or fields.get("title")):
            remedy = "Write a line that says what is to be done."
            raise BadTask("the task has no title", where=source, remedy=remedy)
        return cls.checked({"title": first_line, **fields, "notes": body}, source)

    def changed(self, changes: Mapping[str, Any]) -> "Task":
        """Returns a copy of the task with changes, which may touch only the EDITABLE fields."""
        if fixed := sorted(changes.keys() - set(EDITABLE)):
            remedy = f"These can: {', '.join(EDITABLE)}."
            raise BadTask(f"`{fixed[0]}` can't be changed", remedy=remedy)
        return self.checked(self.model_dump() | dict(changes))

    def to_markdown(self) -> str:
        fields = self.model_dump(mode="json", exclude={"notes"}, exclude_defaults=True)
        return frontmatter.join(fields, f"{self.notes}\n" if self.notes else "")


class UnreadableTask(BadTask):
    """The error for an unreadable task file, with any domain or repository that its lines name."""

    def __init__(self, cause: InputError, text: str = "") -> None:
        super().__init__(cause.what, where=cause.where, remedy=cause.remedy)
        self._scope: dict[str, set[str]] = {}
        for key, value in _SCOPE_LINE.findall(text):
            self._scope.setdefault(key.lower(), set()).add(value.strip(" \t\r\"'").lower())

    def may_bind(self, *, domain: str | None = None, repo_names: Collection[str] = ()) -> bool:
        """Whether the task could be for this domain, or for the repository of these names."""
        key, names = ("domain", [domain]) if domain else ("repo", repo_names)
        return not self.is_only_outside(key) and (
            not self._is_stated(key) or any(name.lower() in self._scope[key] for name in names)
        )

    def is_only_outside(self, key: str) -> bool:
        """Whether the task is plainly for no domain, or for no repository, as `key` asks."""
        other, other_kind = ("repo", "bug") if key == "domain" else ("domain", "topic")
        is_for_other = self._is_stated(other) or self._scope.get("kind") == {other_kind}
        return key not in self._scope and is_for_other

    def _is_stated(self, key: str) -> bool:
        return all(re.fullmatch(r"[\w./-]+", value) for value in self._scope.get(key, [""]))


def _quote_title(line: re.Match[str]) -> str:
    """Puts a title such as `Postgres: what went wrong` in the quotes that YAML wants.

    A line that goes on with another of a task's keys may be two fields, and is left alone.
    """
    title = line[2].rstrip()
    if re.search(rf"\b({'|'.join(Task.model_fields)}):\s", title):
        return line[0]
    return "{} '{}'".format(line[1], title.replace("'", "''"))
