"""What follows the roles' runs: the watchdog, the dashboard, the job summary and the heartbeat."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from bot.errors import CountersignError
from bot.notify.outbox import deliver
from bot.ops.watchdog import watch
from bot.runs.record import RunRecord
from bot.store.snapshot import StateChange
from bot.text import escape
from bot.workspace.workspace import Workspace

_LONGEST_SUMMARY = 200_000  # characters; GitHub takes 1 MiB


def make_rounds(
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
            from bot.ops.status.dashboard import refresh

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
    from bot.ops.status.dashboard import edit_existing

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
        from bot.platforms.http import Http

        Http("the heartbeat", url, workspace.settings.platforms.timeout_seconds).request("GET", "")
