"""What set-up can reach. Only listeners of these tests are ever connected to."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from ipaddress import ip_address

import pytest

from bot.errors import ServiceError
from bot.hunter.sandbox.proxy import Target, refusal

MACHINE = "127.0.0.1 127.8.9.1 ::1 0.0.0.0 :: ::ffff:127.0.0.1 64:ff9b::7f00:1 2002:7f00:1::"
LINK_LOCAL = "169.254.169.254 fe80::1 ::ffff:169.254.0.1 224.0.0.1"
PRIVATE = "10.0.0.1 172.16.0.1 192.168.1.1 100.64.0.1 fd00::1 fec0::1 ::ffff:10.0.0.1"


def target(address, **facts):
    return Target("packages.example", 443, ip_address(address), **facts)


@pytest.mark.parametrize("address", f"{MACHINE} {LINK_LOCAL}".split())
def test_this_machine_and_its_link_are_refused_even_to_a_registry(address):
    assert refusal(target(address, is_registry=True), ())


@pytest.mark.parametrize("address", PRIVATE.split())
def test_a_private_address_is_allowed_only_to_a_registry(address):
    assert refusal(target(address), ()) == "it is a private address"
    assert refusal(target(address, is_registry=True), ()) is None


def test_a_public_address_is_allowed_unless_it_is_this_machines():
    assert refusal(target("93.184.215.14"), ()) is None
    assert refusal(target("93.184.215.14", is_own=True), ()) == "it is this machine"


def test_install_hosts_allows_its_hosts_wherever_they_are_and_no_other():
    assert refusal(target("127.0.0.1"), ["Packages.example"]) is None
    assert refusal(target("10.0.0.1"), ["packages.example:443"]) is None
    assert refusal(target("93.184.215.14", is_registry=True), ["packages.example:80", "example"])


class Answering(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append((self.path, self.headers["Proxy-Authorization"]))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"answer")

    def log_message(self, *args):
        pass


@pytest.fixture
def listener():
    with HTTPServer(("127.0.0.1", 0), Answering) as server:
        server.seen = []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
@pytest.mark.parametrize("way", ["", "--proxytunnel", "--noproxy '*'"])
def test_set_up_cannot_reach_the_hosts_loopback(prepare, needs_tool, listener, host, way):
    needs_tool("curl")
    with pytest.raises(ServiceError) as caught:
        prepare(setup=f"curl -fsS {way} http://{host}:{listener.server_port}/")
    assert listener.seen == []
    assert ("it is this machine" in str(caught.value)) == ("noproxy" not in way)


@pytest.mark.parametrize("way", ["", "--proxytunnel"])
def test_set_up_reaches_a_host_that_the_owner_names(open_checkout, sh, needs_tool, listener, way):
    needs_tool("curl")
    setup = f"curl -fsS {way} -o got 'http://127.0.0.1:{listener.server_port}/a?b'"
    checkout = open_checkout(setup=setup, install_hosts=["127.0.0.1"])
    assert (sh(checkout, "cat got"), listener.seen) == ("answer", [("/a?b", None)])


def test_a_dependency_that_github_would_serve_over_ssh_is_asked_for_over_https(open_checkout, sh):
    checkout = open_checkout(setup="git ls-remote --get-url git@github.com:a/b > address")
    assert sh(checkout, "cat address") == "https://github.com/a/b\n"


def test_the_machines_own_proxy_is_used_and_its_login_stays_outside(
    open_checkout, sh, needs_tool, listener, monkeypatch
):
    needs_tool("curl")
    monkeypatch.setenv("http_proxy", f"http://me:hunter2@127.0.0.1:{listener.server_port}")
    setup = "env > seen; curl -fsS http://localhost:9/a"
    checkout = open_checkout(setup=setup, install_hosts=["localhost"])
    assert listener.seen == [("http://localhost:9/a", "Basic bWU6aHVudGVyMg==")]
    assert "me:" not in sh(checkout, "cat seen")
