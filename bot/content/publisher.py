"""The Publisher sends one draft in each slot, exactly once. It uses no model."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cached_property

from bot.content import queue
from bot.content.marketer import withdraw_completion
from bot.content.queue import Entry, find_hold, parse_draft
from bot.content.stock import Stock
from bot.errors import CountersignError, InputError, Refused
from bot.http import PlatformError
from bot.platforms.base import Account, Article, GitAccess, Target
from bot.platforms.replies import Post
from bot.run_context import RunContext
from bot.store.snapshot import Transaction

_TIME_TO_APPEAR = timedelta(hours=1)
_ARTICLE_REFUSED = (400, 413, 422)
_EXCERPTS = 9
_EXCERPT_LETTERS = 32


class _DraftChanged(Refused):
    """The owner cancelled, edited or moved a draft just before it was to be sent."""


@dataclass(frozen=True)
class _ReadyDraft:
    """A draft that passed its checks, with the bytes that it was read from."""

    entry: Entry
    article: Article
    content: bytes


def publish(run: RunContext) -> None:
    """Runs the Publisher for one domain: settles earlier attempts, then sends what is due."""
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
        with publisher.recording_failure(entry):
            if draft := publisher.prepare(entry):
                ready.append(draft)
    for draft in ready:
        with publisher.recording_failure(draft.entry):
            publisher.send(draft)


def _is_due(run: RunContext, entry: Entry) -> bool:
    """Says whether an entry may go out now. A future `--date` sends only that day's draft early."""
    day = entry.slot.astimezone(run.workspace.settings.zone).date()
    is_brought_forward = run.is_replay and day == run.day
    return is_brought_forward or (day <= run.day and entry.slot <= run.workspace.now())


@dataclass
class _Publisher:
    """The steps of one run of the Publisher, and what the run has learnt about the current slot."""

    run: RunContext
    _skipped_ids: set[str] = field(default_factory=set)
    """The ids of the due entries that are held or faulty."""
    _slot_may_be_used: bool = False

    @contextmanager
    def recording_failure(self, entry: Entry) -> Iterator[None]:
        """Records an entry's failure, and lets the run go on.

        A faulty draft leaves its slot to the next draft. After any other failure the article may
        have gone out, so the slot counts as used.
        """
        try:
            yield
        except CountersignError as error:
            self.run.failures.append(error)
            is_refused = isinstance(error, PlatformError) and error.status in _ARTICLE_REFUSED
            if is_refused or error.reason in ("bad-input", "title-taken"):
                self._skipped_ids.add(entry.id)
            elif entry.status != "sent":
                self._slot_may_be_used = True

    def prepare(self, entry: Entry) -> _ReadyDraft | None:
        """Returns the entry's draft if it should be sent, and settles the entry otherwise."""
        if entry.status == "sent":
            self._confirm(entry)
        elif entry.status != "published" and (url := self._find_earlier_post(entry)):
            self._record_earlier_post(entry, url)  # whatever has become of its draft since
        elif entry.status != "queued":
            self.withdraw(entry)
        else:
            return self._read_draft(entry)
        return None

    def send(self, draft: _ReadyDraft) -> None:
        """Sends a draft, unless another article may have used the current slot."""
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
                self._send_once(
                    entry, look=lambda: self._find_earlier_post(entry), do=lambda: self._post(draft)
                )
            except _DraftChanged as changed:
                run.notes.append(str(changed))

    def withdraw(self, entry: Entry) -> None:
        """Takes an entry off the queue after the owner deleted its draft or changed its status."""
        self._save(entry, f"{entry.status.capitalize()}: {entry.title}")

    def _read_draft(self, entry: Entry) -> _ReadyDraft | None:
        run, platform = self.run, self.run.domain.settings.destination
        path = queue.draft_path(run.domain, entry.id)
        if Stock(run.workspace.binding, run.domain.name).is_private(entry.topic.id):
            self._hold(entry, "Held: a draft whose note is now private. `queue list` shows which.")
            return None
        content = run.workspace.store.read().require(path)
        if mark := find_hold(content, path):
            self._hold(entry, f"Held until you remove `{mark}` from {path}: {entry.title}")
            return None
        typed = parse_draft(content, path, entry.slug)
        body, tags = platform.repair_body(typed.body), platform.spell_tags(typed.tags)
        article = replace(typed, body=body, tags=tags)
        if faults := platform.problems(article):
            raise InputError("; ".join(faults), where=path, remedy="Edit it, or cancel it.")
        return _ReadyDraft(entry, article, content)

    def _hold(self, entry: Entry, note: str) -> None:
        self._skipped_ids.add(entry.id)
        self.run.notes.append(note)

    def _find_earlier_post(self, entry: Entry) -> str | None:
        """Returns the address of the post that an earlier attempt made, if there is one."""
        entry = self._newest(entry)
        if not entry.tried:
            return None
        since = queue.since(self.run.workspace.store.read(), self.run.domain, entry.planned)
        others = {*entry.lookalikes, *(e.url for e in since if e.url and e.id != entry.id)}
        for post in self._target.posts(entry.slug):
            is_other = post.id in others or post.url in others
            if not is_other and _is_article(post, entry.slug, entry.tried, entry.excerpts):
                return post.url
        return None

    def _record_earlier_post(self, entry: Entry, url: str) -> None:
        if self.run.dry_run:
            self.run.notes.append(f"Would record as sent: {entry.title} ({url})")
        else:
            self._send_once(entry, look=lambda: url, do=lambda: url)

    def _post(self, draft: _ReadyDraft) -> str:
        """Saves the title and excerpts by which a rerun finds the post, then sends the article."""
        run, entry, article = self.run, draft.entry, draft.article
        posts = self._target.posts(entry.slug)
        if taken := next((post for post in posts if _has_title(post, article.title)), None):
            what = f"“{article.title}” is there already, at {taken.url}"
            raise Refused(what, remedy="Retitle the draft, or cancel it.", reason="title-taken")
        excerpts = _excerpts_of(article.body)
        lookalikes = [post.id for post in posts if _is_article(post, "", [], excerpts)]

        def note_attempt(state: Transaction) -> None:
            newest = queue.find(state, run.domain, entry.id)
            if not newest or newest.status != "queued":
                raise _DraftChanged(f"{entry.id} was cancelled just before it was sent.")
            is_same = state.read(queue.draft_path(run.domain, entry.id)) == draft.content
            if not is_same or not _is_due(run, newest):
                what = f"{entry.id} changed just before it was to be sent, so it waits."
                raise _DraftChanged(what)
            newest.tried = sorted({*newest.tried, article.title})
            newest.title, newest.mode = article.title, run.domain.settings.publish
            newest.attempted = run.workspace.now()
            newest.excerpts, newest.lookalikes = excerpts, lookalikes
            queue.save(state, run.domain, newest)

        run.workspace.store.transact(f"Send {entry.id}", note_attempt)
        return self._target.send(article, live=run.domain.settings.publish == "live")

    def _send_once(
        self, entry: Entry, look: Callable[[], str | None], do: Callable[[], str]
    ) -> None:
        """Calls `do` unless `look` or an earlier run knows the post, and marks the entry sent."""
        run, sent = self.run, entry

        def record(state: Transaction, url: str) -> None:
            nonlocal sent
            sent = self._mark_sent(state, entry, url)

        # The key holds no domain's name, so it outlasts a rename.
        url = run.workspace.effects.once(f"post {entry.slug}", look=look, do=do, record=record)
        if sent is entry:  # another run sent it, or an older copy of the entry was restored
            run.workspace.store.transact(f"Mark {entry.id} sent", lambda s: record(s, url))
        run.result["posts"].append({"id": entry.id, "title": sent.title, "url": url})
        how = " as a draft" if sent.mode == "draft" else ""
        run.notes.append(f"Sent{how}: {sent.title} ({url})")

    def _mark_sent(self, state: Transaction, entry: Entry, url: str) -> Entry:
        """Marks an entry as sent. If it used the current slot, late entries get later slots."""
        domain, now = self.run.domain, self.run.workspace.now()
        copies = queue.of_topics(state, domain, [entry.topic.id])
        sent = next((copy for copy in copies if copy.id == entry.id), entry.model_copy())
        if sent.status in ("sent", "published"):
            return sent
        sent.url, sent.sent, sent.mode = url, now, sent.mode or domain.settings.publish
        is_unseen = domain.settings.destination.is_live and sent.mode == "live"
        sent.status = "sent" if is_unseen else "published"
        queue.save(state, domain, sent)
        settings = domain.workspace_settings
        current_slot = settings.schedule.publisher.latest(now, settings.zone)
        if sent.slot <= now and (sent.attempted or now) >= current_slot:
            queue.postpone_late(state, domain, self._skipped_ids, now)
        return sent

    def _confirm(self, entry: Entry) -> None:
        """Marks a sent entry as published once its article is on the site."""
        platform, now = self.run.domain.settings.destination, self.run.workspace.now()
        # A domain may have changed its platform since, to one that can't be asked.
        if platform.is_live and platform.is_live(self._account, entry.slug):
            entry.status = "published"
            self._save(entry, f"Live on {platform.label}: {entry.title}")
        elif entry.sent and now - entry.sent > _TIME_TO_APPEAR:
            what = f"{entry.id} was pushed, but isn't on the site"
            raise PlatformError(platform.label, what, platform.not_live_remedy or "Cancel it.")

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
    def _account(self) -> Account:
        settings = self.run.domain.settings
        return self.run.workspace.settings.platforms.account(settings.platform or "", settings)

    @cached_property
    def _target(self) -> Target:
        workspace, make_target = self.run.workspace, self.run.domain.settings.destination.target
        assert make_target, "the settings require a platform"
        access = GitAccess(workspace.hosting.remote_for, workspace.author, workspace.now())
        return make_target(self._account, access)


def _is_article(post: Post, slug: str, titles: Sequence[str], excerpts: Sequence[str]) -> bool:
    """Says whether a post is the article that was sent with this slug, titles and excerpts.

    The title counts last: platforms rewrite it, owners edit it, and two posts can share one.
    """
    if post.slug:
        return post.slug == slug
    if post.body is None or not excerpts:
        return any(_has_title(post, title) for title in titles)
    letters = _letters(post.body)
    return 2 * sum(piece in letters for piece in excerpts) > len(excerpts)


def _excerpts_of(body: str) -> list[str]:
    """Takes pieces from all through a body, so that most of them survive a later edit."""
    letters = _letters(body)
    pieces = [letters[n : n + _EXCERPT_LETTERS] for n in range(0, len(letters), _EXCERPT_LETTERS)]
    count = min(len(pieces), _EXCERPTS)
    return [pieces[n * len(pieces) // count] for n in range(count)]


def _has_title(post: Post, title: str) -> bool:
    """Says whether a post has this title, apart from the symbols that a platform may drop."""
    return (_letters(post.title) or post.title) == (_letters(title) or title)


def _letters(text: str) -> str:
    return "".join(c for c in text.casefold() if c.isalpha() or c.isdecimal() or c in "#+")
