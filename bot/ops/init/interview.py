"""Fills in what the flags left open: by detecting it, else by asking, else with the default."""

import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from bot.errors import InputError
from bot.fixes.repos import read_list
from bot.ops.init.choices import PARTS, PRICE_ORDER, Choices, detect_timezone
from bot.settings.load import FILE_NAME, load_settings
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
    return replace(choices, price=choices.price or _missing_price(root, choices.model, ask))


def _missing_price(root: Path, chosen: str | None, ask: Ask) -> str | None:
    """Asks for the price of a chosen model that has none, since every run would refuse it."""
    known = load_settings(root / FILE_NAME).model if (root / FILE_NAME).exists() else Model()
    name = Model(name=chosen).for_role("evolver") if chosen and chosen.strip() else None
    if not name or known.price_of(name):
        return None
    if typed := ask(f"What does {name} cost? Give {PRICE_ORDER}", ""):
        return typed
    raise InputError(
        f"the price of {name} is unknown, so no dollar cap could hold",
        remedy=f"Check the name, or add `--price LIST` with {PRICE_ORDER}.",
    )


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
