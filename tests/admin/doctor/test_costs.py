from tests.support import samples
from tests.support.hunting import table


def test_an_outside_agent_that_holds_a_key_is_not_said_to_spend_nothing(make_site):
    hunt = table("hunt", agent_command=["agent"], agent_env=["AGENT_KEY"], agent_network=True)
    settings = samples.NO_MODEL + hunt + table("budget", month=0)
    site = make_site(settings=settings, files={"repos.txt": ". main\n"})
    [check] = [c for c in site("doctor", "--json").json["checks"] if c["name"] == "dollars"]
    said = " ".join(finding["message"] for finding in check["findings"])
    assert (check["status"], "nothing is spent" in said) == ("warning", False)
    assert "hunter $30.00" in said
