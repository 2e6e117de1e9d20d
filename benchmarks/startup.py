import sys

from benchmarks.measuring import COUNTERSIGN, in_turn, ratio, run

EMPTY = "import typer; app = typer.Typer(rich_markup_mode=None); app.command()(lambda: None); app()"


def help_screen(folder):
    ours, empty = in_turn(
        lambda: run(*COUNTERSIGN, "--help"),
        lambda: run(sys.executable, "-c", EMPTY, "--help"),
        times=15,
    )
    yield ratio("`--help`", ours.seconds, empty.seconds, 2, of=" for an empty typer app")
