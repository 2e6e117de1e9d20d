"""Keeps the workspace's status up to date in one GitHub issue, the dashboard."""

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from bot.admin.status.facts import Status, gather, strips_of
from bot.errors import InputError, ServiceError
from bot.forge.github.inspection import Inspector
from bot.forge.github.tokens import server_url
from bot.forge.protocol import Forge
from bot.notify import deliver
from bot.proposals.pull_text import marker
from bot.rules.backtest import LEGEND
from bot.schedule.roles import GATE
from bot.store.snapshot import Snapshot, StateChange, Transaction
from bot.text import escape
from bot.workspace.metrics import strips_path
from bot.workspace.traces import DASHBOARD_TITLE
from bot.workspace.workspace import Workspace

ISSUES_OFF = "Issues are turned off, so there is no dashboard, and escalated proposals get no issue"
TURN_ISSUES_ON = (
    "Turn on Issues under Settings, General, Features. Until then, "
    "use `countersign status` and `countersign proposals list`."
)
_ISSUES_OFF_REPORTED = "issues-off"  # is stored in place of the dashboard's digest
_MARKER = marker("dashboard")


def refresh(workspace: Workspace, progress: Callable[[str], None]) -> None:
    """Caches the rules' weekly states, then opens or edits the dashboard if its text changed."""
    workspace.store.transact("Keep the rules' strips", partial(_cache_strips, workspace))
    if not workspace.hosting.repository:
        return
    state, forge = workspace.store.read_cached(), workspace.forge
    body, digest = _body_and_digest(workspace, state)
    url, shown = state.index.dashboard or (None, None)
    if shown == digest:
        return
    if not (url and forge.edit_issue(url, body)):  # there is none yet, or it was deleted
        inspector = Inspector.of(forge.name, workspace.hosting.app)
        if not (inspector and inspector.has_issues()):
            if shown != _ISSUES_OFF_REPORTED:
                _report_issues_off(workspace, url, progress)
            return
        url = workspace.effects.once(
            f"open the dashboard after {url or None}",
            look=lambda: forge.find_issue(_MARKER),
            do=partial(_open_issue, forge, body),
        )
        forge.edit_issue(url, body)

    def record(state: Transaction) -> None:
        state.index.dashboard = (url, digest)

    workspace.store.transact("Update the dashboard", record)


def edit_existing(workspace: Workspace) -> StateChange:
    """Edits the dashboard if there is one, and returns the state change that records the edit."""
    state = workspace.store.read_cached()
    strips = _strip_files(workspace, state)
    body, digest = _body_and_digest(workspace, state)
    url, shown = state.index.dashboard or ("", None)
    is_edited = bool(url) and shown != digest and workspace.forge.edit_issue(url, body)

    def record(state: Transaction) -> None:
        for path, content in strips.items():
            state.write(path, content)
        if is_edited:
            state.index.dashboard = (url, digest)

    return record


def _body_and_digest(workspace: Workspace, state: Snapshot) -> tuple[str, str]:
    body = _markdown(gather(workspace, state), server_url())
    return body, hashlib.sha256(body.encode()).hexdigest()[:16]


def _markdown(status: Status, home_page: str) -> str:
    text = escape.markdown_line
    parts = [_MARKER, *(f"**{text(problem, 500)}**" for problem in status.problems)]
    if status.paused:
        parts.append(f"**Paused by {text(status.paused)}.**")
    waiting = [
        f"- {text(each.id)}: {text(each.title)} ({_link(each.where, home_page)})"
        for each in status.waiting
    ]
    parts += ["### Waiting for you", "\n".join(waiting) or "Nothing."]
    # A healthy gate is left out: it runs so often that its times alone would keep changing this.
    roles = [
        r for r in status.roles if r.name != GATE.name or r.is_overdue or r.outcome == "failed"
    ]
    rows = [
        f"| {text(r.name)} | {f'{r.last:%a %d %b %H:%M}' if r.last else ''} | {text(r.health)} "
        f"| {r.next:%a %d %b %H:%M} |"
        for r in roles
    ]
    header = ["| Role | Last run | Outcome | Next |", "|---|---|---|---|"]
    parts += ["### Roles", "\n".join([*header, *rows])]
    strips = [
        f"{domain}/{r.id}: {r.state}\n{r.strip}"
        for domain, rules in status.rules.items()
        for r in rules
    ]
    if strips:
        parts += ["### Rules", escape.code_block("\n".join([*strips, "", LEGEND]), "text")]
    parts += [text(note, 1000) for note in status.notes]
    parts += ["### Record", hunter_line(status), text(spend_line(status), 500)]
    return "\n\n".join(parts)


def hunter_line(status: Status) -> str:
    counts = ", ".join(f"{count} {name}" for name, count in status.hunter.items())
    return f"Hunter: {counts} nights."


def spend_line(status: Status) -> str:
    roles = ", ".join(f"{role} ${usd:.2f}" for role, usd in status.spend.items())
    total = f"This month: ${sum(status.spend.values()):.2f} of ${status.month_cap:g}"
    return f"{total} ({roles})." if roles else f"{total}."


def _open_issue(forge: Forge, body: str) -> str:
    if not (url := forge.open_issue(DASHBOARD_TITLE, body)):  # Issues were turned off just now
        raise ServiceError(ISSUES_OFF, remedy=TURN_ISSUES_ON)
    return url


def _report_issues_off(
    workspace: Workspace, url: str | None, progress: Callable[[str], None]
) -> None:
    """Tells the owner that Issues are turned off, and records that this has been said."""
    text, now = f"{ISSUES_OFF}. {TURN_ISSUES_ON}", workspace.now()

    def record(state: Transaction) -> None:
        state.index.dashboard = (url or "", _ISSUES_OFF_REPORTED)
        state.index.announce(f"issues off {now.date()}", text, now)

    workspace.store.transact("Note that Issues are turned off", record)
    progress(text)
    for failure in deliver(workspace.effects, workspace.settings.platforms):
        raise failure


def _link(where: str, home_page: str) -> str:
    """Returns a Markdown link for an address on the workspace's GitHub, or else plain text."""
    is_ours = where.startswith(f"{home_page}/") and re.fullmatch(r"[\w:/.%-]+", where)
    return f"[open]({where})" if is_ours else escape.markdown_line(where, 500)


def _cache_strips(workspace: Workspace, state: Transaction) -> None:
    for path, content in _strip_files(workspace, state).items():
        state.write(path, content)


def _strip_files(workspace: Workspace, state: Snapshot) -> dict[str, str]:
    """Returns the content of each domain's `strips.json`, the cache of weekly states, by path."""
    files = {}
    for domain in workspace.domains():
        with suppress(InputError):  # the status itself reports it
            files[strips_path(domain)] = strips_of(workspace, state, domain).to_json()
    return files
