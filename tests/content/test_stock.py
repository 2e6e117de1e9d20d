import pytest

from bot.content.stock import Stock
from bot.text.titles import slug
from bot.workspace.binding import Binding
from tests.support.site import write_files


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
    stock = Stock(Binding(tmp_path), "blog")
    (tmp_path / stock.folder).mkdir(parents=True)
    (tmp_path / stock.folder / "my-note.md").write_bytes(content)
    item = stock.read("my-note")
    assert (item.title, item.tags, item.format) == expected


def test_each_note_has_an_id_of_its_own_and_those_at_the_top_keep_theirs(tmp_path):
    names = ["a-b.md", "a-b.MD", "a/b.md", "a/README.md", "c/b.md", "My Note.md"]
    skipped = ["README.md", ".obsidian/x.md", "a/b.txt", "private/c.txt"]
    write_files(tmp_path / "domains/blog/stock", {name: name for name in [*names, *skipped]})
    write_files(tmp_path / "domains/blog/stock", {"d.txt": "private: true"})
    stock = Stock(Binding(tmp_path), "blog")

    ids = {stock.read(note_id).text: note_id for note_id in stock.files}

    assert (sorted(ids), stock.unread) == (sorted(names), ["a/b.txt"])
    assert (ids["a-b.md"], ids["My Note.md"]) == ("a-b", slug("My Note"))


@pytest.mark.parametrize(
    ("name", "is_private"),
    [
        *((f"{folder}/a.md", 1) for folder in ("Private", "x/_private", "notas privadas")),
        *((f"{folder}/a.md", 1) for folder in ("private-notes", "Private Notes", "01_private")),
        ("a.private.md", 1),
        ("private-cloud.md", 0),
        ("privateer/a.md", 0),
    ],
)
def test_a_note_can_be_private_by_its_path(tmp_path, name, is_private):
    write_files(tmp_path / "domains/blog/stock", {name: "Text"})
    stock = Stock(Binding(tmp_path), "blog")
    assert [stock.read(note_id) is None for note_id in stock.files] == [is_private]
