import pytest

from bot.content import queue
from bot.content.privacy import is_private_text


@pytest.mark.parametrize(
    "note",
    [
        *(
            f"---\ntitle: A\n{field}\n---\nText"
            for field in (
                "Private: Yes",
                'private: "true" # for now',
                "private:true",
                "private：true",
                "private: until the launch",
                "is_private: 1",
                "confidential: true",
                "visibility: private",
                "publish: false",
                "public: no",
                "draft: true",
                "tags: [git, private]",
                "tags:\n  - git\n  - Private",
                "tags: #git #private",
                "非公開: true",
                "meta:\n  private: true",
                "cover:\n  image: a.png\nhidden: true",
            )
        ),
        '---\n{"title": "A", "private": true}\n---\nText',
        "---\ntitle: Postgres: what went wrong\nprivate: true\nnever closed",
        "# A title\n\n---\nprivate: true\n---\nText",
        '+++\ntitle = "A"\nprivate = true\n+++\nText',
        "private:: true\n\n- An outline",
        "# A\n\n<!-- private -->\nText",
        "# A\n\n**CONFIDENTIAL — do not publish**\n\nText",
        "# [Private] A\nText",
        "One\n\nTwo\n\nThree\n\nFour\n\n#work #private",
        "Keep this #private until May.",
    ],
)
def test_a_note_marked_private(note):
    assert is_private_text(note)


@pytest.mark.parametrize(
    "note",
    [
        "---\nprivate: false\npublished: 2026-01-02\ndraft: no\n---\nText",
        "---\ntitle: Public, private: what to choose\ntags: [private-cloud]\n---\nText",
        "# Private methods in Ruby\n\nText",
        '# Workspaces\n\n```json\n{\n  "private": true\n}\n```\n',
        "# Fields\n\nA `#private` field, and `private: true`.\n\n    #private = 1\n",
        "# Access\n\nOne\n\nTwo\n\n## Private\n\n- Private: only the class sees it",
        "# Classes\n\nUse #private fields in classes.",
        "---\ntitle: A\ncover:\n  image: a.png\n  hidden: true\n---\nText",
        "---\ntitle: A\ncover: {hidden: true}\n---\nText",
        "+++\ntitle = 'A'\n[cover]\nhidden = true\n+++\nText",
    ],
)
def test_a_note_that_only_speaks_of_privacy(note):
    assert not is_private_text(note)


@pytest.mark.parametrize(
    ("field", "is_held"),
    [
        ("Published: No", True),
        ("draft: true", True),
        ("status: on hold", True),
        ("ignorePublish: true", True),
        ("draft: false", False),
        ("published: true", False),
    ],
)
def test_the_fields_that_hold_a_draft(field, is_held):
    draft = f"---\ntitle: A\n{field}\n---\nText".encode()
    assert bool(queue.find_hold(draft, "draft.md")) == is_held


@pytest.mark.parametrize(
    ("draft", "mark"),
    [
        ("published: false\n---\ntitle: A\n---\n\nText", "published: false"),
        ("draft: true\n\n---\ntitle: A\n---\n\nText", "draft: true"),
        ("---\ntitle: A\n---\npublished: false\n\nText", "published: false"),
        ("---\r\ntitle: A\r\n---\r\n\r\nPublished:No # wait\r\nText", "Published:No # wait"),
        ("---\ntitle: A\n---\n\n```yaml\npublished: false\n```", None),
        ("---\ntitle: A\n---\n\nSecret: caching beats tuning.", None),
    ],
)
def test_a_hold_typed_just_outside_the_front_matter_counts(draft, mark):
    assert queue.find_hold(draft.encode(), "draft.md") == mark
