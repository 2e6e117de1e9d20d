import pytest

from bot.content.stock import read_item


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"Just notes.", ("my note", (), None)),
        (b"\n# A heading\nNotes.", ("A heading", (), None)),
        (b"---\ntitle: 2048\ntags: [a, 3]\n---\n", ("2048", ("a", "3"), None)),
        (
            "---\r\nTitle: Café\r\nTags: git, ci\r\nFORMAT: how-to\r\n---\r\nx".encode("utf-16"),
            ("Café", ("git", "ci"), "how-to"),
        ),
    ],
)
def test_a_note_is_read_as_people_write_it(tmp_path, content, expected):
    (tmp_path / "my-note.md").write_bytes(content)
    item = read_item(tmp_path / "my-note.md")
    assert (item.title, item.tags, item.format) == expected
