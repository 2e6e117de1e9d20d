"""What Countersign knows about each programming language."""

import re

_TEST = re.compile(
    r"""
    (^|/)(tests?|__tests__|__snapshots__|__mocks__|__fixtures__|testdata)/
    | ^specs?/
    | (^|/)(test_[^/]*|[^/]*_tests?|tests?|conftest)\.py$
    | (^|/)(test(-[^/]*)?|[^/]*[._-]test|[^/]*\.spec)\.[cm]?[jt]sx?$
    | _test\.go$
    | (^|/)(tests|[^/]*_tests?)\.rs$
    """,
    re.VERBOSE,
)


def is_test(path: str) -> bool:
    """Whether Python, Node, Go or Rust convention makes this a test, or a test's data."""
    return _TEST.search(path) is not None
