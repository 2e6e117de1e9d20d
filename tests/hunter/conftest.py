import pytest

from tests.support import samples
from tests.support.hunting import OUR_PYTEST, PYTHON, agent, make_repo, table


class Hunt:
    """A workspace that hunts one repository."""

    def __init__(self, site, repo, keys):
        self.site, self.repo, self.keys = site, repo, keys

    def use(self, script=None, more="", **keys):
        command = {"agent_command": agent(script)} if script else {}
        settings = (samples.NO_MODEL if script else samples.WITH_MODEL) + more
        self.site.commit(
            {"countersign.toml": settings + table("hunt", **self.keys | keys | command)}
        )

    def night(self, *flags):
        self.result = self.site("hunt", "--json", *flags)
        self.site.wait(days=1)
        (self.row,) = self.result.json["repos"]
        return self.row["outcome"], self.row["reason"]


@pytest.fixture
def hunting(make_site, tmp_path, needs_sandbox):
    def make(script=None, mode="pr-only", forge="local", files=PYTHON, name="app", more="", **keys):
        site = make_site(forge)
        if forge == "github":
            repo, address = site.hub.create_repo(f"owner/{name}", files), f"owner/{name}"
        else:
            repo = address = make_repo(tmp_path / name, files)
        site.commit({"repos.txt": f"{address} main {mode}\n"})
        hunt = Hunt(site, repo, OUR_PYTEST | keys if files is PYTHON else keys)
        hunt.use(script, more)
        return hunt

    return make
