"""The Publisher sends one draft for each slot, exactly once. It has no model."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cached_property

from bot.content import queue
from bot.content.marketer.marketer import withdraw_completion
from bot.content.platforms import devto, qiita, zenn
from bot.content.platforms.article import Article, problems, spell_tags
from bot.content.platforms.base import Target
from bot.content.platforms.posting import DevTo, Qiita, Repository
from bot.content.platforms.posts import Trace, excerpts_of, has_title, matching
from bot.content.platforms.templating import without_stray_liquid
from bot.content.queue import Entry, hold, parse
from bot.content.stock import Stock
from bot.errors import CountersignError, InputError, Refused
from bot.http import PlatformError
from bot.run_context import RunContext
from bot.store.snapshot import Transaction

_TIME_TO_APPEAR = timedelta(hours=1)
_ARTICLE_REFUSED = (400, 413, 422)


class _Changed(Refused):
    pass


@dataclass(frozen=True)
class _Ready:
    """A draft that may be sent, with the bytes that it was read from."""

    entry: Entry
    article: Article
    content: bytes


def publish(run: RunContext) -> None:
    entries = queue.waiting(run.workspace.store.read(), run.domain)
    publisher = _Publisher(run)
    if run.domain.settings.publish == "off":
        withdrawn = [entry for entry in entries if entry.status == "cancelled" and not entry.tried]
        for entry in withdrawn:
            publisher.withdraw(entry)
        waiting = len(entries) - len(withdrawn)
        run.skip("publish-off", f"Publishing is off. Drafts waiting: {waiting}.")
        return
    due = [entry for entry in entries if entry.status != "queued" or _is_due(run, entry)]
    if not due:
        run.skip("nothing-due", f"Nothing is due. Drafts waiting: {len(entries)}.")
    run.result["posts"] = []
    ready = []
    for entry in due:
        with publisher.attending(entry):
            if draft := publisher.prepare(entry):
                ready.append(draft)
    for draft in ready:
        with publisher.attending(draft.entry):
            publisher.send(draft)


def _is_due(run: RunContext, entry: Entry) -> bool:
    """Naming a day to come sends that day's draft early, and no other."""
    day = entry.slot.astimezone(run.workspace.settings.zone).date()
    is_brought_forward = run.is_replay and day == run.day
    return is_brought_forward or (day <= run.day and entry.slot <= run.workspace.now())


def _is_about_one_article(error: CountersignError) -> bool:
    is_refusal = isinstance(error, PlatformError) and error.status in _ARTICLE_REFUSED
    return is_refusal or error.reason in ("bad-input", "title-taken")


@dataclass
class _Publisher:
    run: RunContext
    _passed_over: set[str] = field(default_factory=set)
    """The ids of due entries that are held or faulty."""
    _slot_may_be_used: bool = False

    @contextmanager
    def attending(self, entry: Entry) -> Iterator[None]:
        """A faulty draft leaves its slot to the next. After any other failure it may be out."""
        try:
            yield
        except CountersignError as error:
            self.run.failures.append(error)
            if _is_about_one_article(error):
                self._passed_over.add(entry.id)
            elif entry.status != "sent":
                self._slot_may_be_used = True

    def prepare(self, entry: Entry) -> _Ready | None:
        """Gives the entry's draft if it is to be sent, and settles the entry otherwise."""
        if entry.status == "sent":
            self._confirm(entry)
        elif entry.status != "published" and (url := self._find(entry)):
            self._recover(entry, url)  # whatever has become of its draft since
        elif entry.status != "queued":
            self.withdraw(entry)
        else:
            return self._read(entry)
        return None

    def send(self, draft: _Ready) -> None:
        run, entry = self.run, self._newest(draft.entry)
        is_early = entry.slot > run.workspace.now()
        if not _is_due(run, entry) or (self._slot_may_be_used and not is_early):
            when = f"{entry.slot:%a %Y-%m-%d %H:%M %Z}" if is_early else "a later slot"
            run.notes.append(f"Waits for {when}, as one goes out in each: {entry.title}")
        elif run.dry_run:
            run.notes.append(f"Would send: {draft.article.title}")
            self._slot_may_be_used |= not is_early
        else:
            try:
                self._once(entry, look=lambda: self._find(entry), do=lambda: self._post(draft))
            except _Changed as changed:
                run.notes.append(str(changed))

    def withdraw(self, entry: Entry) -> None:
        """Moves out an entry whose draft the owner deleted, or whose status they changed."""
        self._save(entry, f"{entry.status.capitalize()}: {entry.title}")

    def _read(self, entry: Entry) -> _Ready | None:
        run, platform = self.run, self.run.domain.settings.platform
        path = queue.draft_path(run.domain, entry.id)
        if self._stock.is_private(entry.topic.id):
            self._hold(entry, "Held: a draft whose note is now private. `queue list` shows which.")
            return None
        content = run.workspace.store.read().require(path)
        if mark := hold(content, path):
            self._hold(entry, f"Held until you remove `{mark}` from {path}: {entry.title}")
            return None
        typed = parse(content, path, entry.slug)
        body = without_stray_liquid(typed.body) if platform == "devto" else typed.body
        article = replace(typed, body=body, tags=spell_tags(typed.tags, platform))
        if faults := problems(article, platform):
            raise InputError("; ".join(faults), where=path, remedy="Edit it, or cancel it.")
        return _Ready(entry, article, content)

    def _hold(self, entry: Entry, note: str) -> None:
        self._passed_over.add(entry.id)
        self.run.notes.append(note)

    def _find(self, entry: Entry) -> str | None:
        """The address of the post that an earlier attempt made, if one did."""
        entry = self._newest(entry)
        if not entry.tried:
            return None
        since = queue.since(self.run.workspace.store.read(), self.run.domain, entry.planned)
        theirs = [other.url for other in since if other.url and other.id != entry.id]
        trace = Trace(entry.slug, entry.tried, entry.excerpts, [*entry.lookalikes, *theirs])
        return next((post.url for post in matching(self._target.posts(entry.slug), trace)), None)

    def _recover(self, entry: Entry, url: str) -> None:
        if self.run.dry_run:
            self.run.notes.append(f"Would record as sent: {entry.title} ({url})")
        else:
            self._once(entry, look=lambda: url, do=lambda: url)

    def _post(self, draft: _Ready) -> str:
        """Notes what the post will be known by, and only then sends it."""
        run, entry, article = self.run, draft.entry, draft.article
        posts = self._target.posts(entry.slug)
        if taken := next((post for post in posts if has_title(post, article.title)), None):
            what = f"“{article.title}” is there already, at {taken.url}"
            raise Refused(what, remedy="Retitle the draft, or cancel it.", reason="title-taken")
        excerpts = excerpts_of(article.body)
        lookalikes = [post.id for post in matching(posts, Trace("", [], excerpts))]

        def note_attempt(state: Transaction) -> None:
            newest = queue.find(state, run.domain, entry.id)
            if not newest or newest.status != "queued":
                raise _Changed(f"{entry.id} was cancelled just before it was sent.")
            is_same = state.read(queue.draft_path(run.domain, entry.id)) == draft.content
            if not is_same or not _is_due(run, newest):
                raise _Changed(f"{entry.id} changed just before it was to be sent, so it waits.")
            newest.tried = sorted({*newest.tried, article.title})
            newest.title, newest.mode = article.title, run.domain.settings.publish
            newest.attempted = run.workspace.now()
            newest.excerpts, newest.lookalikes = excerpts, lookalikes
            queue.save(state, run.domain, newest)

        run.workspace.store.transact(f"Send {entry.id}", note_attempt)
        return self._target.send(article, live=run.domain.settings.publish == "live")

    def _once(self, entry: Entry, look: Callable[[], str | None], do: Callable[[], str]) -> None:
        run, sent = self.run, entry

        def record(state: Transaction, url: str) -> None:
            nonlocal sent
            sent = self._record(state, entry, url)

        # The key holds no domain's name, so it outlasts a rename.
        url = run.workspace.effects.once(f"post {entry.slug}", look=look, do=do, record=record)
        if sent is entry:  # another run sent it, or an older copy of the entry was restored
            run.workspace.store.transact(f"Mark {entry.id} sent", lambda s: record(s, url))
        run.result["posts"].append({"id": entry.id, "title": sent.title, "url": url})
        how = " as a draft" if sent.mode == "draft" else ""
        run.notes.append(f"Sent{how}: {sent.title} ({url})")

    def _record(self, state: Transaction, entry: Entry, url: str) -> Entry:
        """Marks the entry as sent. If it used the current slot, late entries get later slots."""
        domain, now = self.run.domain, self.run.workspace.now()
        copies = queue.of_topics(state, domain, [entry.topic.id])
        sent = next((copy for copy in copies if copy.id == entry.id), entry.model_copy())
        if sent.status in ("sent", "published"):
            return sent
        sent.url, sent.sent, sent.mode = url, now, sent.mode or domain.settings.publish
        # Zenn has an undisclosed daily cap, so a push proves nothing until the article is seen.
        is_unseen = domain.settings.platform == "zenn" and sent.mode == "live"
        sent.status = "sent" if is_unseen else "published"
        queue.save(state, domain, sent)
        settings = domain.workspace_settings
        current_slot = settings.schedule.publisher.latest(now, settings.zone)
        if sent.slot <= now and (sent.attempted or now) >= current_slot:
            others = queue.waiting(state, domain)
            slots = queue.later_slots(domain, others, self._passed_over, now)
            for other in (other for other in others if other.id in slots):
                other.slot = slots[other.id]
                queue.save(state, domain, other)
        return sent

    def _confirm(self, entry: Entry) -> None:
        workspace, settings = self.run.workspace, self.run.domain.settings
        seen = zenn.articles(workspace.settings.platforms, settings.username or "", left_out=[])
        if any((each.path or "").endswith(f"/{entry.slug}") for each in seen):
            entry.status = "published"
            self._save(entry, f"Live on Zenn: {entry.title}")
        elif entry.sent and workspace.now() - entry.sent > _TIME_TO_APPEAR:
            remedy = (
                "Its daily cap may be holding it back: see its deploy log, or cancel this entry."
            )
            raise PlatformError("Zenn", f"{entry.id} was pushed, but isn't on the site", remedy)

    def _save(self, entry: Entry, note: str) -> None:
        run = self.run

        def save(state: Transaction) -> None:
            if not queue.find(state, run.domain, entry.id):
                return  # another run has settled it
            queue.save(state, run.domain, entry)
            if entry.status == "cancelled" and entry.topic.task:
                withdraw_completion(state, entry.topic.task, run.workspace.now())

        if not run.dry_run:
            run.workspace.store.transact(f"Mark {entry.id} {entry.status}", save)
        run.notes.append(note)

    def _newest(self, entry: Entry) -> Entry:
        return queue.find(self.run.workspace.store.read(), self.run.domain, entry.id) or entry

    @cached_property
    def _stock(self) -> Stock:
        return Stock(self.run.workspace.binding, self.run.domain.name)

    @cached_property
    def _target(self) -> Target:
        workspace, settings = self.run.workspace, self.run.domain.settings
        if settings.platform == "devto":
            http = devto.client(workspace.settings.platforms, settings)
            return DevTo(http, settings.ai_disclosure_level)
        if settings.platform == "qiita":
            return Qiita(qiita.client(workspace.settings.platforms, settings))
        remote = workspace.hosting.remote_for(settings.repository or "")
        return Repository(remote, settings, workspace.author(), workspace.now())
