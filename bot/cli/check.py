"""The `countersign check` and `countersign prove` commands, which need no workspace."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bot.cli import output
from bot.cli.options import Json, locate, new_app

if TYPE_CHECKING:
    from bot.hunter.trial import ProjectTrial, Trial
    from bot.settings.hunt import RepoHunt

app = new_app()

Repo = Annotated[str, typer.Argument(metavar="REPO", help="A git repository's folder or address.")]
Setup = Annotated[
    str | None,
    typer.Option(metavar="COMMAND", help="Installs the dependencies. By default it is detected."),
]
Verify = Annotated[
    str | None, typer.Option(metavar="COMMAND", help="Runs the tests. By default it is detected.")
]
_MOST_NAMED = 10


@app.command()
def check(
    context: typer.Context,
    repo: Repo,
    setup: Setup = None,
    verify: Verify = None,
    as_json: Json = False,
) -> None:
    """Install a repository in the sandbox and run its tests, as a hunt would."""
    from bot.hunter import standalone

    trial = standalone.check(_located(context, repo), _settings(setup, verify), output.progress)
    reason, explanation = _verdict(trial)
    if as_json:
        output.show_json(
            {"passes": not reason, "reason": reason, "explanation": explanation, **_as_json(trial)}
        )
    else:
        output.say("\n".join([*_lines(trial), explanation]))
    raise typer.Exit(1 if reason else 0)


@app.command()
def prove(
    context: typer.Context,
    repo: Repo,
    commit: Annotated[str, typer.Argument(metavar="COMMIT", help="A commit that fixes a bug.")],
    base: Annotated[
        str | None, typer.Option(metavar="REV", help="By default, the commit's parent.")
    ] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Exit with 1 if there is a doubt.")
    ] = False,
    setup: Setup = None,
    verify: Verify = None,
    as_json: Json = False,
) -> None:
    """Prove that a commit turns a test from red to green, and makes nothing worse."""
    from bot.fixes.proof_result import Proof
    from bot.hunter import standalone

    trial, proof = standalone.prove_commit(
        _located(context, repo), commit, base, _settings(setup, verify), output.progress
    )
    reason, explanation = _verdict(trial)
    proof = proof or Proof(proven=False, reason=reason or "", explanation=explanation)
    if as_json:
        shown = {
            "proven",
            "reason",
            "explanation",
            "doubts",
            "turned_green",
            "already_failing",
            "seconds",
        }
        output.show_json(proof.model_dump(mode="json", include=shown) | _as_json(trial))
    else:
        lines = [
            *_lines(trial),
            f"{'Proven' if proof.proven else f'Not proven ({proof.reason})'}: {proof.explanation}",
        ]
        lines += [f"  Turned green: {name}" for name in proof.turned_green[:_MOST_NAMED]]
        lines += [f"  Doubt ({doubt.kind}): {doubt.message}" for doubt in proof.doubts]
        output.say("\n".join(lines))
    raise typer.Exit(0 if proof.proven and not (strict and proof.doubts) else 1)


def _located(context: typer.Context, repo: str) -> str:
    from pathlib import Path

    path = locate(context, Path(repo))
    return str(path) if path.exists() else repo


def _settings(setup: str | None, verify: str | None) -> "RepoHunt":
    from bot.settings.hunt import RepoHunt

    return RepoHunt(setup=setup, verify=(verify or "").strip() or None)


def _verdict(trial: "Trial") -> tuple[str | None, str]:
    """Returns the reason why a repository doesn't pass, if there is one, and a sentence."""
    if trial.error:
        return trial.error.reason, str(trial.error)
    if trial.checks.no_tests:
        return (
            "no-tests",
            "No test ran. If the repository has tests, name their command with --verify.",
        )
    if not trial.checks.passed:
        return "checks-failing", "The tests fail."
    return None, "The tests that ran pass." if trial.not_run else "The tests pass."


def _as_json(trial: "Trial") -> dict[str, Any]:
    projects = [_project_json(each) for each in trial.projects if each.attempt.recipe.verify]
    return {"not_run": [each._asdict() for each in trial.not_run], "projects": projects}


def _project_json(project: "ProjectTrial") -> dict[str, Any]:
    attempt, checks = project.attempt, project.attempt.checks
    counts = Counter(checks.tests.values() if checks else ())
    return {
        "path": project.plan.path,
        "toolchain": project.toolchain,
        "source": attempt.recipe.source,
        "setup": attempt.recipe.setup or None,
        "verify": attempt.recipe.verify,
        "passes": attempt.passes,
        "passed": counts["passed"],
        "failed": counts["failed"] + counts["error"],
        "skipped": counts["skipped"],
        "seconds": round(attempt.seconds, 1),
        "failing": checks.failing if checks else [],
        "notes": project.notes,
    }


def _lines(trial: "Trial") -> Iterator[str]:
    for project in trial.projects:
        attempt, row = project.attempt, _project_json(project)
        if attempt.run and not attempt.passes:
            yield attempt.run.checks.output[-2000:].strip("\n") + "\n"
        if checks := attempt.checks:
            counts = "{passed} passed, {failed} failed, {skipped} skipped".format(**row)
            result = (
                counts
                if checks.tests
                else "no tests"
                if checks.no_tests
                else "passed"
                if checks.passed
                else "failed"
            )
            toolchain = f" ({project.toolchain})" if project.toolchain else ""
            yield f"{row['path']}{toolchain}: {result}, in {row['seconds']} s"
            yield from (f"  Failing: {name}" for name in checks.failing[:_MOST_NAMED])
        yield from (f"  {note}" for note in project.notes)
    yield from map(str, trial.not_run)
