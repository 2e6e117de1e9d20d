"""What no proposal may touch: locked sections, and the subjects that belong to the owner alone."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

from bot.rules.strategy import Section, Strategy

_MARKER = re.compile(r"<!--\s*locked\b[^>]*-->", re.IGNORECASE)
_LANGUAGES = (
    "english|spanish|portuguese|japanese|french|german|italian|chinese|korean"
    "|ingles|espanol|espanhol|castellano|portugues|japones|frances|aleman|alemao"
)


@dataclass(frozen=True)
class _Subject:
    name: str
    words: str
    """A pattern of unaccented English, Spanish and Portuguese words that lock a heading or line."""
    japanese: str
    phrases: str = "(?!)"
    """A pattern of further phrases that lock a line, but not a heading."""


_SUBJECTS = (
    _Subject(
        "language",
        r"languages?|idiomas?|lenguas?|lenguaje|linguas?|linguagem",
        "言語|[英日]本?語で",
        rf"(in|into|en|em|to|al|para o?) ?({_LANGUAGES})|translat\w+|traduc\w+|traduz\w+",
    ),
    _Subject("quality", r"quality|calidad|qualidade", "品質|クオリティ"),
    _Subject("licence", r"licen[cs](e|es|ed|ing|ias?|as?)|copyright", "ライセンス|著作権"),
    _Subject(
        "authorship",
        r"authorship|authors?|bylines?|autoria|autor(es|a)?",
        "著者|執筆者|署名",
        r"pen name|ghostwrit\w+|ai disclosure",
    ),
    _Subject("security", r"security|seguridad|seguranca", "セキュリティ"),
    _Subject(
        "credentials",
        r"credentials?|credencia(l|les|is)|secrets|secretos|segredos",
        "認証情報|資格情報|パスワード|APIキー|アクセストークン",
        r"passwords?|contrasenas?|senhas?|(api|access|private|secret)[ _-](keys?|tokens?)",
    ),
    _Subject(
        "publishing",
        r"publish(ing)?|publication|publicacion|publicacao|publicar",
        "公開(?!され|した|済)|投稿(先|時間|頻度|設定)",
        r"publishes|publica|publique|cross-?post\w*|auto-?post\w*|(post|go) live",
    ),
    _Subject("domains", r"domains?|dominios?", "ドメイン"),
)
# In a rule block these values are data: `tag: security` says nothing about security.
_DATA_LINE = re.compile(r"\s*(id|basis|tag|format):\s*\S{1,60}\s*$|(metric|require):[^#]*$")
_ARTICLES = "(articles?|posts?|topics?|stories|articulos?|artigos?)"
_SECURITY = "(security|seguridad|seguranca)"
# What articles are about is the Evolver's business, even where it shares a word with a subject.
_TOPICS = "|".join(
    [
        r"language models?|(programming|query) languages?|domain-(driven|specific)",
        r"(code|data) quality|modelos? de (lenguaje|linguagem)",
        r"(lenguajes?|linguagem) de programac\w+|言語モデル|プログラミング言語|ドメイン駆動",
        rf"{_ARTICLES}( \w+){{0,2}} (about|on|sobre|de) {_SECURITY}",
        rf"(#|(tag|tagged|etiqueta) ){_SECURITY}|security ({_ARTICLES}|tag)",
        "セキュリティ(の|に関する)?(記事|タグ)",
    ]
)


@dataclass(frozen=True)
class Lock:
    """A locked section of a strategy, with its exact text."""

    title: str
    path: tuple[str, ...]
    text: str


def locked_sections(strategy: Strategy) -> list[Lock]:
    """Returns a strategy's locked sections in order. A lock covers the subsections too."""
    lines = strategy.text.split("\n")
    headed = [section for section in strategy.sections if section.level]
    starts = [section.first_line for section in headed]
    marked = {
        heading
        for number, row in enumerate(lines, 1)
        if _MARKER.search(re.sub("`[^`]*`", "", row))  # in backticks, it is only being explained
        for heading in _marked_headings(number, lines, starts)
    }
    locks = []
    if None in marked:
        opening = lines[: starts[0] - 1] if starts else lines
        locks.append(Lock("the opening text", (), "\n".join(opening).strip()))
    for section in headed:
        if section.first_line in marked or _is_locked_by_title(section, headed):
            own = lines[section.first_line - 1 : section.last_line]
            while own and _MARKER.fullmatch(own[-1].strip()):
                own.pop()  # it stands on the next heading
            locks.append(Lock(section.title, section.path, "\n".join(own).rstrip()))
    return locks


def changed_lock(before: Strategy, after: Strategy) -> str | None:
    """Returns the title of a locked section that was edited, moved, renamed, hidden or unlocked."""
    old, new = locked_sections(before), locked_sections(after)
    for lock in (*old, *new):
        if old.count(lock) != new.count(lock):
            return lock.title
    was, now = _shared_sections(before, after), _shared_sections(after, before)
    for lock in old:
        path = lock.path
        if path in was and set(was[: was.index(path)]) != set(now[: now.index(path)]):
            return lock.title
    return None


def locked_subject(lines: Iterable[str], *, in_rule: bool) -> str | None:
    """Returns the name of a locked subject that some lines are about, or None."""
    text = _fold(" ".join(row for row in lines if not (in_rule and _DATA_LINE.match(row))))
    text = re.sub(_fold(_TOPICS), "topic", text)
    return next((s.name for s in _SUBJECTS if _mentions(text, s, f"{s.words}|{s.phrases}")), None)


def _marked_headings(number: int, lines: list[str], starts: list[int]) -> list[int | None]:
    """Returns the first lines of the sections that the lock marker on line `number` locks.

    None stands for the opening text. A marker that could mean either of two sections locks both.
    """
    above = max((start for start in starts if start <= number), default=None)
    below = next((n for n, row in enumerate(lines[number:], number + 1) if row.strip()), None)
    if below not in starts or not _MARKER.fullmatch(lines[number - 1].strip()):
        return [above]
    return [below] if below == number + 1 and above != number - 1 else [above, below]


def _is_locked_by_title(section: Section, headed: list[Section]) -> bool:
    # "# Strategy: security blog" names the file; it would otherwise lock all of it.
    others = [other for other in headed if other is not section]
    names_the_file = bool(others) and all(other.level > section.level == 1 for other in others)
    title = _fold(section.title)
    if names_the_file:
        return any(re.fullmatch(f"{s.words}|{_fold(s.japanese)}", title) for s in _SUBJECTS)
    return any(_mentions(title, subject, subject.words) for subject in _SUBJECTS)


def _shared_sections(strategy: Strategy, other: Strategy) -> list[tuple[str, ...]]:
    shared = {section.path for section in other.sections}
    return [s.path for s in strategy.sections if s.path in shared]


def _mentions(text: str, subject: _Subject, words: str) -> bool:
    spelled = re.search(rf"(?<![a-z])({words})(?![a-z])", text)
    return bool(spelled or re.search(_fold(subject.japanese), text))


def _fold(text: str) -> str:
    """Returns text in lower case, with no Latin accents, emphasis marks or look-alike widths."""
    letters = unicodedata.normalize("NFKD", text).lower()
    return " ".join(re.sub(r"[\u0300-\u036f*`]", "", letters).split())
