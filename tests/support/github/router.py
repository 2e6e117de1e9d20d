"""Finds the handler for an API request, and checks its credentials first."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING
from urllib.parse import urlencode

from tests.support.github.payloads import Payloads
from tests.support.github.repo import Repo
from tests.support.github.wire import Refusal, Request, Response

if TYPE_CHECKING:
    from tests.support.github.hub import GitHub

ANYONE = "anyone"
APP = "the App's JWT"

_PLACEHOLDERS = {"repo": "[^/]+/[^/]+", "number": r"\d+"}


@dataclass(frozen=True)
class Call:
    """What a handler is given, along with its path's other placeholders."""

    hub: "GitHub"
    request: Request
    repo: Repo | None

    @property
    def show(self) -> Payloads:
        return Payloads(self.hub.url, self.hub.app)

    def page(self, items: Sequence, show: Callable, under: str | None = None) -> Response:
        query = self.request.query
        size = min(int(query.get("per_page", 30)), self.hub.max_page_size)
        number, last = int(query.get("page", 1)), max(1, -(-len(items) // size))
        pages = {"prev": number - 1, "first": 1} if number > 1 else {}
        pages |= {"next": number + 1, "last": last} if number < last else {}
        link = ", ".join(
            f'<{self.hub.url}{self.request.path}?{urlencode(query | {"page": page})}>; rel="{rel}"'
            for rel, page in pages.items()
        )
        shown = [show(item) for item in items[(number - 1) * size : number * size]]
        body = {"total_count": len(items), under: shown} if under else shown
        return Response.of(body, headers={"Link": link} if link else None)


@dataclass(frozen=True)
class Route:
    method: str
    pattern: re.Pattern[str]
    needs: tuple[str, ...]
    handler: Callable[..., Response]


class Router:
    def __init__(self) -> None:
        self.routes: list[Route] = []

    def route(self, method: str, template: str, *needs: str) -> Callable:
        """`needs` is ANYONE, APP, or permissions like `issues:write`, of which one is enough."""
        pattern = re.sub(
            r"\{(\w+)\}", lambda m: f"(?P<{m[1]}>{_PLACEHOLDERS.get(m[1], '[^/]+')})", template
        )

        def register(handler: Callable[..., Response]) -> Callable[..., Response]:
            self.routes.append(Route(method, re.compile(pattern), needs, handler))
            return handler

        return register

    def dispatch(self, hub: "GitHub", request: Request) -> Response:
        path = _by_name(hub, request.path)
        for route in self.routes:
            if route.method == request.method and (found := route.pattern.fullmatch(path)):
                arguments = found.groupdict()
                name = arguments.pop("repo", None)
                repo = hub.find_repo(name) if name else None
                _authorise(hub, request, route.needs, repo.name if repo else name)
                if repo and repo.name.lower() != name.lower():
                    return _redirect(hub, request, repo, name)
                if repo and repo.archived and request.method != "GET":
                    raise Refusal(403, "Repository was archived so is read-only.")
                return route.handler(Call(hub, request, repo), **arguments)
        # Not a 404, which the product could take for a fact.
        raise NotImplementedError(f"no route for {request.method} {request.path}")


def _by_name(hub: "GitHub", path: str) -> str:
    """Turns `/repositories/ID/...`, where redirects lead, into `/repos/OWNER/NAME/...`."""
    if not (found := re.fullmatch(r"/repositories/(\d+)(.*)", path)):
        return path
    for repo in hub.repos.values():
        if repo.id == int(found[1]):
            return f"/repos/{repo.name}{found[2]}"
    raise Refusal(404, "Not Found")


def _redirect(hub: "GitHub", request: Request, repo: Repo, old_name: str) -> Response:
    """The answer under a former name: 301, or 307 for a write, which keeps its method and body."""
    url = f"{hub.url}/repositories/{repo.id}{request.path.removeprefix(f'/repos/{old_name}')}"
    url += f"?{request.query_string}" if request.query_string else ""
    status = 301 if request.method == "GET" else 307
    return Response.of({"message": "Moved Permanently", "url": url}, status, {"Location": url})


def _authorise(hub: "GitHub", request: Request, needs: tuple[str, ...], repo: str | None) -> None:
    token = request.headers.get("Authorization", "").partition(" ")[2]
    if APP in needs:
        hub.app.verify(token)
    elif token or ANYONE not in needs:
        grant = hub.app.grant(token)
        if repo and not (repo in hub.repos and grant.reaches(repo)):
            raise Refusal(404, "Not Found")
        if ANYONE not in needs and not any(grant.allows(need) for need in needs):
            raise Refusal(403, "Resource not accessible by integration")
