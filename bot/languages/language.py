"""The conventions of the programming languages."""

import re

TEST_FILES = re.compile(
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
