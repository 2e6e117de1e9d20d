"""Fills in what the flags left open: by detecting it, else by asking, else with the default."""

import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from bot.fixes.repos import read_list
from bot.ops.init.choices import PARTS, Choices, detect_timezone
from bot.settings.load import FILE_NAME
from bot.settings.schema import NO_MODEL, Model
from bot.workspace.binding import Binding

Ask = Callable[[str, str], str]
"""Takes a question and its default answer."""


def words(typed: Iterable[str]) -> list[str]:
    return [word for text in typed for word in text.replace(",", " ").split()]


def complete(root: Path, given: Choices, ask: Ask) -> Choices:
    is_new = not (root / FILE_NAME).exists()
    choices = _first_questions(root, given, ask) if is_new else given
    listed = [repo.name for repo in read_list(Binding(root))] if is_new else []
    if (candidates := [*listed, *choices.repos]) and not choices.money:
        question = f"Which of {', '.join(candidates)} handle money? Those are never auto-merged"
        choices = replace(choices, money=words([ask(question, "")]))
    return choices


def _first_questions(root: Path, given: Choices, ask: Ask) -> Choices:
    parts = given.parts or words([ask("Which parts do you want?", ", ".join(PARTS)).lower()])
    choices = replace(given, parts=parts or PARTS)
    timezone = given.timezone or detect_timezone() or ask("Which time zone are you in?", "UTC")
    model, repos = given.model, given.repos
    if not model and not os.environ.get("ANTHROPIC_API_KEY"):
        model = ask(f'ANTHROPIC_API_KEY isn\'t set. Which model, or "{NO_MODEL}"?', Model().name)
    if "hunter" in choices.parts and not repos and not read_list(Binding(root)):
        repos = words([ask("Which repositories should be hunted, as owner/name?", "")])
    return replace(choices, timezone=timezone, model=model, repos=repos)
