import json

from benchmarks.measuring import COUNTERSIGN, Row, run, serving
from tests.support import content, model, samples
from tests.support.platforms import devto
from tests.support.platforms.server import Platforms
from tests.support.site import Site


def one_week(folder):
    with serving(model.Model()) as server, serving(Platforms()) as platforms:
        for number in range(50):
            platforms.add("devto", views=100 + number, reactions=2, tags=[f"tag{number % 9}"])
        settings = content.settings(platforms, "[model]\n", platform="devto")
        stock = content.stock(30, text="A paragraph of the owner's notes. " * 60)
        site = Site(
            folder / "workspace",
            {"countersign.toml": settings, samples.PATH: samples.STRATEGY, **stock},
        )
        site.put({f"{content.DATA}/article-performance.jsonl": samples.starving()})
        idea = samples.idea()
        server.script(content.planner(), *[content.writer()] * 5)
        server.script(
            model.call("backtest", edits=idea["edits"]),
            model.submit(summary="One.", proposals=[idea]),
        )
        env = {
            "ANTHROPIC_API_KEY": model.KEY,
            "ANTHROPIC_BASE_URL": server.url,
            "DEVTO_API_KEY": devto.KEY,
        }
        for command, calls in {"observe": 0, "plan": 1, "write": None, "evolve": None}.items():
            cost = run(*COUNTERSIGN, "-C", site.root, command, "--json", env=env)
            usage = json.loads(cost.output)["runs"][0]["usage"]
            measured = f"model calls: {usage['calls']}; bytes sent: {usage['request_bytes']:,}"
            target = "" if calls is None else f"calls: {calls}"
            yield Row(
                f"A week of one domain: `{command}`",
                measured,
                target,
                calls in (None, usage["calls"]),
            )
        marked = sum(
            "cache_control" in request.keys() & request["system"][-1] for request in server.requests
        )
        total = len(server.requests)
        yield Row(
            "… requests with the shared prefix and the whole marked for caching",
            f"{marked} of {total}",
            "all",
            marked == total,
        )
