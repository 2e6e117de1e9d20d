"""Sends what waits in the outbox. What can't be sent stays there for the next run."""

from contextlib import suppress

from bot.errors import CountersignError, ServiceError
from bot.notify.channels import Channel, channels
from bot.settings.content import Platforms
from bot.store.effects import Busy, Effects
from bot.store.index import Notice
from bot.store.snapshot import Transaction
from bot.text import escape


def deliver(effects: Effects, settings: Platforms) -> list[CountersignError]:
    """Gives one failure for each channel that is down. The others still get everything."""
    everyone = channels(settings)
    outbox = effects.store.read().index.outbox if everyone else {}
    failures: list[CountersignError] = []
    for channel in everyone:
        try:
            for key, notice in outbox.items():
                _send_once(effects, channel, everyone, key, notice)
        except ServiceError as error:
            kept = "The message is kept, and the next run sends it."
            failures.append(ServiceError(str(error), remedy=kept, reason="notify-failed"))
    return failures


def _send_once(
    effects: Effects, channel: Channel, everyone: list[Channel], key: str, notice: Notice
) -> None:
    def do() -> str:
        channel.send(escape.plain(notice.text), notice.quiet)
        return "sent"

    def record(state: Transaction, result: str) -> None:
        done = (state.index.effects.get(f"tell {each.name} {key}") for each in everyone)
        if all(effect and effect.result for effect in done):
            state.index.outbox.pop(key, None)

    # No channel can be asked what it has delivered, so a kill in mid-send repeats the message.
    with suppress(Busy):
        effects.once(f"tell {channel.name} {key}", look=lambda: None, do=do, record=record)
