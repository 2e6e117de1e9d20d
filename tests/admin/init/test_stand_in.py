"""The tests of `init` trust the stand-in's set-up routes, so these are held to GitHub's schema."""

from githubkit import GitHub as Client

from bot.forge.github.owner import Account

SITE = ("owner", "site")


def test_the_set_up_routes_answer_as_githubkit_expects(hub):
    client = Client(hub.owner_token, base_url=hub.url, http_cache=False)
    rest, account = client.rest, Account(hub.owner_token)
    hub.manifests["code"] = {"default_permissions": {}}
    created = rest.repos.create_for_authenticated_user(name="site", private=True)
    account.put_secret("owner/site", "KEY", "dummy")
    for value in ("old", "new"):
        account.put_variable("owner/site", "ID", value)
    assert rest.actions.get_repo_variable(*SITE, "ID").parsed_data.value == "new"
    for response in (
        created,
        rest.users.get_authenticated(),
        rest.issues.create_label(*SITE, name="one"),
        rest.issues.get_label(*SITE, "one"),
        rest.issues.list_labels_for_repo(*SITE),
        rest.actions.get_repo_public_key(*SITE),
        rest.actions.get_repo_secret(*SITE, "KEY"),
        rest.actions.list_repo_secrets(*SITE),
        rest.actions.list_repo_variables(*SITE),
        rest.apps.create_from_manifest("code"),
    ):
        assert response.parsed_data
