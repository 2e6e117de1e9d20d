"""HTTP on loopback: requests, responses and the server that carries them."""

import json
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from urllib.parse import parse_qsl, unquote


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    query_string: str
    headers: Message
    body: bytes

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(self.query_string))

    @property
    def json(self) -> dict:
        return json.loads(self.body or b"{}")


@dataclass(frozen=True)
class Response:
    status: int
    body: bytes = b""
    headers: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, data: object, status: int = 200, headers: Mapping[str, str] | None = None):
        content_type = {"Content-Type": "application/json; charset=utf-8"}
        return cls(status, json.dumps(data).encode(), {**content_type, **(headers or {})})


class Refusal(Exception):
    """GitHub says no: over HTTP an error response, and to a test's own action an exception."""

    def __init__(
        self, status: int, message: str, *details: str, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(": ".join([f"{status} {message}", *details]))
        errors = {"errors": [{"code": "custom", "message": d} for d in details]} if details else {}
        body = {"message": message, "status": str(status), **errors}
        self.response = Response.of(body, status, headers)


class Server(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, answer: Callable[[Request], Response]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer = answer
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.crashes: list[BaseException] = []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Server

    def _serve(self) -> None:
        path, _, query = self.path.partition("?")
        request = Request(self.command, unquote(path), query, self.headers, self._body())
        try:
            response = self.server.answer(request)
        except BaseException as crash:  # pytest's own failures aren't Exceptions
            self.server.crashes.append(crash)
            response = Refusal(500, f"The stand-in crashed: {crash!r}").response
        # No connection is kept, so none outlives the server.
        framing = {"Content-Length": str(len(response.body)), "Connection": "close"}
        self.send_response(response.status)
        for name, value in {**response.headers, **framing}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(response.body)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _serve  # noqa: N815

    def _body(self) -> bytes:
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size))
            self.rfile.readline()
        self.rfile.readline()
        return b"".join(chunks)

    def log_message(self, *_: object) -> None:
        """Quiet: `GitHub.requests` is the log."""
