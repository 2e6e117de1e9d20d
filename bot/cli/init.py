"""The commands that set up a workspace and check it: `countersign demo`, `init` and `doctor`."""

import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bot.cli import output
from bot.cli.options import Json, new_app
from bot.cli.output import say

if TYPE_CHECKING:
    from bot.admin.doctor.checks import Result

app = new_app()


@app.command()
def demo(
    context: typer.Context,
    folder: Annotated[
        Path | None, typer.Argument(metavar="[DIR]", help="By default, ./countersign-demo.")
    ] = None,
    source: Annotated[
        Path | None,
        typer.Option("--from", metavar="DOMAIN_DIR", help="Your own strategy.md and data/."),
    ] = None,
) -> None:
    """Try it all in a new workspace, with no key or network."""
    from bot.admin.demo.demo import create, free_folder
    from bot.cli.demo import run_demo

    made = create(context.obj / folder if folder else free_folder(context.obj), source)
    context.call_on_close(made.workspace.close)
    raise typer.Exit(run_demo(made, source))


@app.command()
def init(
    context: typer.Context,
    folder: Annotated[
        Path | None, typer.Argument(metavar="[DIR]", help="By default, this folder.")
    ] = None,
    parts: Annotated[
        list[str] | None, typer.Option(metavar="LIST", help="Any of evolver, content, hunter.")
    ] = None,
    timezone: Annotated[
        str | None, typer.Option(metavar="ZONE", help="By default, this machine's.")
    ] = None,
    model: Annotated[str | None, typer.Option(metavar="NAME", help='A model, or "none".')] = None,
    price: Annotated[
        str | None,
        typer.Option(metavar="LIST", help="Its input, output, cache read and cache write prices."),
    ] = None,
    repo: Annotated[
        list[str] | None, typer.Option(metavar="URL", help="A repository to hunt. Repeatable.")
    ] = None,
    money: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="One that handles money. Repeatable.")
    ] = None,
    copy_wheel: Annotated[
        bool, typer.Option("--copy-wheel", help="Commit a wheel, though a git URL is known.")
    ] = False,
    github: Annotated[
        bool, typer.Option("--github", help="Also create the repository, App, secrets and labels.")
    ] = False,
    repository: Annotated[
        str | None, typer.Option(metavar="OWNER/NAME", help="The workspace's own, on GitHub.")
    ] = None,
    keys: Annotated[bool, typer.Option(help="Store the environment's keys as secrets.")] = True,
    browser: Annotated[bool, typer.Option(help="Open the page that creates the App.")] = True,
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, help="That page's port; 0 for any.")
    ] = 0,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Ask nothing: take defaults.")] = False,
) -> None:
    """Set up a workspace, or bring one up to date."""
    from bot.admin.init.apply import (
        apply,
        choose_default_branch,
        record_default_branch,
        require_repository_root,
    )
    from bot.admin.init.github import GitHubSetup, choose_repository, is_on_github, sign_in
    from bot.admin.init.plan import make_plan
    from bot.admin.init.questions import Choices, complete_choices, split_words
    from bot.git import Git

    root = (context.obj / (folder or "")).resolve()
    if not folder:
        require_repository_root(root)
    account = sign_in() if github else None
    if account:
        repository = choose_repository(root, account, repository)
    may_ask = not yes and bool(sys.stdin and sys.stdin.isatty())
    given = Choices(
        split_words(parts or []),
        timezone,
        model,
        repo or [],
        split_words(money or []),
        repository,
        copy_wheel,
        price,
    )
    ask = partial(_ask, may_ask)
    plan = make_plan(root, complete_choices(root, given, ask))
    is_local = not is_on_github(root)  # otherwise GitHub knows the default branch
    branch = choose_default_branch(root, ask) if is_local else None
    apply(plan, say)
    if is_local:
        branch = record_default_branch(root, branch)
        if branch != Git(root).run("branch", "--show-current"):
            say(f"Merge this into {branch}: the roles read only the default branch.")
    say(f"Parts: {', '.join(sorted(plan.settings.parts))}. Time zone: {plan.settings.timezone}.")

    if account and repository:
        visit, may_store = partial(_open_url, browser), partial(_may_store, keys, may_ask)
        left = GitHubSetup(
            root, plan.settings, account, repository, say, visit, may_store, port
        ).run()
        say("\nLeft for you, unless it is done already:")
        for number, step in enumerate(left, 1):
            say(f"  {number}. {step}")
    say(f"\nCheck it with `countersign doctor`, in {root}.")


@app.command()
def doctor(context: typer.Context, as_json: Json = False) -> None:
    """Check the set-up, and say how to mend what is wrong."""
    from bot.admin.doctor.checks import run_checks
    from bot.admin.doctor.context import WORST_FIRST
    from bot.workspace.workspace import Workspace

    results = []
    for result in run_checks(Workspace.open_offline(context.obj)):
        results.append(result)
        if not as_json:
            _show_check(result)
    tally = Counter(result.status for result in results)
    if as_json:
        checks = [asdict(result) | {"status": result.status} for result in results]
        output.show_json({"ok": not tally["failed"], "checks": checks})
    else:
        say("\n" + ", ".join(f"{s}: {tally[s]}" for s in WORST_FIRST if tally[s]))
    raise typer.Exit(1 if tally["failed"] else 0)


def _ask(may_ask: bool, question: str, default: str) -> str:
    """Asks a question at the terminal, or returns the default if no one can be asked."""
    from bot.text.escape import terminal

    if not may_ask:
        return default
    answer: str = typer.prompt(terminal(question), default=default, show_default=bool(default))
    return answer.strip()


def _may_store(wanted: bool, may_ask: bool, names: Sequence[str]) -> bool:
    """Returns whether the named keys may be stored as secrets, asking the user if possible."""
    if not wanted:
        return False
    say(f"These go from this shell to GitHub, as secrets: {', '.join(names)}.")
    return not may_ask or typer.confirm("Store them?", default=True)


def _open_url(open_browser: bool, url: str) -> None:
    import threading
    import webbrowser

    say(f"Create the App in a browser on this machine: {url}")
    if open_browser:  # some browsers don't return until they are closed
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()


def _show_check(result: "Result") -> None:
    for finding in result.findings:
        say(f"{finding.status:<12} {result.name:<11} {finding.message}")
        if finding.remedy:
            say(f"{'':<24} -> {finding.remedy}")
