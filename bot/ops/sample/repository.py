"""The demo's made-up repository, which has one real bug and a test that shows it."""

FILES = {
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
