"""What Countersign knows about each programming language."""

from bot.languages.language import TEST_FILES


def is_test(path: str) -> bool:
    """Whether Python, Node, Go or Rust convention makes this a test, or a test's data."""
    return TEST_FILES.search(path) is not None
