"""How the tests stand before anything is changed."""

from bot.errors import ServiceError
from bot.proof import symptoms
from bot.proof.result import Checks
from bot.proof.verify import verify
from bot.sandbox.bench import Bench
from bot.text.secrets import redact


def baseline(bench: Bench, seconds: float) -> Checks:
    """Red tests are a result. A runner that can't start is an error."""
    command = bench.commands.verify
    with bench.checkout() as tree:
        run, code = verify(tree, command, seconds)
    if run.checks.timed_out:
        raise ServiceError(
            f"`{command}` didn't finish in {seconds:g} seconds",
            remedy="Raise `proof_minutes` for this repository, or set a narrower `verify`.",
            reason="tests-cannot-start",
        )
    if why := symptoms.why_not_started(run.log, code, ran_tests=bool(run.checks.tests)):
        raise ServiceError(
            f"`{command}` can't start the tests ({redact(why)[:300]})",
            remedy="Set `setup` and `verify` for this repository in countersign.toml.",
            reason="tests-cannot-start",
        )
    # Some runners exit with an error when there is nothing to run, which is no fault to hunt.
    if run.checks.no_tests and not run.checks.tests:
        return run.checks.model_copy(update={"passed": True})
    return run.checks
