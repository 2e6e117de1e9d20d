"""Fetches and pushes: real `git http-backend`, behind GitHub's checks."""

import base64
import os
import re
import subprocess
from pathlib import Path

from tests.support.github.app import App, Grant
from tests.support.github.repo import Repo
from tests.support.github.wire import Refusal, Request, Response

GIT_PATH = re.compile(r"/([^/]+/[^/]+?)(?:\.git)?(/info/refs|/git-upload-pack|/git-receive-pack)")

_SETTINGS = {
    "core.hooksPath": str(Path(__file__).with_name("hooks")),
    "http.receivePack": "true",
    "receive.autogc": "false",
    "receive.hideRefs": "refs/pull",
    "uploadpack.allowFilter": "true",
    "uploadpack.allowAnySHA1InWant": "true",
}


def serve_git(request: Request, app: App, repo: Repo | None, service: str) -> Response:
    is_push = "git-receive-pack" in service + request.query_string
    grant = _grant(request, app)
    if is_push or repo is None or repo.private:
        if grant is None:
            raise _challenge()
        if repo is None or not grant.reaches(repo.name):
            raise Refusal(404, "Repository not found.")
        if not grant.allows("contents:write" if is_push else "contents:read"):
            raise Refusal(403, "Write access to repository not granted.")
    if is_push and repo.archived:
        said = b"This repository was archived so it is read-only.\n"
        return Response(403, said, {"Content-Type": "text/plain"})

    response = _backend(request, repo, service, bool(grant and grant.allows("workflows:write")))
    if service == "/git-receive-pack":
        repo.follow_branches()
    return response


def _grant(request: Request, app: App) -> Grant | None:
    headers = request.headers.get_all("Authorization") or []
    if not headers:
        return None
    if len(headers) > 1:
        raise Refusal(400, 'Duplicate header: "Authorization"')
    scheme, _, encoded = headers[0].partition(" ")
    if scheme.lower() != "basic":
        raise _challenge()
    try:
        return app.grant(base64.b64decode(encoded).decode().removeprefix("x-access-token:"))
    except Refusal:
        raise _challenge() from None


def _challenge() -> Refusal:
    return Refusal(401, "Bad credentials", headers={"WWW-Authenticate": 'Basic realm="GitHub"'})


def _backend(request: Request, repo: Repo, service: str, may_change_workflows: bool) -> Response:
    environment = {
        "PATH": os.environ["PATH"],
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_HTTP_EXPORT_ALL": "1",
        "GIT_PROJECT_ROOT": str(repo.path),
        "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
        "PATH_INFO": service,
        "REQUEST_METHOD": request.method,
        "QUERY_STRING": request.query_string,
        "CONTENT_TYPE": request.headers.get("Content-Type", ""),
        "CONTENT_LENGTH": str(len(request.body)),
        "HTTP_CONTENT_ENCODING": request.headers.get("Content-Encoding", ""),
        # For hooks/pre-receive.
        "PROTECTED_BRANCHES": " ".join(repo.protected),
        "MAY_CHANGE_WORKFLOWS": "yes" if may_change_workflows else "",
    }
    settings = [word for key, value in _SETTINGS.items() for word in ("-c", f"{key}={value}")]
    done = subprocess.run(
        ["git", *settings, "http-backend"],
        input=request.body,
        env=environment,
        cwd=repo.path,
        capture_output=True,
        check=False,
    )
    head, _, body = done.stdout.partition(b"\r\n\r\n")
    headers = dict(row.split(": ", 1) for row in head.decode().splitlines())
    return Response(int(headers.pop("Status", "200").split()[0]), body, headers)
