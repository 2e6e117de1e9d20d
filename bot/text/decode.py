"""Turns a file's bytes into text with LF line ends and no BOM.

The encoding of a file that an owner may have saved is guessed. The guess can be wrong, so such a
file may be written back only if `Document.is_utf8`.
"""

import codecs
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, filterfalse, islice
from pathlib import Path
from typing import BinaryIO

from bot.errors import InputError

MAX_DOCUMENT_BYTES = 10_000_000
MAX_LINE_LENGTH = 1_000_000
MAX_ARRAY_LENGTH = 100_000_000

# The codecs that chardet may choose, and the name that messages give each.
_ENCODINGS = {
    **dict.fromkeys(["ascii", "utf-8", "utf-8-sig"], "UTF-8"),
    **dict.fromkeys(["utf-16", "utf-16-le", "utf-16-be"], "UTF-16"),
    "cp1252": "Windows-1252",
    "cp1251": "Windows-1251",
    "cp932": "Shift-JIS",
    "euc_jis_2004": "EUC-JP",
    "gb18030": "GB18030",
}
_BLOCK_BYTES = 1 << 18
_SAMPLE_BYTES, _SAMPLE_LINES = 4096, 1000
_ARRAY = re.compile(r"\s*\[\s*\{")
_SAVE_AS_UTF8 = "Save it as UTF-8."


@dataclass(frozen=True)
class Document:
    """A file's text, the encoding that was guessed for the file, and the file's bytes."""

    text: str
    encoding: str = "UTF-8"
    data: bytes = field(default=b"", repr=False)

    @property
    def is_utf8(self) -> bool:
        """Whether the bytes are the text in UTF-8, so that writing it back can spoil nothing."""
        saved = self.data.decode("utf-8-sig", errors="surrogateescape")
        return saved.replace("\r\n", "\n").replace("\r", "\n") == self.text

    @property
    def bom(self) -> bool:
        return self.data.startswith(codecs.BOM_UTF8)

    @property
    def newline(self) -> str:
        """The commonest line end of a UTF-8 file."""
        crlf, lf, cr = map(self.data.count, (b"\r\n", b"\n", b"\r"))
        ends = {"\n": lf - crlf, "\r\n": crlf, "\r": cr - crlf}
        return max(ends, key=ends.__getitem__)


def read_document(path: Path) -> Document:
    """Reads and decodes an owner's file. A missing or unreadable file is an `InputError`."""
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
    """Decodes a file that an owner may have saved. `source` names the file in errors."""
    _check_size(data, source)
    document = decode_without_limits(data, source)
    check_lengths(document.text.split("\n"), source)
    return document


def decode_without_limits(data: bytes, source: str) -> Document:
    """Decodes an owner's file of any size and line length, for a caller with limits of its own."""
    codec = _guess_codec(data, source)
    return Document("".join(_blocks(io.BytesIO(data), codec, source)), _ENCODINGS[codec], data)


def decode_utf8(data: bytes, source: str) -> str:
    """Decodes a record that Countersign wrote, which is UTF-8 and needs no guess."""
    _check_size(data, source)
    text = "".join(_blocks(io.BytesIO(data), "utf-8-sig", source))
    check_lengths(text.split("\n"), source)
    return text


def decode_lines(stream: BinaryIO, source: str) -> Iterator[str]:
    """Yields the lines of a file, without their line ends, and never holds all of its text.

    A minified JSON array is one line, so from such a line on the limit is `MAX_ARRAY_LENGTH`.
    """
    # The file may be larger than memory allows, and a line of plain ASCII tells chardet nothing.
    start = stream.read(_SAMPLE_BYTES) + stream.readline()
    telling = islice(filterfalse(bytes.isascii, stream), _SAMPLE_LINES)
    codec = _guess_codec(b"".join([start, *telling]), source)
    stream.seek(0)
    number, unfinished = 1, ""
    blocks = _blocks(stream, codec, source)
    for text in blocks:
        lines = (unfinished + text).split("\n")
        if len(lines[0]) > MAX_LINE_LENGTH and _ARRAY.match(lines[0]):
            lines = _join_array(chain([unfinished, text], blocks), f"{source}:{number}").split("\n")
        else:
            check_lengths(lines, source, number)
        unfinished = lines.pop()
        number += len(lines)
        yield from lines
    if unfinished:
        yield unfinished


def check_lengths(lines: list[str], source: str, first_line: int = 1) -> None:
    """Refuses a line that is longer than `MAX_LINE_LENGTH`."""
    longest = max(lines, key=len)
    if len(longest) > MAX_LINE_LENGTH:
        raise InputError(
            f"the line is longer than {MAX_LINE_LENGTH:,} characters",
            where=f"{source}:{first_line + lines.index(longest)}",
            remedy="Break it up, or check that this is the file you meant.",
        )


def files_named_in_any_case(path: Path) -> list[Path]:
    """Returns the files beside `path` whose names equal its name in any letter case."""
    return sorted(each for each in path.parent.glob("*") if each.name.lower() == path.name.lower())


def _guess_codec(data: bytes, source: str) -> str:
    import chardet  # only commands that read an owner's file pay for loading it

    codec = chardet.detect(
        data,
        max_bytes=len(data) + 1,
        include_encodings=_ENCODINGS,
        no_match_encoding="utf-8",  # decoding then names the damaged line
        compat_names=False,
    )["encoding"]
    if not codec:
        problem = "this is not a text file: it holds control characters, or starts like binary data"
        raise InputError(problem, where=source, remedy="Save it as plain text in UTF-8.")
    return codec


def _blocks(stream: BinaryIO, codec: str, source: str) -> Iterator[str]:
    """Yields a stream's text in blocks that may end anywhere, and refuses damage and NUL bytes."""
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(codec)(), translate=True)
    line, is_last = 1, False
    while not is_last:
        block = stream.read(_BLOCK_BYTES)
        is_last = len(block) < _BLOCK_BYTES
        try:
            text = decoder.decode(block, is_last)
        except UnicodeDecodeError as error:
            line += error.object[: error.start].count(b"\n")
            problem = f"the file is damaged here, or isn't saved as {_ENCODINGS[codec]}"
            raise InputError(problem, where=f"{source}:{line}", remedy=_SAVE_AS_UTF8) from None
        if "\0" in text:
            line += text.count("\n", 0, text.index("\0"))
            problem = "this is not a text file: it holds a NUL byte"
            raise InputError(problem, where=f"{source}:{line}", remedy=_SAVE_AS_UTF8)
        line += text.count("\n")
        yield text


def _check_size(data: bytes, source: str) -> None:
    if len(data) > MAX_DOCUMENT_BYTES:
        raise InputError(
            f"the file is larger than {MAX_DOCUMENT_BYTES // 1_000_000} MB",
            where=source,
            remedy="Split it, or check that it is the file you meant.",
        )


def _join_array(blocks: Iterable[str], where: str) -> str:
    text = io.StringIO()
    for block in blocks:
        if text.tell() + text.write(block) > MAX_ARRAY_LENGTH:
            problem = f"the array is longer than {MAX_ARRAY_LENGTH:,} characters"
            raise InputError(problem, where=where, remedy="Put each row on a line of its own.")
    return text.getvalue()
