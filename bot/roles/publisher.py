"""The Publisher sends what is due, exactly once. It has no model."""

from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

from bot.content import drafts, queue
from bot.content.queue import Entry
from bot.errors import InputError, Refused
from bot.platforms.article import Article, problems
from bot.platforms.http import PlatformError
from bot.platforms.sources import devto, qiita, zenn
from bot.platforms.targets import Target
from bot.platforms.targets.api import DevTo, Qiita
from bot.platforms.targets.repository import Repository
from bot.roles.shift import Shift
from bot.store.snapshot import Transaction

_TIME_TO_APPEAR = timedelta(hours=1)


class _Cancelled(Refused):
    pass


def publish(shift: Shift) -> None:
    domain = shift.domain
    entries = queue.waiting(shift.workspace.store.read(), domain)
    if domain.settings.publish == "off":
        shift.skip("publish-off", f"Publishing is off. Drafts waiting: {len(entries)}.")
        return
    due = [entry for entry in entries if entry.status != "queued" or _is_due(shift, entry)]
    if not due:
        shift.skip("nothing-due", f"Nothing is due. Drafts waiting: {len(entries)}.")
    shift.result["posts"] = []
    publisher = _Publisher(shift)
    for entry in due:
        with shift.isolated():
            publisher.attend(entry)


def _is_due(shift: Shift, entry: Entry) -> bool:
    """Naming a day to come sends that day's draft early, and no other."""
    day = entry.slot.astimezone(shift.workspace.settings.zone).date()
    is_brought_forward = shift.is_replay and day == shift.day
    return is_brought_forward or (day <= shift.day and entry.slot <= shift.workspace.now())


@dataclass
class _Publisher:
    shift: Shift

    def attend(self, entry: Entry) -> None:
        shift = self.shift
        path = queue.draft_path(shift.domain, entry.id)
        content = shift.workspace.store.read().read(path)
        if entry.status == "sent":
            self._confirm(entry)
        elif entry.status != "queued" or content is None:
            self._withdraw(entry)
        else:
            article = drafts.parse(content, path, entry.slug)
            if faults := problems(article, shift.domain.settings.platform):
                raise InputError("; ".join(faults), where=path, remedy="Edit it, or cancel it.")
            if shift.dry_run:
                shift.notes.append(f"Would send: {article.title}")
            else:
                self._send(entry, article)

    def _send(self, entry: Entry, article: Article) -> None:
        shift, target = self.shift, self._target
        mode = shift.domain.settings.publish

        def look() -> str | None:
            tried = self._newest(entry).tried
            return target.find(entry.slug, tried) if tried else None

        def do() -> str:
            if taken := target.find(entry.slug, [article.title]):
                what = f"“{article.title}” is there already, at {taken}"
                raise Refused(what, remedy="Retitle the draft, or cancel it.", reason="title-taken")
            shift.workspace.store.transact(f"Send {entry.id}", note_attempt)
            return target.send(article, live=mode == "live")

        def note_attempt(state: Transaction) -> None:
            newest = queue.find(state, shift.domain, entry.id)
            if not newest or newest.status != "queued":
                raise _Cancelled(f"{entry.id} was cancelled just before it was sent.")
            newest.tried = sorted({*newest.tried, article.title})
            queue.save(state, shift.domain, newest)

        def record(state: Transaction, url: str) -> None:
            # Zenn has an undisclosed daily cap, so a push proves nothing until the article is seen.
            unseen = shift.domain.settings.platform == "zenn" and mode == "live"
            entry.status = "sent" if unseen else "published"
            entry.title, entry.url, entry.mode = article.title, url, mode
            entry.sent = shift.workspace.now()
            queue.save(state, shift.domain, entry)

        key = f"post {shift.domain.name} {entry.slug}"
        try:
            url = shift.workspace.effects.once(key, look=look, do=do, record=record)
        except _Cancelled as cancelled:
            shift.notes.append(str(cancelled))
            return
        shift.result["posts"].append({"id": entry.id, "title": article.title, "url": url})
        shift.notes.append(
            f"Sent{' as a draft' if mode == 'draft' else ''}: {article.title} ({url})"
        )

    def _confirm(self, entry: Entry) -> None:
        workspace, settings = self.shift.workspace, self.shift.domain.settings
        seen = zenn.articles(workspace.settings.platforms, settings.username or "")
        if any((each.path or "").endswith(f"/{entry.slug}") for each in seen):
            entry.status = "published"
            self._save(entry, f"Live on Zenn: {entry.title}")
        elif entry.sent and workspace.now() - entry.sent > _TIME_TO_APPEAR:
            remedy = (
                "Its daily cap may be holding it back: see its deploy log, or cancel this entry."
            )
            raise PlatformError("Zenn", f"{entry.id} was pushed, but isn't on the site", remedy)

    def _withdraw(self, entry: Entry) -> None:
        """The owner deleted its draft, or changed its status by hand."""
        if entry.status != "published":
            entry.status = "cancelled"
        self._save(entry, f"{entry.status.capitalize()}: {entry.title}")

    def _save(self, entry: Entry, note: str) -> None:
        shift = self.shift
        if not shift.dry_run:
            shift.workspace.store.transact(
                f"Mark {entry.id} {entry.status}",
                lambda state: queue.save(state, shift.domain, entry),
            )
        shift.notes.append(note)

    def _newest(self, entry: Entry) -> Entry:
        return queue.find(self.shift.workspace.store.read(), self.shift.domain, entry.id) or entry

    @cached_property
    def _target(self) -> Target:
        workspace, settings = self.shift.workspace, self.shift.domain.settings
        if settings.platform == "devto":
            return DevTo(devto.client(workspace.settings.platforms, settings))
        if settings.platform == "qiita":
            return Qiita(qiita.client(workspace.settings.platforms, settings))
        remote = workspace.hosting.remote_for(settings.repository or "")
        return Repository(remote, settings, workspace.author(), workspace.now())
