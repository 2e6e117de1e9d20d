"""The endpoints that tell how a repository is set up."""

from weakref import WeakKeyDictionary

from tests.support.github.payloads import id_of
from tests.support.github.repo import Repo
from tests.support.github.router import Call
from tests.support.github.routes import api
from tests.support.github.wire import Refusal, Response

_states: WeakKeyDictionary[Repo, dict[str, str]] = WeakKeyDictionary()


def disable_workflow(repo: Repo, file_name: str, state: str = "disabled_inactivity") -> None:
    _states.setdefault(repo, {})[f".github/workflows/{file_name}"] = state


@api.route("GET", "/repos/{repo}/actions/workflows", "actions:read")
def list_workflows(call: Call) -> Response:
    states = _states.get(call.repo, {})
    paths = call.repo.git.files(call.repo.default_branch, ".github/workflows")

    def show(path: str) -> dict:
        state = states.get(path, "active")
        return {"id": id_of("workflow", path), "name": path, "path": path, "state": state}

    return call.page(sorted({*paths, *states}), show, under="workflows")


@api.route("GET", "/repos/{repo}/actions/organization-secrets", "secrets:read")
def list_shared_secrets(call: Call) -> Response:
    return call.page([], dict, under="secrets")


@api.route("GET", "/repos/{repo}/actions/organization-variables", "variables:read")
def list_shared_variables(call: Call) -> Response:
    return call.page([], dict, under="variables")


@api.route("GET", "/repos/{repo}/branches/(?P<branch>.+)", "contents:read")
def get_branch(call: Call, branch: str) -> Response:
    if not (tip := call.repo.tip(branch)):
        raise Refusal(404, "Branch not found")
    is_protected = branch in call.repo.protected
    return Response.of({"name": branch, "commit": {"sha": tip}, "protected": is_protected})


@api.route("GET", "/repos/{repo}/commits", "contents:read")
def list_commits(call: Call) -> Response:
    """Only a collaborator's noreply address belongs to an account."""
    log = call.repo.git.run("log", "--format=%H %ae", call.repo.default_branch)
    commits = [line.split() for line in log.splitlines()]
    accounts = {f"{login}@users.noreply.github.com": login for login in call.repo.collaborators}

    def show(commit: list[str]) -> dict:
        login = accounts.get(commit[1])
        return {"sha": commit[0], "author": call.show.user(login) if login else None}

    wanted = call.request.query.get("author")
    return call.page([commit for commit in commits if wanted in (None, commit[1])], show)
