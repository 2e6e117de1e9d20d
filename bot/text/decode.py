"""Turns a file, however its editor saved it, into text with LF line ends and no BOM."""

import codecs
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from bot.errors import InputError

MAX_DOCUMENT_BYTES = 10_000_000
MAX_LINE_LENGTH = 1_000_000
MAX_ARRAY_LENGTH = 100_000_000

_BLOCK_BYTES = 1 << 18
_ARRAY = re.compile(r"\s*\[\s*\{")
_BOM = "\ufeff"
# UTF-32 comes first because its little-endian mark begins with that of UTF-16.
_MARKED = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be", "utf-8")
# The kana of Shift-JIS would read as runs of ‚ and ƒ in Windows-1252, which no language has.
_KANA = re.compile("[ぁ-ヶー]{2}|[一-龠][ぁ-ん][一-龠]")
_TWO_JAPANESE = re.compile("(?=([ぁ-ヶー一-龠]{2}))")
_COMMON_IN_SHIFT_JIS = re.compile(rb"(?:[\x82\x83\x88-\x98].){2}")
# Curly quotes and dashes are the first bytes of common kanji too: “I’m would read as two.
_WESTERN_PUNCTUATION = re.compile(rb"[\x91-\x97](?:[ -~][\x91-\x97].|.[\x91-\x97][ -~])")
# Windows-1252 decodes almost anything, so look for what Western text never holds: a run of high
# bytes (some other code page) or the commonest UTF-8 sequences (a damaged UTF-8 file).
_NOT_WESTERN = re.compile(
    rb"[\xc0-\xff][\x80-\xff]{3}|[\x81-\x84\x88-\x8f][\x80-\xff]{2}"
    rb"|[\xc2\xc3][\xa0-\xbf]|\xe2\x80|\xf0\x9f"
)
_SAVE_AS_UTF8 = "Save it as UTF-8."


@dataclass(frozen=True)
class Document:
    """A file's text, and how it was saved."""

    text: str
    encoding: str = "utf-8"
    bom: bool = False
    newline: str = "\n"

    @property
    def is_utf8(self) -> bool:
        return self.encoding == "utf-8"


def files_named_in_any_case(path: Path) -> list[Path]:
    """The files that have this name in any letter case, which is all one to Windows and macOS."""
    return sorted(each for each in path.parent.glob("*") if each.name.lower() == path.name.lower())


def read_document(path: Path) -> Document:
    try:
        with path.open("rb") as stream:
            data = stream.read(MAX_DOCUMENT_BYTES + 1)
    except FileNotFoundError:
        raise InputError(
            "there is no such file", where=str(path), remedy="Check the path, or create the file."
        ) from None
    except OSError as error:
        raise InputError(
            f"the file can't be read ({error.strerror})",
            where=str(path),
            remedy="Check the path and its permissions.",
        ) from None
    return decode(data, str(path))


def decode(data: bytes, source: str) -> Document:
    if len(data) > MAX_DOCUMENT_BYTES:
        raise InputError(
            f"the file is larger than {MAX_DOCUMENT_BYTES // 1_000_000} MB",
            where=source,
            remedy="Split it, or check that it is the file you meant.",
        )
    encoding = _detect(data, final=True)
    raw = _decode(codecs.getincrementaldecoder(encoding)(), data, source, 1, final=True)
    text = raw.removeprefix(_BOM).replace("\r\n", "\n").replace("\r", "\n")
    check_lengths(text.split("\n"), source, 1)
    pairs = raw.count("\r\n")
    ends = {"\n": raw.count("\n") - pairs, "\r\n": pairs, "\r": raw.count("\r") - pairs}
    return Document(text, encoding, raw.startswith(_BOM), max(ends, key=ends.__getitem__))


def decode_lines(stream: BinaryIO, source: str) -> Iterator[str]:
    """The lines of a file of any size, without their line ends.

    A minified JSON array is one line, so a file that has one may be `MAX_ARRAY_LENGTH` from there.
    """
    number, unfinished = 1, ""
    pieces = decode_pieces(stream, source)
    for text in pieces:
        lines = (unfinished + text).split("\n")
        if len(lines[0]) > MAX_LINE_LENGTH and _ARRAY.match(lines[0]):
            lines = _joined(chain([unfinished, text], pieces), f"{source}:{number}").split("\n")
        else:
            check_lengths(lines, source, number)
        unfinished = lines.pop()
        number += len(lines)
        yield from lines
    if unfinished:
        yield unfinished


def _joined(pieces: Iterable[str], where: str) -> str:
    text = io.StringIO()
    for piece in pieces:
        if text.tell() + text.write(piece) > MAX_ARRAY_LENGTH:
            problem = f"the array is longer than {MAX_ARRAY_LENGTH:,} characters"
            raise InputError(problem, where=where, remedy="Put each row on a line of its own.")
    return text.getvalue()


def decode_pieces(stream: BinaryIO, source: str) -> Iterator[str]:
    """The text of a file of any size, cut anywhere, and with no limit on a line's length."""
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    decoder = None
    number = 1
    for index, (block, final) in enumerate(_blocks(stream)):
        # ASCII fits every encoding, so the choice waits for the first block that is more.
        if decoder is None and block.isascii() and b"\0" not in block:
            raw = block.decode("ascii")
        else:
            decoder = decoder or codecs.getincrementaldecoder(_detect(block, final))()
            raw = _decode(decoder, block, source, number, final=final)
        text = newlines.decode(raw if index else raw.removeprefix(_BOM), final)
        number += text.count("\n")
        yield text


def _blocks(stream: BinaryIO) -> Iterator[tuple[bytes, bool]]:
    """Each block, and whether it is the last. Whole lines give detection whole words."""
    block = b""
    while following := stream.read(_BLOCK_BYTES) + stream.readline(_BLOCK_BYTES):
        if block:
            yield block, False
        block = following
    yield block, True


def _detect(data: bytes, final: bool) -> str:
    """The encoding that surely fits. Failing that UTF-8, so that decoding finds the bad line."""

    def read_as(encoding: str) -> str:
        try:
            return codecs.getincrementaldecoder(encoding)().decode(data, final)
        except UnicodeDecodeError:
            return ""

    for encoding in _MARKED:
        if data.startswith(_BOM.encode(encoding)):
            return encoding
    if b"\0" in data:
        # Read in the wrong byte order, UTF-16 has no spaces or line ends and hardly any ASCII.
        scores = {order: _plainness(read_as(order)) for order in ("utf-16-le", "utf-16-be")}
        best = max(scores, key=scores.__getitem__)
        return best if scores[best] >= 0.5 else "utf-8"
    if read_as("utf-8"):
        return "utf-8"
    if _is_japanese(read_as("cp932")):
        return "cp932"
    if read_as("cp1252") and not _NOT_WESTERN.search(data):
        return "cp1252"
    return "utf-8"


def _is_japanese(text: str) -> bool:
    """Titles and headers may be all kanji, so kana aren't the only sign."""
    pairs = (found[1].encode("cp932") for found in _TWO_JAPANESE.finditer(text))
    return bool(_KANA.search(text)) or any(
        _COMMON_IN_SHIFT_JIS.match(pair) and not _WESTERN_PUNCTUATION.match(pair) for pair in pairs
    )


def _plainness(text: str) -> float:
    """The share of a text that is Latin letters, kana or common punctuation, with their kanji."""
    sample = text[:4096]
    plain = re.findall("[\t\n\r -ÿ]|[一-龠]{0,6}[\n\r、-ー]", sample)
    return sum(map(len, plain)) / max(len(sample), 1)


def _decode(
    decoder: codecs.IncrementalDecoder, data: bytes, source: str, first_line: int, *, final: bool
) -> str:
    try:
        text = decoder.decode(data, final)
    except UnicodeDecodeError as error:
        line = first_line + error.object[: error.start].count(b"\n")
        raise InputError(
            "the file is damaged here, or its encoding can't be told",
            where=f"{source}:{line}",
            remedy=_SAVE_AS_UTF8,
        ) from None
    if "\0" in text:
        line = first_line + text.count("\n", 0, text.index("\0"))
        raise InputError(
            "this is not a text file: it holds a NUL byte",
            where=f"{source}:{line}",
            remedy=_SAVE_AS_UTF8,
        )
    return text


def check_lengths(lines: list[str], source: str, first_line: int = 1) -> None:
    longest = max(lines, key=len)
    if len(longest) > MAX_LINE_LENGTH:
        raise InputError(
            f"the line is longer than {MAX_LINE_LENGTH:,} characters",
            where=f"{source}:{first_line + lines.index(longest)}",
            remedy="Break it up, or check that this is the file you meant.",
        )
