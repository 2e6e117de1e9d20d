"""The lock files that a killed git leaves behind. Each would stop every later run."""

import os
import re
import time
from contextlib import suppress
from pathlib import Path

ABANDONED_AFTER_SECONDS = 30
"""A live git holds a ref's lock for milliseconds."""

# Never the index's lock: `git commit` holds that for as long as its editor is open.
_REF_LOCK = re.compile(
    rb"Unable to create '(.+/(?:refs/.+|packed-refs|HEAD|ORIG_HEAD)\.lock)': File exists"
)


def clear_all(git_dir: Path) -> None:
    """For a repository of our own, whose only lock that counts is held by the caller."""
    for pattern in ("*.lock", "refs/**/*.lock"):
        for stale in git_dir.glob(pattern):
            stale.unlink(missing_ok=True)


def outwait(complaint: bytes) -> bool:
    """For a repository that people use too. Gives whether the ref lock that git names is gone."""
    if not (named := _REF_LOCK.search(complaint)):
        return False
    lock = Path(os.fsdecode(named[1]))
    with suppress(FileNotFoundError):
        made = lock.stat().st_mtime
        age = max(time.time() - made, 0)  # a clock that was set back makes it no younger than new
        for _ in range(int(age), ABANDONED_AFTER_SECONDS):
            time.sleep(1)
            if lock.stat().st_mtime != made:
                return True
        if lock.name == "packed-refs.lock":
            lock.with_suffix(".new").unlink(missing_ok=True)
        lock.unlink()
    return True
