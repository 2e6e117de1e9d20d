import pytest

from bot.text.titles import is_repeat, slug


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Why my Postgres migration failed", "Why our postgres migrations fail!"),
        ("5 ways to speed up CI", "7 Ways to Speed Up CI in 2027"),
        ("Caching Docker layers", "Caching Docker layers: a complete walkthrough"),
        ("Migración de Postgres sin cortes", "migracion de postgres sin cortes"),
        ("Postgresの移行で失敗した話", "Postgresの移行で失敗した話。"),
        ("Understanding Kubernetes operators", "Understanding Kuberentes operators"),
    ],
)
def test_repeats(one, other):
    assert is_repeat(one, other)
    assert is_repeat(other, one)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("How to use Docker with Python", "How to use Docker with Ruby"),
        ("What is new in Python 3.12", "What is new in Python 3.13"),
        ("Building a compiler, part 1", "Building a compiler, part 2"),
        ("Git", "Git hooks that run the tests"),
        ("Postgresの移行で失敗した話", "Redisの監視を始めた話"),
    ],
)
def test_different_topics(one, other):
    assert not is_repeat(one, other)


def test_slugs_are_safe_and_distinct():
    slugs = [slug(text) for text in ("a-b", "a b", "A-b", "../..", "", "x" * 300)]
    assert len(set(slugs)) == 6
    assert slugs[0] == "a-b"
    assert all(0 < len(each) <= 60 and "." not in each and "/" not in each for each in slugs)
