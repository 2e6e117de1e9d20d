"""Shows the status at a terminal."""

from bot.admin.status.dashboard import hunter_line, spend_line
from bot.admin.status.facts import Status
from bot.cli import output
from bot.rules.backtest import LEGEND


def show_status(status: Status) -> None:
    lines = [f"! {problem}" for problem in status.problems]
    if status.paused:
        lines.append(f"! Paused by {status.paused}.")
    lines += [""] if lines else []
    width = max(len(role.name) for role in status.roles) + 2
    lines.append(f"{'Role':<{width}}{'Next':<18}{'Last':<18}Outcome")
    for role in status.roles:
        last = f"{role.last:%a %d %b %H:%M}" if role.last else "-"
        lines.append(f"{role.name:<{width}}{role.next:%a %d %b %H:%M}  {last:<18}{role.health}")
    rules = [(f"{domain}/{rule.id}", rule) for domain, own in status.rules.items() for rule in own]
    if rules:
        width = max(len(name) for name, _ in rules) + 2
        lines += ["", f"Rules    {LEGEND}"]
        for name, rule in rules:
            lines.append(f"{name:<{width}}{rule.strip} {rule.state}{', in force' * rule.in_force}")
    lines += status.notes
    lines += ["", "Waiting for you" if status.waiting else "Nothing waits for you."]
    lines += [f"{each.id}: {each.title}\n  {each.where}" for each in status.waiting]
    output.say("\n".join([*lines, "", hunter_line(status), spend_line(status)]))
