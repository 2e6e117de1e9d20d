import itertools
import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from benchmarks.measuring import COUNTERSIGN, Row, in_turn, ratio, run, serving
from tests.support import model, samples
from tests.support.hunting import BUGGY, agent, make_repo, table, verdict
from tests.support.site import PROJECT, Site

MINI = PROJECT / ".tools/mini-swe-agent/bin/mini"
STEPS = ("ls", "cat lib.py", "grep -n def lib.py")
TEST = """\
import unittest
from lib import pages

class Pages(unittest.TestCase):
    def test_full(self):
        self.assertEqual(pages(20, 10), 2)
"""
FILES = {"lib.py": BUGGY, "test_lib.py": TEST}
VERIFY = "python3 -m unittest"


class Transcript(BaseHTTPRequestHandler):
    """Answers both agents with the same steps, at once, and without reading what they said."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        request = self.rfile.read(int(self.headers["Content-Length"]))
        is_ours, command = b"hand_in_fix" in request, next(self.server.steps, None)
        if command or not is_ours:
            reply = model.call(
                "bash", command=command or "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"
            )
        else:
            reply = model.submit(summary="Nothing found.")
        self.server.calls += 1
        if is_ours:
            kind, body = "text/event-stream", model.as_stream(reply, "claude-sonnet-5-6")
        else:  # it doesn't stream
            content = [reply.content[-1] | {"id": f"toolu_{self.server.calls}"}]
            message = {
                "id": "msg",
                "type": "message",
                "role": "assistant",
                "model": "m",
                "content": content,
            }
            ending = {"stop_reason": "tool_use", "usage": reply.usage}
            kind, body = "application/json", json.dumps(message | ending).encode()
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


def beside_mini_swe_agent(folder):
    repo = make_repo(folder / "app", FILES)
    settings = table("hunt", verify=VERIFY, max_turns=400) + table("budget", repo_night=5)
    site = Site(folder / "workspace", {"countersign.toml": settings, "repos.txt": f"{repo} main\n"})
    with serving(ThreadingHTTPServer(("127.0.0.1", 0), Transcript)) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        env = {"ANTHROPIC_API_KEY": model.KEY, "ANTHROPIC_BASE_URL": url}
        env |= {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "MSWEA_CONFIGURED": "true"}
        env |= {"MSWEA_COST_TRACKING": "ignore_errors"}
        ours = [*COUNTERSIGN, "-C", site.root, "hunt", "--repo", "app"]
        theirs = [
            MINI,
            "-y",
            "--exit-immediately",
            "-t",
            "Find bugs",
            "-l",
            "0",
            "-o",
            folder / "out.json",
        ]
        theirs += ["-m", "anthropic/claude-sonnet-5-6", "--environment-class", "bubblewrap"]
        theirs += [
            "-c",
            "mini.yaml",
            "-c",
            f"model.model_kwargs.api_base={url}",
            "-c",
            f"environment.cwd={repo}",
        ]

        def replaying(command, steps):
            def trial():
                server.steps, server.calls = itertools.islice(itertools.cycle(STEPS), steps), 0
                cost = run(*command, env=env)
                assert server.calls == steps + 1
                return cost

            return trial

        for steps, most in ((30, 0.6), (300, 0.35)):
            hunt, mini = in_turn(replaying(ours, steps), replaying(theirs, steps), times=3)
            yield ratio(
                f"A hunt of {steps} steps",
                hunt.seconds,
                mini.seconds,
                most,
                of=" for mini-swe-agent",
            )
            yield ratio("… its memory", hunt.megabytes, mini.megabytes, 0.5, "MB")


def sixty_repositories(folder):
    listed = "".join(f"{make_repo(folder / f'app-{n}', FILES)} main\n" for n in range(60))
    hunt = table("hunt", verify=VERIFY, parallel=6, agent_command=agent(f"sleep 2\n{verdict(0)}"))
    site = Site(
        folder / "workspace", {"countersign.toml": samples.NO_MODEL + hunt, "repos.txt": listed}
    )
    cost = run(*COUNTERSIGN, "-C", site.root, "hunt", "--json")
    assert [row["outcome"] for row in json.loads(cost.output)["repos"]] == ["clean"] * 60
    measured = f"{cost.seconds:.1f} s, with each one's first fetch and tests"
    yield Row("60 repositories, a 2 s agent, 6 at a time", measured, "≤ 30 s", cost.seconds <= 30)
