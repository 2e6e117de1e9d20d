from pathlib import Path

import pytest

from bot.content.stock import read_item
from bot.workspace.binding import Binding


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
    item = read_item(Binding(tmp_path), Path("my-note.md"))
    assert (item.title, item.tags, item.format) == expected
