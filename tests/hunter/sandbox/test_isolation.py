import os
import socket
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from bot.errors import InputError


def test_a_variable_of_ours_is_not_seen(open_checkout, sh, monkeypatch):
    monkeypatch.setenv("CANARY", "canary-value")
    seen = sh(open_checkout(), "env; cat /proc/1/environ", env={"GRANTED": "yes"})
    assert "GRANTED=yes" in seen
    assert "canary-value" not in seen


def test_a_file_of_ours_is_not_seen_even_with_home_on_the_path(open_checkout, monkeypatch):
    home = Path.home()
    (home / "lib").mkdir()
    (home / "bin").mkdir()
    (home / "bin/python3").symlink_to(sys.executable)
    (home / "canary").write_text("canary")
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{home}:{home}/bin")
    assert open_checkout().run(f"test -e {home}/canary", 60).code == 1


def test_a_listener_of_ours_is_reached_only_with_the_network(checkout):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        connect = f"import socket; socket.create_connection({listener.getsockname()})"
        assert "refused" in checkout.run([sys.executable, "-c", connect], 60).output
        assert checkout.run([sys.executable, "-c", connect], 60, network=True).code == 0


def test_stdin_is_empty_and_there_are_no_capabilities(checkout, sh):
    assert sh(checkout, "cat; grep CapEff /proc/self/status") == f"CapEff:\t{'0' * 16}\n"


def test_scratch_folders_are_new_for_each_command(checkout, sh):
    sh(checkout, "touch /tmp/x /run/x ~/x")
    sh(checkout, "test ! -e /tmp/x -a ! -e /run/x -a ! -e ~/x -a ! -w /usr -a ! -e /etc/shadow")


def running(mark):
    for path in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if mark.encode() in (path / "cmdline").read_bytes():
                return True
    return False


@pytest.mark.parametrize(("ending", "seconds"), [("sleep 600", 0.5), ("true", 60)])
def test_no_process_outlives_a_command(checkout, ending, seconds):
    mark = uuid.uuid4().hex
    child = f"setsid sh -c 'trap \"\" TERM; sleep 600; : {mark}' >/dev/null 2>&1 &"
    done = checkout.run(f"{child} {child} {ending}", seconds)
    assert done.timed_out == (ending != "true") == bool(done.code)
    assert not running(mark)


def test_no_time_at_all_is_a_time_out(checkout):
    assert checkout.run("sleep 600", 0).timed_out


def test_a_flood_keeps_its_start_and_a_long_last_line(checkout):
    done = checkout.run("echo start; seq 1000000; printf '%065536d\\n' 7; seq 100000 >&2", 60)
    assert done.output.startswith("start\n")
    assert done.output.endswith("100000\n")
    assert len(done.output) < 70_000
    assert done.stdout.splitlines()[-1] == f"{7:065536d}"


def test_memory_is_bounded(open_checkout):
    done = open_checkout(memory_mb=128).run([sys.executable, "-c", "bytearray(256 << 20)"], 60)
    assert "MemoryError" in done.output


def test_node_starts_under_the_memory_limit(open_checkout, sh, needs_tool):
    needs_tool("node")
    assert sh(open_checkout(memory_mb=512), "node -p 6*7") == "42\n"


@pytest.mark.parametrize("command", ["echo \0", "echo " + "x" * 3_000_000], ids=["nul", "long"])
def test_a_command_that_cannot_start_is_a_failed_command(checkout, command):
    assert checkout.run(command, 60).code == 126


def test_commands_run_from_threads(checkout, sh):
    with ThreadPoolExecutor(4) as pool:
        said = list(pool.map(lambda n: sh(checkout, f"echo {n}"), range(12)))
    assert said == [f"{n}\n" for n in range(12)]


def test_hidden_folders_and_credentials_stay_unseen_in_a_readable_one(open_checkout, sh, tmp_path):
    shared = tmp_path / "shared"
    (shared / "workspace").mkdir(parents=True)
    for name in ("data", "pip.conf", "workspace/plan"):
        (shared / name).write_text("text")
    checkout = open_checkout(readable=[str(shared)], hidden=[shared / "workspace"])
    assert sh(checkout, f"grep -rl text {shared}; test ! -w {shared}") == f"{shared}/data\n"


@pytest.mark.parametrize("path", ["~", "/", "relative", "/no/such/folder"])
def test_a_wrong_readable_is_refused(prepare, path):
    with pytest.raises(InputError, match="readable"):
        prepare(readable=[path])


def test_an_argv_sees_the_files_it_names_and_not_their_neighbours(open_checkout, sh, tmp_path):
    script = tmp_path / "agent.py"
    script.write_text("import os; print(os.path.exists(os.path.dirname(__file__) + '/canary'))")
    (tmp_path / "canary").touch()
    checkout = open_checkout(hidden=[tmp_path])
    assert sh(checkout, [sys.executable, str(script), "/a prompt " * 999]) == "False\n"


def test_a_linked_program_on_the_path_runs(open_checkout, sh, tmp_path, monkeypatch):
    (tmp_path / "real").write_text(f"#!{sys.executable}\nimport pytest; print('ran')")
    (tmp_path / "real").chmod(0o755)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/my-agent").symlink_to("../real")
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    assert sh(open_checkout(), ["my-agent"]) == "ran\n"


def test_a_service_is_ready_before_the_command(open_checkout, sh):
    get = "python -c \"import urllib.request as u; print(u.urlopen('http://localhost:8000/a.txt').read())\""
    checkout = open_checkout(service="python -m http.server -b 127.0.0.1 8000", service_ready=get)
    assert sh(checkout, get) == "b'one\\n'\n"
    assert checkout.run(get, 60, with_service=False).code


def test_a_service_that_dies_is_reported(open_checkout):
    done = open_checkout(service="echo no disk; exit 3", service_ready="false").run("echo ran", 60)
    assert (done.code, done.stdout) == (125, "")
    assert "no disk" in done.output


@pytest.mark.slow
@pytest.mark.parametrize("program", [None, "#!/bin/sh\necho 'uid map: denied' >&2; exit 1"])
def test_no_working_sandbox_says_how_to_get_one(tmp_path, program):
    if program:
        (tmp_path / "bwrap").write_text(program)
        (tmp_path / "bwrap").chmod(0o755)
    check = "from bot.hunter.sandbox.bubblewrap import require_sandbox; require_sandbox()"
    done = subprocess.run(
        [sys.executable, "-c", check], env={"PATH": str(tmp_path)}, capture_output=True, text=True
    )
    assert "AppArmor" in done.stderr
    assert ("uid map: denied" if program else "isn't installed") in done.stderr
