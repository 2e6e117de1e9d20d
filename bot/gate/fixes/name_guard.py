"""A repository whose name suggests money never merges by itself. Settings can only add to this."""

import re

from bot.fixes.money import money_word_in_name
from bot.fixes.repos import Listed
from bot.settings.hunt import Hunt, is_among


def guarded_because(repo: Listed, settings: Hunt) -> str | None:
    # A link's own name counts too: it may be the only thing that says what the folder is.
    names = [repo.name, repo.typed.rstrip("/").rpartition("/")[2]]
    for name in names:
        if word := money_word_in_name(name):
            return f"its name suggests money ({word})"
        for pattern in settings.money_patterns:
            if re.search(pattern, name, re.IGNORECASE):
                return f"its name matches {pattern} in hunt.money_patterns"
    if any(is_among(name, repo.names) for name in settings.money_repos):
        return "it is in hunt.money_repos"
    return None
