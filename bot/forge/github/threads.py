"""Lists the issues and pull requests that the App has ever opened in a repository."""

from bot.forge.github.api import Api
from bot.forge.github.people import login_of
from bot.forge.github.tokens import Access, App


def own_thread_names(app: App, repository: str) -> list[str]:
    """The title of each issue and pull request, and the branch of each pull request."""
    api, login = Api(app, repository, Access.WRITE), app.login(repository)

    def read() -> list[str]:
        repo = api.client.get_repo(repository)
        titles = [thread.title for thread in repo.get_issues(state="all", creator=login)]
        pulls = repo.get_pulls(state="all") if titles else ()
        return [*titles, *(pull.head.ref for pull in pulls if login_of(pull.user) == login)]

    return api.read("list our issues and pull requests", read)
