"""Editing an issue, and the artifacts of a workflow run."""

import io
import zipfile

from tests.support.github.routes import _find, api
from tests.support.github.wire import Refusal, Response


@api.route("PATCH", "/repos/{repo}/issues/{number}", "issues:write")
def update_issue(call, number):
    if not call.repo.has_issues:
        raise Refusal(410, "Issues are disabled for this repo")
    issue = _find(call.repo.issues, number)
    issue.body = call.request.json["body"]
    return Response.of(call.show.issue(issue))


def artifacts_of(repo):
    """Each is (run id, name, files)."""
    return vars(repo).setdefault("artifacts", [])


@api.route("GET", "/repos/{repo}/actions/runs/{number}/artifacts", "actions:read")
def list_artifacts(call, number):
    listed = [
        {"id": n, "name": name, "expired": False}
        for n, (run, name, _) in enumerate(artifacts_of(call.repo))
        if run == number
    ]
    return call.page(listed, dict, under="artifacts")


@api.route("GET", "/repos/{repo}/actions/artifacts/{number}/zip", "actions:read")
def download_artifact(call, number):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in artifacts_of(call.repo)[int(number)][2].items():
            archive.writestr(name, content)
    return Response(200, packed.getvalue())
