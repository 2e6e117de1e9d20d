import contextlib
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.errors import InputError
from bot.text.decode import (
    MAX_DOCUMENT_BYTES,
    MAX_LINE_LENGTH,
    decode,
    decode_lines,
    decode_utf8,
    read_document,
)

WESTERN = "# Estratégia\n\nAtenção: “año” — 5 €\n"
JAPANESE = "# 戦略\n\n一週間に五本の記事を書く。\n"
TOO_SHORT = pytest.mark.xfail(reason="chardet guesses another encoding from so few bytes")


def lines_of(data):
    return list(decode_lines(io.BytesIO(data), "f"))


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("text", "encoding", "bom"),
    [
        (WESTERN, "cp1252", False),
        (JAPANESE, "cp932", False),
        ("# Стратегия\n\nПять статей в неделю.\n", "cp1251", False),
        (JAPANESE, "euc_jp", False),
        ("# 战略\n\n每周写五篇文章。\n", "gb18030", False),
        *(
            (text, encoding, bom)
            for text in (WESTERN, JAPANESE, "plain\n")
            for encoding in ("utf-8", "utf-16-le", "utf-16-be")
            for bom in (False, True)
        ),
    ],
)
def test_every_way_of_saving_gives_the_same_text(text, encoding, bom, newline):
    data = ("\ufeff" * bom + text.replace("\n", newline)).encode(encoding)
    document = decode(data, "f")
    assert document.text == text
    assert document.is_utf8 == (encoding == "utf-8")
    if document.is_utf8:
        assert (document.bom, document.newline) == (bom, newline)
        assert decode_utf8(data, "f") == text
    assert lines_of(data) == text.split("\n")[:-1]


def test_the_commonest_line_end_is_remembered():
    assert decode(b"a\r\nb\nc\r\n", "f").newline == "\r\n"
    assert decode(b"", "f").newline == "\n"


def test_only_lf_and_cr_end_a_line():
    assert lines_of("a\u2028b\x85c\x0cd\r\n\ne".encode()) == ["a\u2028b\x85c\x0cd", "", "e"]


@pytest.mark.parametrize(
    ("last", "encoding"),
    [
        *(("café", each) for each in ("utf-8", "cp1252", "utf-16", "utf-16-be", "utf-16-le")),
        ("一週間に五本の記事を書く。", "cp932"),
    ],
)
def test_a_long_file_may_show_its_encoding_late(last, encoding):
    lines = [f"line {number}" for number in range(80_000)] + [last]
    assert lines_of("\r\n".join(lines).encode(encoding)) == lines


@pytest.mark.parametrize(
    "second_line",
    [
        "café ".encode() + b"caf\xe9",
        b"a NUL \0 in the text",
    ],
)
def test_what_would_be_misread_is_refused(second_line):
    with pytest.raises(InputError, match=r"f:2: .*UTF-8"):
        decode(b"first\n" + second_line, "f")
    with pytest.raises(InputError, match=r"f:2: .*UTF-8"):
        lines_of(b"first\n" + second_line)


def test_limits():
    with pytest.raises(InputError, match="larger than 10 MB"):
        decode(b"\n" * (MAX_DOCUMENT_BYTES + 1), "f")
    with pytest.raises(InputError, match="f:2: the line is longer"):
        lines_of(b"\n" + b"x" * (MAX_LINE_LENGTH + 1))


def test_reading_a_path(tmp_path):
    (tmp_path / "a.md").write_bytes(b"a\r\n")
    assert read_document(tmp_path / "a.md").text == "a\n"
    with pytest.raises(InputError, match="no such file"):
        read_document(tmp_path / "b.md")
    with pytest.raises(InputError, match="can't be read"):
        read_document(tmp_path)


@given(st.binary())
def test_any_bytes_give_text_or_a_clear_error(data):
    with contextlib.suppress(InputError):
        text = decode(data, "f").text
        assert "\n".join(lines_of(data)) == text.removesuffix("\n")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((text, "cp932") for text in ("Git入門\n", "日付,id,閲覧数\n", "Gitの話\n")),
        *((text, "cp1252") for text in ("“L’état\n", "ações\n")),
        *(
            pytest.param(text, "cp1252", marks=TOO_SHORT)
            for text in ("“I’m here\n", "‘A’—x\n", "# Café\n")
        ),
    ],
)
def test_a_few_kanji_are_told_from_western_punctuation(text, encoding):
    assert decode(text.encode(encoding), "f").text == text


@given(st.text(st.characters(codec="utf-8", exclude_categories=["Cc", "Cf"])))
def test_valid_utf8_is_never_misread(text):
    document = decode(text.encode(), "f")
    assert (document.text, document.is_utf8) == (text, True)


@pytest.mark.parametrize(
    "text",
    [
        "é",
        "ñ\n",
        "題",
        "true",
        "+AGE-",
        "a\x7f" * 9,
        '<meta charset="shift_jis">é',
        "# coding: cp1252\n",
    ],
)
def test_short_or_misleading_utf8_is_read_as_it_is(text):
    document = decode(text.encode(), "f")
    assert (document.text, document.is_utf8) == (text, True)


def test_a_stored_record_is_never_guessed_at():
    assert decode_utf8(b"\x1b[0m", "f") == "\x1b[0m"
    with pytest.raises(InputError, match="f:2: the file is damaged"):
        decode_utf8("\ncafé\n".encode("cp1252"), "f")
