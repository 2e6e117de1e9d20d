"""Small strategies, histories and submissions for tests. All of it is made up."""

import json
from datetime import date, timedelta

SATURDAY = date(2026, 6, 27)
PATH = "domains/blog/strategy.md"

STRATEGY = """\
# Strategy

## Topics

Pick five topics a week.
Prefer what readers came for.
Keep a list of ideas.

## Titles

Keep titles short.
Name the tool in the title.
Avoid questions.

## Timing

Mornings are best.
Skip holidays.
Leave a day between articles.

## Exit criteria

```rule
id: engagement-floor
metric: (reactions + comments) / views
basis: published
window_weeks: 4
below: 1.5%
for_weeks: 4
min_views: 100
require: {format: failure-story, at_least: 4}
```

Review these every quarter.

## Quality

Every claim has a source.
"""

NO_MODEL = '[model]\nname = "none"\n[gate]\nwait_minutes = 0\n'
WITH_MODEL = "[gate]\nwait_minutes = 0\n"


def row(day, id="1", views=0, reactions=0, comments=0, published="2026-01-01", **more):
    counters = {"views": views, "reactions": reactions, "comments": comments}
    details = {"title": f"Article {id}", "published_at": f"{published}T09:00:00Z", "tags": ["git"]}
    return {"date": str(day), "id": id, **details, **counters, **more}


def lines(rows):
    return "".join(f"{json.dumps(each)}\n" for each in rows)


def starving(weeks=20, until=SATURDAY):
    """One old article that gains 100 views a week: starved by `published`, judged by `gained`."""
    days = [until - timedelta(weeks=ago) for ago in reversed(range(weeks))]
    return lines(row(day, views=100 * n, published="2025-01-01") for n, day in enumerate(days, 1))


def idea(old="basis: published", new="basis: gained", **changes):
    """One proposal in the Evolver's submission."""
    return {
        "title": "Make a small change",
        "observation": "Something could be better.",
        "proposal": "Change it.",
        "rationale": "It is the smallest change that helps.",
        "edits": [{"old": old, "new": new}],
        "findings": [],
        "tags": [],
        "quotes": [],
        "sources": [],
        "expected": {"measure": "views", "tag": "", "direction": "up", "within_weeks": 4},
        "escalate": False,
    } | changes
