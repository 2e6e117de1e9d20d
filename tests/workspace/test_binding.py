"""What binds the agents is the default branch as it is now, whatever is checked out."""

import pytest

from bot.errors import InputError
from bot.git import Git, default_branch
from tests.support import samples
from tests.support.site import git, write_files

NOTE = "domains/blog/stock/first.md"
LINES = "".join(f"line {number}\n" for number in range(10))


def switch(site, files, branch="experiment"):
    git(site.root, "switch", "-qc", branch)
    write_files(site.root, files)
    git(site.root, "add", "--all")
    git(site.root, "commit", "-qm", "Try something")


def text_of(site, path):
    return site.open().binding.document(path).text


def rules_shown(site):
    return [rule["id"] for rule in site("status", "--json").json["rules"]["blog"]]


def renamed_rule():
    return samples.STRATEGY.replace("engagement-floor", "unapproved")


def test_a_rule_merged_on_github_binds_though_nothing_pulled(make_site):
    site = make_site("github")
    site.repo.commit("main", {samples.PATH: renamed_rule()})
    assert rules_shown(site) == ["unapproved"]
    assert git(site.root, "status", "--porcelain") == ""


def test_a_rule_on_another_branch_does_not_bind(make_site, forge_name):
    site = make_site(forge_name)
    switch(site, {samples.PATH: renamed_rule()})
    assert rules_shown(site) == ["engagement-floor"]


def test_a_commit_that_github_never_got_does_not_bind(make_site):
    site = make_site("github")
    write_files(site.root, {samples.PATH: renamed_rule()})
    git(site.root, "commit", "-qam", "Not pushed")
    assert rules_shown(site) == ["engagement-floor"]


def test_settings_prompts_stock_and_domains_come_from_the_default_branch(make_site, forge_name):
    site = make_site(forge_name, files={NOTE: "Ours", "prompts/marketer.md": "Approved"})
    (site.root / NOTE).unlink()
    switch(
        site,
        {
            "countersign.toml": "not TOML at all",
            "prompts/marketer.md": "Unapproved",
            "prompts/hunter.md": "Unapproved",
            "domains/other/strategy.md": "",
        },
    )
    write_files(site.root, {"domains/blog/stock/unsaved.md": "", samples.PATH: "Unsaved"})
    workspace = site.open()
    assert workspace.settings.model.for_role("evolver") is None
    assert [workspace.prompt_override(role) for role in ("marketer", "hunter")] == [
        "Approved",
        None,
    ]
    assert [domain.name for domain in workspace.domains()] == ["blog"]
    assert workspace.binding.glob("domains/blog/stock/**/*") == [NOTE]
    assert text_of(site, samples.PATH) == samples.STRATEGY


def test_a_detached_checkout_or_one_without_settings_changes_nothing(site):
    git(site.root, "switch", "-q", "--orphan", "pages")
    assert rules_shown(site) == ["engagement-floor"]
    git(site.root, "switch", "-q", "--detach", "countersign-state")
    assert rules_shown(site) == ["engagement-floor"]


def test_settings_mended_on_github_are_used_though_the_checkout_has_broken_ones(make_site):
    site = make_site("github")
    site.commit({"countersign.toml": "not TOML at all"})
    assert site("status").code == 2
    site.repo.commit("main", {"countersign.toml": samples.NO_MODEL})
    assert site("status").code == 0


def test_uncommitted_edits_on_the_default_branch_count(make_site, forge_name):
    site = make_site(forge_name)
    write_files(site.root, {samples.PATH: renamed_rule()})
    assert rules_shown(site) == ["unapproved"]


def test_uncommitted_edits_hide_nothing_that_was_merged_meanwhile(make_site):
    site = make_site("github", files={NOTE: LINES})
    site.repo.commit("main", {NOTE: LINES.replace("line 1", "merged")})
    write_files(site.root, {NOTE: LINES.replace("line 8", "edited"), "repos.txt": "new"})
    assert text_of(site, NOTE) == LINES.replace("line 1", "merged").replace("line 8", "edited")
    assert text_of(site, "repos.txt") == "new"

    write_files(site.root, {NOTE: LINES.replace("line 1", "edited")})
    with pytest.raises(InputError, match=r"first\.md: its uncommitted edits here conflict"):
        text_of(site, NOTE)


def test_a_link_is_followed_to_the_default_branchs_file(site, tmp_path):
    write_files(tmp_path, {"vault/idea.md": "Outside"})
    write_files(site.root, {"shared.md": "Approved", "prompts/README.md": ""})
    (site.root / "prompts/marketer.md").symlink_to("../shared.md")
    (site.root / "domains/blog/stock").symlink_to(tmp_path / "vault")
    git(site.root, "add", "--all")
    git(site.root, "commit", "-qm", "Link them")
    switch(site, {"shared.md": "Unapproved"})
    assert site.open().prompt_override("marketer") == "Approved"
    assert site.open().binding.glob("domains/blog/stock/*") == ["domains/blog/stock/idea.md"]


def test_reading_a_proposal_on_trunk_is_not_merging_it(site):
    git(site.root, "branch", "-m", "trunk")
    assert site("evolve").code == 0
    git(site.root, "switch", "-q", "countersign/EVO-0001")
    assert site.gate() == (0, {"EVO-0001": ("waiting", "unreviewed")})
    assert site.statuses() == ["open"]


def test_a_default_branch_that_cannot_be_known_is_asked_for(site):
    git(site.root, "branch", "-m", "trunk")
    switch(site, {samples.PATH: renamed_rule()})
    refused = site("status")
    assert refused.code == 2
    assert "git config countersign.defaultBranch NAME" in refused.err
    git(site.root, "config", "countersign.defaultBranch", "trunk")
    assert rules_shown(site) == ["engagement-floor"]


def test_a_clones_default_branch_is_its_origins(site, tmp_path):
    git(site.root, "branch", "-m", "trunk")
    git(site.root, "branch", "master")
    git(tmp_path, "clone", "-q", "--bare", site.root, "bare.git")
    assert default_branch(Git(tmp_path / "bare.git")) == "trunk"

    git(tmp_path, "clone", "-q", "--branch=master", "bare.git", "clone")
    with pytest.raises(InputError, match="git branch trunk origin/trunk"):
        default_branch(Git(tmp_path / "clone"))
    git(tmp_path / "clone", "branch", "trunk", "origin/trunk")
    assert default_branch(Git(tmp_path / "clone")) == "trunk"


@pytest.mark.parametrize(
    ("old", "new", "default"),
    [
        ("master", "trunk", None),
        ("main", "master", None),
        ("master", "main", "main"),
        ("main", "idea", "main"),
        ("master", "idea", "master"),
    ],
)
def test_of_two_likely_default_branches_neither_is_guessed(site, old, new, default):
    git(site.root, "branch", "-M", old)
    git(site.root, "switch", "-qc", new)
    git(site.root, "commit", "-q", "--allow-empty", "-m", "More")
    if not default:
        with pytest.raises(InputError, match=r"could be .* or .*countersign\.defaultBranch NAME"):
            default_branch(Git(site.root))
        git(site.root, "config", "countersign.defaultBranch", default := new)
    assert default_branch(Git(site.root)) == default


def test_origins_default_branch_is_followed_through_a_local_rename(site, tmp_path):
    git(tmp_path, "clone", "-q", site.root, "clone")
    git(tmp_path / "clone", "branch", "-m", "main", "stable")
    assert default_branch(Git(tmp_path / "clone")) == "stable"


@pytest.mark.parametrize("forge_name", ["local", "github"])
def test_a_branch_named_countersign_is_found_with_its_remedy(make_site, forge_name):
    site = make_site(forge_name)
    run = site.repo.git.run if site.hub else Git(site.root).run
    run("branch", "countersign", "main")
    doctor, evolve = site("doctor"), site("evolve")
    for result in (doctor, evolve):
        assert result.code
        assert "Rename or delete that branch" in " ".join((result.out + result.err).split())
    run("branch", "-m", "countersign", "other")
    assert (site("evolve").code, site.statuses()) == (0, ["open"])
