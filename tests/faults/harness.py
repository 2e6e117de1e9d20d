"""Runs a command in a forked child, and injects a fault at one of its writing steps.

The stand-ins stay in the parent, so they outlive the child as real services would.
"""

import io
import multiprocessing
import os
import resource
import subprocess
import threading
import traceback
from dataclasses import dataclass, field
from enum import StrEnum
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import urllib3

from bot.git import Git
from tests.support.site import Result

FORK = multiprocessing.get_context("fork")
_KILLED = 137
_GIT_WRITES = ("push", "update-ref", "merge", "update-index", "commit")
_GIT_CHORES = ("init", "config", "fetch", "fast-import", "reset", "branch", "commit-tree")


class Fault(StrEnum):
    KILL = "kill"
    KILL_INSIDE_GIT = "kill_inside_git"
    ERROR_BEFORE = "error_before"
    ERROR_AFTER = "error_after"
    RATE_LIMIT = "rate_limit"
    EXPIRED_TOKEN = "expired_token"
    FULL_DISK = "full_disk"

    def can_strike(self, step):
        if self is Fault.KILL_INSIDE_GIT:
            return step.place in ("disk", "chore")
        if step.place == "token":
            return self in (Fault.ERROR_BEFORE, Fault.ERROR_AFTER, Fault.RATE_LIMIT)
        if step.place == "chore":
            return False
        if self is Fault.EXPIRED_TOKEN:
            return step.place == "github"
        return self in (Fault.KILL, Fault.FULL_DISK) or step.place in ("github", "platform")


@dataclass(frozen=True)
class Step:
    place: str
    """`github`, `token`, `platform`, `file`, `disk` (git's changes) or `chore` (its others)."""
    what: str


@dataclass
class Run:
    steps: list[Step] = field(default_factory=list)
    result: Result | None = None
    """None if it was killed."""


def run_with_fault(scene, fault=None, at=None):
    """Runs the scene in a child. Of the steps that `fault` can strike, it takes number `at`."""
    ours, theirs = FORK.Pipe()
    hub = scene.hub
    injector = _FaultInjector(theirs, hub.url if hub else None, fault, at)
    child = FORK.Process(target=injector.run, args=[scene])
    child.start()
    theirs.close()
    run = Run()
    with ours:
        for message in _until_closed(ours):
            if isinstance(message, Step):
                if fault is Fault.EXPIRED_TOKEN and len(run.steps) == at:
                    hub.expire_tokens()
                run.steps.append(message)
                ours.send("go on")
            else:
                run.result = message
    child.join()
    assert not isinstance(run.result, str), run.result
    assert child.exitcode == (_KILLED if fault in (Fault.KILL, Fault.KILL_INSIDE_GIT) else 0)
    assert at is None or at < len(run.steps), "the step was never reached"
    return run


def _until_closed(pipe):
    try:
        while True:
            yield pipe.recv()
    except EOFError:
        return


class _FaultInjector:
    """Lives in the child, so nothing that it patches has to be put back."""

    def __init__(self, parent, github_url, fault, at):
        self._parent, self._github_url = parent, github_url
        self._fault, self._at = fault, at
        self._taken = 0
        self._chores_seen = set()
        self._one_at_a_time = threading.Lock()

    def run(self, scene):
        if scene.writes_files:
            self._watch_files()
        self._watch_git()
        self._watch_requests()
        self._watch_githubkit()
        try:
            self._parent.send(scene.run())
        except BaseException:
            self._parent.send(traceback.format_exc())
        os._exit(0)  # pytest's captured streams are files, which a full disk couldn't flush

    def _watch_files(self):
        write = Path.write_bytes

        def watched(path, content):
            return self._take(Step("file", path.name), partial(write, path, content), None)

        Path.write_bytes = watched

    def _watch_git(self):
        spawn = Git._spawn

        def watched(git, args, stdin, *, renew=False):
            perform = partial(spawn, git, args, stdin, renew=renew)
            if args[0] in _GIT_WRITES:
                place = (
                    "disk" if args[0] != "push" else "github" if self._github_url else "platform"
                )
            elif args[0] in _GIT_CHORES and (git.path, args[0]) not in self._chores_seen:
                self._chores_seen.add((git.path, args[0]))
                place = "chore"
            else:
                return perform()
            return self._take(Step(place, f"git {args[0]}"), perform, _failed_push)

        Git._spawn = watched

    def _watch_requests(self):
        """Faults strike below urllib3's retries, so that those meet them too."""
        send = urllib3.HTTPConnectionPool._make_request

        def watched(pool, connection, method, url, **options):
            perform = partial(send, pool, connection, method, url, **options)
            path = urlsplit(url).path
            if method == "GET" or path.endswith("/oauth/token"):
                return perform()
            place = (
                "github" if f"http://{pool.host}:{pool.port}" == self._github_url else "platform"
            )
            return self._take(Step(place, f"{method} {path}"), perform, _failed_request)

        urllib3.HTTPConnectionPool._make_request = watched

    def _watch_githubkit(self):
        """githubkit, which mints the App's tokens, sends through httpx and not through urllib3."""
        send = httpx.HTTPTransport.handle_request

        def watched(transport, request):
            perform = partial(send, transport, request)
            if request.method == "GET" or not str(request.url).startswith(f"{self._github_url}/"):
                return perform()
            step = Step("token", f"{request.method} {request.url.path}")
            return self._take(step, perform, _failed_httpx_request)

        httpx.HTTPTransport.handle_request = watched

    def _take(self, step, perform, refuse):
        if self._fault and not self._fault.can_strike(step):
            return perform()
        with self._one_at_a_time:
            self._parent.send(step)
            self._parent.recv()
            fault = self._fault if self._taken == self._at else None
            self._taken += 1
        match fault:
            case Fault.KILL:
                perform()
                os._exit(_KILLED)
            case Fault.KILL_INSIDE_GIT:
                _kill_git_at_its_next_write()
                perform()
                os._exit(_KILLED)
            case Fault.ERROR_BEFORE:
                return refuse(503)
            case Fault.ERROR_AFTER:
                perform()
                return refuse(502)
            case Fault.RATE_LIMIT:
                return refuse(429)
            case Fault.FULL_DISK:
                _fill_the_disk()
        return perform()


def _failed_push(status):
    said = f"error: RPC failed; HTTP {status} curl 22 The requested URL returned error: {status}"
    return subprocess.CompletedProcess(["git", "push"], 1, b"", said.encode())


def _failed_request(status):
    headers = {"Content-Type": "application/json"} | ({"Retry-After": "1"} if status == 429 else {})
    body = io.BytesIO(b'{"message": "failed on purpose"}')
    return urllib3.HTTPResponse(body, headers, status, preload_content=False)


def _failed_httpx_request(status):
    failure = _failed_request(status)
    return httpx.Response(status, headers=dict(failure.headers), content=failure.read())


def _kill_git_at_its_next_write():
    """Git gets SIGXFSZ, which it doesn't catch, just after it has taken its first locks."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))


def _fill_the_disk():
    """Files can still be made, but stay empty, just as when no block is left."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
    # Git inherits Python's indifference to SIGXFSZ, so it gets an error and not a signal.
    subprocess.run = partial(subprocess.run, restore_signals=False)
