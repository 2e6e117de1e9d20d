"""What follows the roles' runs: the watchdog, the dashboard, the job summary and the heartbeat."""

import os
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from bot.errors import CountersignError
from bot.notify import channels, deliver
from bot.schedule.record import RunRecord
from bot.schedule.watchdog import watch
from bot.settings.content import Platforms
from bot.settings.load import FILE_NAME, load_settings
from bot.store.snapshot import StateChange
from bot.text import escape
from bot.text.secrets import redact
from bot.workspace import workspace as workspaces
from bot.workspace.workspace import Workspace

_LONGEST_SUMMARY = 200_000  # characters; GitHub takes 1 MiB


def after_run(
    workspace: Workspace,
    records: Sequence[RunRecord],
    *,
    is_scheduled: bool,
    tell: Callable[[str], None],
) -> list[CountersignError]:
    """Each is tried whatever became of the others. Gives their failures."""
    failures: list[CountersignError] = []

    @contextmanager
    def isolated() -> Iterator[None]:
        try:
            yield
        except CountersignError as error:
            failures.append(error)

    with isolated():
        if is_scheduled and (alerts := watch(workspace)):
            tell("\n".join(alerts))
            failures += deliver(workspace.effects, workspace.settings.platforms)
    with isolated():
        has_news = not all(map(_is_idle_gate, records))
        if records and (is_scheduled or (workspace.hosting.app and has_news)):
            from bot.admin.status.dashboard import refresh

            refresh(workspace, tell)
    with isolated():
        if is_scheduled:
            _beat(workspace)
    return failures


def update_dashboard_early(workspace: Workspace, record: RunRecord) -> StateChange | None:
    """Updates the dashboard before a gate run's end is recorded, so that one push stores both.

    The dashboard doesn't show a healthy gate, so that run's end won't change it again.
    """
    is_healthy_gate = record.role == "gate" and not (record.failures or record.dry_run)
    if not (is_healthy_gate and workspace.hosting.app) or _is_idle_gate(record):
        return None
    from bot.admin.status.dashboard import edit_existing

    try:
        return edit_existing(workspace)
    except CountersignError:
        return None  # the refresh after the run tries again, and reports a failure


def write_job_summary(record: RunRecord) -> None:
    if not (path := os.environ.get("GITHUB_STEP_SUMMARY")):
        return
    parts = [f"### {escape.markdown_line(record.heading)}"]
    parts += [f"**Failed:** {escape.markdown_line(each.message, 2000)}" for each in record.failures]
    if record.notes:
        parts.append(escape.code_block("\n".join(record.notes)[:_LONGEST_SUMMARY], "text"))
    with Path(path).open("a", encoding="utf-8") as summary:
        summary.write("\n\n".join(parts) + "\n\n")


def _is_idle_gate(record: RunRecord) -> bool:
    return record.role == "gate" and not (record.result.get("proposals") or record.failures)


def _beat(workspace: Workspace) -> None:
    """Says only that the schedule is alive. A run that failed has raised its own alert."""
    if url := os.environ.get("COUNTERSIGN_HEARTBEAT_URL", "").strip():
        from bot.http import Http

        Http("the heartbeat", url, workspace.settings.platforms.timeout_seconds).request("GET", "")


# JOINED: Tells the owner of a failure that came before any run could record it, such as bad setting
# JOINED: The outbox is in the state, which may be what is broken, so the message is sent directly.


def notify_startup_failure(start: Path, error: Exception, tell: Callable[[str], None]) -> None:
    """Once a day for the same failure, which cron meets every few minutes."""
    if not (root := workspaces.find_root(start)):
        return
    text = f"`countersign run` can't work in {root}:\n{escape.shorten(redact(str(error)), 600)}"
    today = workspaces.utc_now().date()
    kind = zlib.crc32(re.sub(r"\w*\d\w*", "", text).encode(errors="replace"))  # ids and times vary
    for channel in channels(_platforms(root)):
        try:
            # An empty file, which even a full disk can usually take.
            sent = workspaces.home_of(root) / f"alarm-{today}-{channel.name}-{kind}"
            if not sent.exists():
                channel.send(escape.plain(text), False)
                for earlier in sent.parent.glob("alarm-*"):
                    if not earlier.name.startswith(f"alarm-{today}"):
                        earlier.unlink()
                sent.touch()
        except (CountersignError, OSError) as failure:
            tell(f"The owner couldn't be told: {failure}")


def _platforms(root: Path) -> Platforms:
    with suppress(CountersignError, OSError):
        return load_settings(root / FILE_NAME).platforms
    return Platforms()
