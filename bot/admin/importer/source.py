"""Reads and checks the file or the `data/` folder to be imported, before the state is touched."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import mode

from bot.admin.importer import table_file
from bot.admin.importer.batch import Article, Batch, TitleIndex, articles_by_path
from bot.admin.importer.legacy_proposals import LegacyProposal, read_proposal
from bot.admin.importer.options import MAX_ROWS, ImportOptions, check_row_count
from bot.content.observer import sources
from bot.errors import InputError
from bot.platforms import PLATFORMS
from bot.platforms.replies import site_of
from bot.rules.history import History
from bot.rules.logs import is_log_name, parse_log
from bot.rules.rows import json_file
from bot.rules.rows.cells import Row
from bot.text import escape, nesting
from bot.text.decode import Document, decode_without_limits, read_document
from bot.text.wording import listed, quoted
from bot.workspace.domain import Domain
from bot.workspace.workspace import Workspace

Encodings = dict[Path, str]
"""The encoding that was guessed for each file."""

MAX_FILE_BYTES = 100_000_000
MAX_FILES = 20_000

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# These lines are emptied, not removed, so that the others keep their numbers.
_FENCE = re.compile(r"^```\w*$", re.MULTILINE)
_COMMENT = re.compile(r"^[ \t]*(?://|#).*", re.MULTILINE)
_METRICS = re.compile(r"article-performance.*\.(jsonl|json|csv|tsv)")
_DATED = re.compile(r"(strategist|marketer)-\d{4}-\d\d-\d\d.*\.md|snapshot-\d{4}-\d\d-\d\d.*\.json")
_PROPOSAL = re.compile(r"evo-\d{1,6}(\D.*)?\.md")


@dataclass(frozen=True)
class Source:
    """Everything that an import has read, and its notes for the owner."""

    batch: Batch
    documents: dict[str, str]
    proposals: list[LegacyProposal]
    notes: list[str]


@dataclass
class Folder:
    """The files of an old `data/` folder, sorted by what the import does with them."""

    metrics: list[Path] = field(default_factory=list)
    documents: dict[str, str] = field(default_factory=dict)
    """The text of each log and snapshot, by file name."""
    proposals: list[Path] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    encodings: Encodings = field(default_factory=dict)

    def read_text(self, path: Path) -> str:
        """Reads a log, a snapshot or a proposal, and notes the file's encoding."""
        document = read_document(path)
        self.encodings[path] = document.encoding
        return document.text


def read_source(
    workspace: Workspace, domain: Domain, path: Path, options: ImportOptions, articles: Path | None
) -> Source:
    """Reads and checks a file or a folder. `articles` is the file given with `--articles`."""
    platform = next((name for name in domain.settings.metric_sources if name != "ga4"), None)
    options = replace(options, zone=workspace.settings.zone, platform=platform)
    folder = read_folder(path) if path.is_dir() else Folder(metrics=[path])
    check_row_counts([articles] if articles else [], {})
    check_row_counts(folder.metrics, options.columns)
    given = None
    if articles:
        rows = read_rows(articles, {}, folder.encodings)
        given = articles_by_path(rows, replace(options, columns={}))
    state = workspace.store.read()
    observed = sources.load_followed(state, domain) or []
    known = [Article(seen.id, seen.title, host=site_of(seen.url)) for seen in observed]
    known += (given or {}).values()
    options = replace(options, hosts=options.hosts or _own_hosts(domain, known, platform))
    batch = Batch(options, given, lambda: _title_index(domain.history(state), known))
    for file in folder.metrics:
        batch.add(read_rows(file, options.columns, folder.encodings))
    proposals = []
    if folder.proposals:
        strategy, now = domain.strategy(workspace.binding), workspace.now()
        proposals = [
            read_proposal(p, folder.read_text(p), domain.name, strategy, options, now)
            for p in folder.proposals
        ]
    if not (batch.readings or folder.documents or proposals):
        remedy = " ".join(batch.notes) or "docs/import.md lists what can be imported."
        raise InputError("there is nothing to import here", where=str(path), remedy=remedy)
    batch.check_options_were_used()
    notes = [*_encoding_notes(folder.encodings), *batch.notes]
    if folder.left_out:
        notes.append(f"Left out: {escape.line(', '.join(folder.left_out), 400)}.")
    if (newest := max(batch.readings, default=None)) and newest[0] > workspace.today():
        notes.append(f"Some rows are dated in the future, up to {newest[0]}.")
    return Source(batch, folder.documents, proposals, notes)


def read_folder(root: Path) -> Folder:
    """Sorts the files of an old `data/` folder. `root` is that folder, or the one above it."""
    data = root / "data" if (root / "data").is_dir() else root
    paths = sorted(filter(_is_candidate, [*data.glob("*"), *data.glob("evolution/*")]))
    if len(paths) > MAX_FILES:
        remedy = "Import them in parts."
        raise InputError(f"there are over {MAX_FILES:,} files", where=str(data), remedy=remedy)
    folder = Folder()
    for path in paths:
        name = path.name.lower() if path.is_file() and path.name.isprintable() else ""
        if _METRICS.fullmatch(name):
            folder.metrics.append(path)
        elif _PROPOSAL.fullmatch(name):
            folder.proposals.append(path)
        elif _DATED.fullmatch(name) and name not in folder.documents:
            folder.documents[name] = _checked_document(path, folder.read_text(path))
        else:  # among them the queue, whose drafts the Publisher would post again
            folder.left_out.append(path.relative_to(data).as_posix())
    return folder


def check_row_counts(paths: Sequence[Path], chosen: Mapping[str, str]) -> None:
    """Refuses files that hold too many rows together, as reading up to the limit takes a minute."""
    texts = (_read_metrics_file(path).text for path in paths)
    if sum(max(text.count("{"), text.count("\n")) for text in texts) <= MAX_ROWS:
        return
    found = 0
    for path in paths:
        text = _FENCE.sub("", _read_metrics_file(path).text)
        if bare := _as_json(text):
            found += json_file.count_rows(bare, MAX_ROWS - found)
        elif text.strip():
            found += table_file.count_rows(text, str(path), chosen)
        check_row_count(found, str(path))


def read_rows(
    path: Path, chosen: Mapping[str, str], encodings: Encodings | None = None
) -> Iterator[Row]:
    """Returns the rows of a file of metrics, and adds the file's encoding to `encodings`."""
    document = _read_metrics_file(path)
    if encodings is not None:
        encodings[path] = document.encoding
    return parse_rows(document.text, str(path), chosen)


def parse_rows(text: str, source: str, chosen: Mapping[str, str]) -> Iterator[Row]:
    """Returns the rows in a file's text. The content, not the name, tells JSON from a table."""
    text = _FENCE.sub("", text)
    if not text.strip():
        return iter(())
    if bare := _as_json(text):
        return json_file.read_rows(bare, source)
    return table_file.read_table(text, source, chosen)


def _as_json(text: str) -> str | None:
    """Returns the text without its comments and titles if it is JSON, or else None."""
    bare = json_file.without_titles(_COMMENT.sub("", text))
    return bare if json_file.is_json(bare) else None


def _read_metrics_file(path: Path) -> Document:
    where = str(path)
    if not path.is_file():
        raise InputError("there is no such file", where=where, remedy="Check the path.")
    if path.stat().st_size > MAX_FILE_BYTES:
        problem = f"the file is larger than {MAX_FILE_BYTES // 1_000_000} MB"
        raise InputError(problem, where=where, remedy="Split it, and import each part.")
    try:
        data = path.read_bytes()
    except OSError as error:
        problem = f"the file can't be read ({error.strerror})"
        raise InputError(problem, where=where, remedy="Check its permissions.") from None
    if data.startswith(_WORKBOOKS):
        remedy = "Save the sheet as CSV."
        raise InputError("this is a workbook or an archive", where=where, remedy=remedy)
    return decode_without_limits(data, where)


def _is_candidate(path: Path) -> bool:
    is_part_of_a_record = path.suffix == ".patch" and path.with_suffix(".md").exists()
    return not (path.name.startswith(".") or path.name == "evolution" or is_part_of_a_record)


def _checked_document(path: Path, text: str) -> str:
    """Returns the text of a log or snapshot. Refuses a damaged one, which would stop later runs."""
    if is_log_name(path.name):
        parse_log(str(path), text)
    elif path.suffix.lower() == ".json":
        nesting.check_json(text, str(path))
        try:
            json.loads(text)
        except ValueError as error:
            raise InputError(
                "the snapshot isn't valid JSON",
                where=f"{path}:{getattr(error, 'lineno', 1)}",
                remedy="Correct it, or move it out of the folder.",
            ) from None
    return text


def _title_index(history: History, known: list[Article]) -> TitleIndex:
    """Indexes the known articles and stored articles' past titles, except those that are ids."""
    stored = [
        Article(item.id, title)
        for item in history.items
        for title in dict.fromkeys(row.title for row in item.details)
        if title != item.id
    ]
    return TitleIndex([*stored, *known])


def _own_hosts(domain: Domain, known: Iterable[Article], platform: str | None) -> tuple[str, ...]:
    """Returns the domain's site: that of most of its articles, else its platform's or feed's."""
    hosts = [article.host for article in known if article.host]
    usual = PLATFORMS[platform].host if platform else site_of(domain.settings.feed or "")
    own = mode(hosts) if hosts else usual
    return (own,) if own else ()


def _encoding_notes(encodings: Encodings) -> Iterator[str]:
    """Says which files were read in which encoding, since each encoding is a guess."""
    for encoding in sorted(set(encodings.values())):
        names = [quoted(path.name) for path in encodings if encodings[path] == encoding]
        advice = "" if encoding == "UTF-8" else " That is a guess, so check the titles."
        yield f"Read as {encoding}: {listed(names)}.{advice}"
