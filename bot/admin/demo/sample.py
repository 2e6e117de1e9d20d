"""The demo's made-up domain: a blog whose author slowed down, which starved its one rule."""

import json
import random
import shutil
from datetime import date, timedelta
from pathlib import Path

_HERE = Path(__file__).parent
_WEEKS = 36
_BUSY_WEEKS = 10
_SUBJECTS = ("postgres", "python", "ci", "git", "testing")
_EXCUSES = (
    "Too few recent articles to judge engagement. Not enough data; look again next week.",
    "The engagement sample is still too small. Not enough data; look again next week.",
    "No engagement verdict yet: not enough data. Will revisit next week.",
)


def write_sample(folder: Path, today: date) -> None:
    """The same history every time, ending on the last Sunday before `today`."""
    shutil.copytree(_HERE, folder, ignore=shutil.ignore_patterns("*.py", "__pycache__"))
    data = folder / "data"
    data.mkdir()
    last = today - timedelta(today.isoweekday())
    rows = _readings(last - timedelta(weeks=_WEEKS - 1))
    (data / "article-performance.jsonl").write_text("".join(f"{json.dumps(r)}\n" for r in rows))
    for ago, excuse in enumerate(reversed(_EXCUSES)):
        monday = last - timedelta(weeks=ago, days=6)
        (data / f"strategist-{monday}.md").write_text(f"# Plan (made up)\n\n{excuse}\n")


def _readings(first_sunday: date) -> list[dict[str, object]]:
    chance = random.Random(7)
    born = [week for week in range(_WEEKS - 6) if week < _BUSY_WEEKS or week % 9 == 0]
    views, reactions = [0] * len(born), [0.0] * len(born)
    rows: list[dict[str, object]] = []
    for week in range(_WEEKS):
        sunday = first_sunday + timedelta(weeks=week)
        for number, birth in enumerate(born):
            if birth > week:
                continue
            # A burst in the first week, then a long tail of readers who react less and less.
            first_week = chance.randint(70, 130) if birth < _BUSY_WEEKS else chance.randint(20, 35)
            gained = first_week if birth == week else chance.randint(3, 11)
            views[number] += gained
            reactions[number] += gained * max(0.034 - 0.0012 * week, 0.006)
            subject = _SUBJECTS[number % len(_SUBJECTS)]
            rows.append(
                {
                    "date": str(sunday),
                    "id": f"made-up-{number + 1}",
                    "title": f"Made-up article {number + 1}, on {subject}",
                    "published_at": f"{first_sunday + timedelta(weeks=birth, days=-4)}T09:00:00Z",
                    "views": views[number],
                    "reactions": int(reactions[number]),
                    "comments": 0,
                    "tags": [subject],
                }
            )
    return rows


# JOINED: The demo's made-up repository, which has one real bug and a test that shows it.

SAMPLE_REPO_FILES = {
    "pages.py": '''\
def page_count(items, per_page):
    """How many pages it takes to show every item."""
    return items // per_page
''',
    "test_pages.py": """\
import unittest

from pages import page_count


class PageCount(unittest.TestCase):
    def test_full_pages(self):
        self.assertEqual(page_count(20, 10), 2)

    def test_last_page_is_partly_full(self):
        self.assertEqual(page_count(21, 10), 3)
""",
}
