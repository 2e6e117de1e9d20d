"""The page on this machine that takes a browser to GitHub's form, and receives it back."""

import html
import json
import os
import queue
import secrets
import threading
from collections.abc import Callable
from dataclasses import asdict
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer
from urllib.parse import parse_qsl, quote, urlsplit

from bot.errors import InputError, Refused
from bot.forge.github.owner import Registration, apps_page, manifest
from bot.forge.github.tokens import server_url

WAIT_MINUTES = 15

_PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><title>Countersign</title>
<body style="font: 1.1rem/1.5 system-ui; max-width: 34rem; margin: 4rem auto">
<h1>Countersign</h1>{}</body></html>"""
_FORM = """<form method="post" action="{action}">
<input type="hidden" name="manifest" value="{manifest}">
<p>GitHub will ask you to confirm the new App.</p><button>Continue to GitHub</button></form>
<script>document.forms[0].submit()</script>"""


def await_code(
    repository: str, organisation: str | None, port: int, visit: Callable[[str], None]
) -> str:
    """Serves the page until GitHub sends the browser back with the code for the App's key."""
    with _Server(repository, organisation, port) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            visit(f"{server.url}{server.entrance}")
            return server.codes.get(timeout=WAIT_MINUTES * 60)
        except queue.Empty:
            raise Refused(
                f"no App was created in {WAIT_MINUTES} minutes",
                remedy="Run this again: it goes on from here.",
                reason="no-human",
            ) from None
        finally:
            server.shutdown()


class _Server(ThreadingTCPServer):
    daemon_threads = True  # browsers open spare connections and leave them idle
    allow_reuse_address = True

    def __init__(self, repository: str, organisation: str | None, port: int) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        # The form shows the state, and whoever has that can hand us an App of their own.
        self.entrance = f"/{secrets.token_urlsafe(16)}"
        self.state = secrets.token_urlsafe(32)
        self.codes: queue.Queue[str] = queue.Queue()
        self.form = _FORM.format(
            action=html.escape(f"{apps_page(organisation)}/new?state={self.state}"),
            manifest=html.escape(json.dumps(manifest(repository, f"{self.url}/created"))),
        )


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def do_GET(self) -> None:
        address = urlsplit(self.path)
        query = dict(parse_qsl(address.query))
        is_ours = secrets.compare_digest(
            query.get("state", "").encode(), self.server.state.encode()
        )
        if address.path == self.server.entrance:
            self._answer(200, self.server.form)
        elif address.path == "/created" and is_ours and "code" in query:
            try:
                self._answer(200, "<p>The App is created. Go back to the terminal.</p>")
            finally:  # the App exists, even if the tab has been closed
                self.server.codes.put(query["code"])
        else:
            self._answer(403, "<p>Open the address that the terminal shows.</p>")

    def _answer(self, status: int, content: str) -> None:
        body = _PAGE.format(content).encode()
        self.send_response(status)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        """Quiet: the address holds the code."""


# JOINED: Holds the App's key from when GitHub hands it over, once, until it is stored as a secret.


class PendingAppKey:
    def __init__(self, repository: str) -> None:
        """Makes its folder at once: failing to write must come before there is a key to lose."""
        state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state")
        folder = state / "countersign"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        (folder / ".gitignore").write_text("*\n")  # some keep their home in git
        self.path = folder / f"{quote(f'{server_url()}/{repository}'.lower(), safe='')}.json"

    def held(self) -> Registration | None:
        try:
            return Registration(**json.loads(self.path.read_bytes()))
        except FileNotFoundError:
            return None
        except (TypeError, ValueError):
            remedy = "Delete it, and run again to create a new App."
            raise InputError("it can't be read", where=str(self.path), remedy=remedy) from None

    def hold(self, app: Registration) -> None:
        """If the disk won't take it, storing it on GitHub at once is its only chance."""
        try:
            self.path.touch(mode=0o600)
            self.path.write_text(json.dumps(asdict(app)))
        except OSError:
            self.release()

    def release(self) -> None:
        self.path.unlink(missing_ok=True)
