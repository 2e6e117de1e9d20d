"""What an owner sets up: repositories, labels, Actions secrets and variables, and the App."""

import base64
import json
import secrets
from functools import partial
from urllib.parse import parse_qsl, urlencode

from nacl.public import PrivateKey, SealedBox

from tests.support.github.router import ANYONE, Call
from tests.support.github.routes import READ_THREADS, WRITE_THREADS, api
from tests.support.github.wire import Refusal, Response

OWNER = "administration:write"  # which no token of the App's has
_SEALING_KEY = PrivateKey.generate()
_KEY_ID = "568250167242549743"
_TIMES = dict.fromkeys(("created_at", "updated_at"), "2020-01-01T00:00:00Z")


@api.route("GET", "/user", OWNER)
def get_viewer(call: Call) -> Response:
    return Response.of(call.show.profile("owner"))


@api.route("POST", "/user/repos", OWNER)
@api.route("POST", "/orgs/{organisation}/repos", OWNER)
def create_repo(call: Call, organisation: str | None = None) -> Response:
    if organisation and organisation not in call.hub.organisations:
        raise Refusal(404, "Not Found")
    form = call.request.json
    name = f"{organisation or 'owner'}/{form['name']}"
    if name in call.hub.repos:
        raise Refusal(422, "Repository creation failed.", "name already exists on this account")
    repo = call.hub.create_repo(name, None, private=form.get("private", False))
    repo.installed = False
    return Response.of(call.show.repo_with_settings(repo), 201)


# Labels


@api.route("GET", "/repos/{repo}/labels", *READ_THREADS)
def list_repo_labels(call: Call) -> Response:
    return call.page(sorted(call.repo.labels), partial(call.show.label, call.repo))


@api.route("GET", "/repos/{repo}/labels/{name}", *READ_THREADS)
def get_label(call: Call, name: str) -> Response:
    if name not in call.repo.labels:
        raise Refusal(404, "Not Found")
    return Response.of(call.show.label(call.repo, name))


@api.route("POST", "/repos/{repo}/labels", *WRITE_THREADS)
def create_label(call: Call) -> Response:
    name = call.request.json["name"]
    if name in call.repo.labels:
        raise Refusal(422, "Validation Failed", "already_exists")
    call.repo.labels.add(name)
    return Response.of(call.show.label(call.repo, name), 201)


# Secrets and variables


@api.route("GET", "/repos/{repo}/actions/secrets", "secrets:read")
def list_secrets(call: Call) -> Response:
    return call.page(sorted(call.repo.secrets), lambda name: {"name": name, **_TIMES}, "secrets")


@api.route("GET", "/repos/{repo}/actions/secrets/{name}", "secrets:read")
def get_secret(call: Call, name: str) -> Response:
    if name == "public-key":
        key = base64.b64encode(bytes(_SEALING_KEY.public_key)).decode()
        return Response.of({"key_id": _KEY_ID, "key": key})
    if name not in call.repo.secrets:
        raise Refusal(404, "Not Found")
    return Response.of({"name": name, **_TIMES})


@api.route("PUT", "/repos/{repo}/actions/secrets/{name}", "secrets:write")
def put_secret(call: Call, name: str) -> Response:
    form, is_new = call.request.json, name not in call.repo.secrets
    if form["key_id"] != _KEY_ID:
        raise Refusal(422, "Bad key_id")
    sealed = base64.b64decode(form["encrypted_value"])
    call.repo.secrets[name] = SealedBox(_SEALING_KEY).decrypt(sealed).decode()
    return Response.of({}, 201) if is_new else Response(204)


@api.route("GET", "/repos/{repo}/actions/variables", "variables:read")
def list_variables(call: Call) -> Response:
    return call.page(sorted(call.repo.variables), partial(_variable, call), "variables")


@api.route("GET", "/repos/{repo}/actions/variables/{name}", "variables:read")
def get_variable(call: Call, name: str) -> Response:
    return Response.of(_variable(call, name))


@api.route("POST", "/repos/{repo}/actions/variables", "variables:write")
def create_variable(call: Call) -> Response:
    form = call.request.json
    if form["name"] in call.repo.variables:
        raise Refusal(409, "Already exists")
    call.repo.variables[form["name"]] = form["value"]
    return Response.of({}, 201)


@api.route("PATCH", "/repos/{repo}/actions/variables/{name}", "variables:write")
def update_variable(call: Call, name: str) -> Response:
    _variable(call, name)
    call.repo.variables[name] = call.request.json["value"]
    return Response(204)


def _variable(call: Call, name: str) -> dict:
    if name not in call.repo.variables:
        raise Refusal(404, "Not Found")
    return {"name": name, "value": call.repo.variables[name], **_TIMES}


# The manifest flow. The owner is taken to be signed in, and to press "Create" at once.


@api.route("POST", "/settings/apps/new", ANYONE)
@api.route("POST", "/organizations/{organisation}/settings/apps/new", ANYONE)
def register_app(call: Call, organisation: str | None = None) -> Response:
    manifest = json.loads(dict(parse_qsl(call.request.body.decode()))["manifest"])
    code = secrets.token_hex(20)
    call.hub.manifests[code] = manifest
    query = urlencode({"code": code, "state": call.request.query["state"]})
    return Response(302, headers={"Location": f"{manifest['redirect_url']}?{query}"})


@api.route("POST", "/app-manifests/{code}/conversions", ANYONE)
def convert_manifest(call: Call, code: str) -> Response:
    if code not in call.hub.manifests:
        raise Refusal(404, "Not Found")
    app = call.hub.app
    app.permissions = call.hub.manifests[code]["default_permissions"]
    keys = {"client_id": "Iv1.0", "client_secret": "unused", "webhook_secret": None, "pem": app.key}
    return Response.of(call.show.integration(app.slug) | keys | {"id": app.id}, 201)
