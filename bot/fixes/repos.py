"""Reads `repos.txt`, the list of repositories to hunt, with `URL BRANCH MODE` on each line."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Literal, get_args
from urllib.parse import unquote

from pydantic import BaseModel, ConfigDict

from bot.errors import InputError
from bot.forge.github.tokens import server_url
from bot.text import escape
from bot.text.secrets import redact
from bot.text.titles import slug
from bot.text.values import repository_name
from bot.text.wording import suggestion
from bot.workspace.binding import Binding

REPOS_FILE = "repos.txt"
MAX_LINES = 2_000
Mode = Literal["pr-only", "auto-merge-trivial", "auto-merge"]
MODES: dict[str, Mode] = {mode: mode for mode in get_args(Mode)}

_WORD = re.compile(r"""#.*|"([^"]*)"|'([^']*)'|“([^”]*)”|([^\s,;，、；]+)""")
_INVISIBLE = re.compile("[\u200b\ufeff]")
_TITLE = re.compile(
    r"\b(?:url|repos?|repositor(?:y|ies)|reposit[oó]rios?)\b|リポジトリ|:$|^[-=]+$|^sep=$",
    re.IGNORECASE,
)
_BAD_BRANCH = re.compile(r"^[-/.]|[\x00-\x20\x7f~^:?*\[\\]|\.\.|//|@\{|/\.|[/.]$|\.lock$")


class RepoEntry(BaseModel):
    """One line of `repos.txt`: a repository, a branch and a merge mode."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    line: int
    typed: str
    """The address or path as the owner wrote it, with secrets removed."""
    name: str
    """`owner/name`, or a local repository's folder name."""
    key: str
    """The name of this repository and branch in the state's file names."""
    path: str | None = None
    """The folder of a local repository. None for a repository on GitHub."""
    branch: str | None = None
    """The branch to hunt. None stands for the repository's default branch."""
    mode: Mode = "pr-only"
    problem: str | None = None
    """Why the line can't be read, if it can't."""
    uid: str | None = None
    """The repository's id on GitHub, or a local one's first commit. None until it is surveyed."""
    aliases: tuple[str, ...] = ()
    """Set by `identify`: the key that the list alone would give the entry, and its former names."""

    @property
    def folder(self) -> str:
        """The folder of the repository's fixes. Unlike `key`, other lines don't affect it."""
        return _folder_name(self.name)

    def is_same_as(self, other: "RepoEntry") -> bool:
        """Whether both entries mean the same branch of the same repository."""
        is_one_branch = self.branch == other.branch or None in (self.branch, other.branch)
        is_one_place = (self.name.lower(), self.path) == (other.name.lower(), other.path)
        is_replaced = self.uid and other.uid and self.uid != other.uid
        return is_one_branch and is_one_place and not is_replaced

    @property
    def names(self) -> list[str]:
        """Every name that the owner may use for the repository, in commands and in settings."""
        return [self.name, self.name.rpartition("/")[2], self.typed, *(self.aliases or [self.key])]


def read_repos(binding: Binding) -> list[RepoEntry]:
    """Returns the entries of the workspace's `repos.txt`, or [] if there is no such file."""
    paths = [path for path in binding.glob("*") if path.lower() == REPOS_FILE]
    if len(paths) > 1:
        both = f"there is both {paths[0]} and {paths[1]}"
        raise InputError(both, where=REPOS_FILE, remedy="Join them in repos.txt.")
    return parse_repos(binding.document(paths[0]).text, binding.root) if paths else []


def parse_repos(text: str, root: Path) -> list[RepoEntry]:
    """Returns the entries in the text of `repos.txt`. A bad line's entry has a `problem`."""
    if text.rstrip().count("\n") >= MAX_LINES:
        remedy = "Share the repositories among several workspaces."
        raise InputError(f"it has over {MAX_LINES:,} lines", where=REPOS_FILE, remedy=remedy)
    listed: list[RepoEntry] = []
    rows = [(n, words) for n, line in enumerate(text.split("\n"), 1) if (words := _words(line))]
    for (number, words), (_, below) in pairwise([*rows, (0, [])]):
        try:
            entry = _parse_line(number, words, root)
            _refuse_repeat(entry, listed)
            listed.append(entry)
        except InputError as error:
            if not listed and _is_title(words, below):
                continue
            error.where = f"{REPOS_FILE}:{number}"
            name = escape.line(redact(words[0]))
            problem = escape.plain(redact(str(error)))
            listed.append(
                RepoEntry(line=number, typed=name, name=name, key=f"line-{number}", problem=problem)
            )
    return [_with_unique_key(each, listed) for each in listed]


def select_repos(listed: Sequence[RepoEntry], wanted: str) -> list[RepoEntry]:
    """Returns the entries that go by the name `wanted`. Raises if there are none."""
    chosen = [each for each in listed if wanted.lower() in map(str.lower, each.names)]
    if not chosen:
        remedy = suggestion(wanted, [each.name for each in listed]) if listed else ""
        raise InputError(f"{wanted!r} isn't listed", where=REPOS_FILE, remedy=remedy)
    return chosen


def _words(line: str) -> list[str]:
    found = _WORD.findall(_INVISIBLE.sub("", line))
    return [word for groups in found if (word := "".join(groups)) not in ("", "|")]


def _parse_line(number: int, words: list[str], root: Path) -> RepoEntry:
    typed, branch, mode, *extra = [*words, *[""] * (3 - len(words))]
    if extra:
        remedy = "Quote a path with spaces, and start a remark with #."
        raise InputError("it has more than URL BRANCH MODE", remedy=remedy)
    if _normalise_mode(branch) in MODES:
        raise InputError("its branch is missing", remedy=f"Write: {typed} main {branch}")
    if _BAD_BRANCH.search(branch):
        raise InputError(f"{branch!r} can't be a branch", remedy="Write its name, such as main.")
    if mode and _normalise_mode(mode) not in MODES:
        raise InputError(f"there is no mode {mode!r}", remedy=suggestion(mode, list(MODES)))
    name, path = _locate(typed, root)
    return RepoEntry(
        line=number,
        typed=redact(typed),
        name=name,
        key=_folder_name(name),
        path=path,
        branch=branch or None,
        mode=MODES[_normalise_mode(mode) or "pr-only"],
    )


def _is_title(words: list[str], below: list[str]) -> bool:
    """Whether a line is clearly a title. A mistyped entry taken for one would never be hunted."""
    if _is_header(words):
        return True
    is_a_sentence = len(words) > 3 and words[0].istitle()
    looks_like_title = _TITLE.search(" ".join(words)) or is_a_sentence or _is_header(below)
    has_values = {"main", "master", "pr", "auto", *MODES} & set(map(_normalise_mode, words[1:]))
    is_a_name = re.search(r"[/\\@]|\w[._-]\w", words[0])
    return bool(looks_like_title) and not (has_values or is_a_name)


def _is_header(words: list[str]) -> bool:
    """Whether a line holds the names of the columns, or underlines a title."""
    return bool(re.fullmatch(r"\S+ branch mode|[-=]{3,}", " ".join(words).lower()))


def _normalise_mode(mode: str) -> str:
    return re.sub("[_‐‑–]", "-", mode.lower())


def _locate(typed: str, root: Path) -> tuple[str, str | None]:
    """Returns the name of the repository at `typed`, and its folder if it is local."""
    try:
        local = unquote(typed[7:]) if typed.startswith("file://") else typed
        folder = (root / Path(local).expanduser()).resolve()
        if (folder / ".git").exists() or (folder / "HEAD").is_file():
            return folder.name.removesuffix(".git") or folder.parent.name, str(folder)
    except (OSError, ValueError, RuntimeError):
        pass  # it can't be a path, so it must be an address
    if name := repository_name(typed, server_url().partition("://")[2]):
        return name, None
    remedy = "Give a GitHub address, owner/name or a git repository's path; start a remark with #."
    shown = escape.shorten(redact(typed), 200)
    raise InputError(f"{shown!r} isn't a repository that can be hunted", remedy=remedy)


def _folder_name(name: str) -> str:
    return slug(name.lower().replace("/", "__"))


def _refuse_repeat(new: RepoEntry, earlier: list[RepoEntry]) -> None:
    for other in earlier:
        if not other.problem and other.is_same_as(new):
            raise InputError(f"line {other.line} lists this already", remedy="Keep one of them.")


def _with_unique_key(repo: RepoEntry, listed: list[RepoEntry]) -> RepoEntry:
    """Gives a longer key to an entry that shares its key, whatever the order of the lines."""
    if sum(other.key == repo.key for other in listed) == 1:
        return repo
    return repo.model_copy(update={"key": slug(f"{repo.key} {repo.branch} {repo.path}")})
