import json
import sys
from datetime import date, timedelta

from benchmarks.measuring import COUNTERSIGN, Row, in_turn, ratio, run
from tests.support import samples
from tests.support.site import write_files

BARE = "import json, sys\nfor line in open(sys.argv[1]): json.loads(line)"
RULES = [
    "metric: (reactions + comments) / views",
    "metric: (reactions + comments) / views\nbasis: gained",
    "metric: reactions / views\nbasis: gained\nwindow_weeks: 12",
    "metric: comments / views\ntag: git",
    "metric: comments / articles\nbasis: gained\nfor_weeks: 4",
]
FIRST = date(2023, 1, 2)


def read_daily(articles, days):
    """Every article on every day."""
    for day in range(days):
        for n in range(articles):
            yield day, n, n * days // articles


def read_while_new(articles, days):
    """Each article ten times in its first month."""
    for n in range(articles):
        published = n * days // articles
        for reading in range(10):
            yield published + 3 * reading, n, published


def make_domain(folder, readings):
    blocks = (
        f"```rule\nid: r{n}\nbelow: 1.5%\nthen: Act.\n{r}\n```\n" for n, r in enumerate(RULES)
    )
    path = folder / "data/article-performance.jsonl"
    write_files(folder, {"strategy.md": "\n".join(blocks), path: ""})
    with path.open("w") as file:
        for day, n, published in readings:
            counters = 7 * day + n, day // 9, day // 40
            row = samples.row(
                FIRST + timedelta(day), str(n), *counters, FIRST + timedelta(published)
            )
            file.write(json.dumps(row) + "\n")
    return path


def beside_the_bare_loop(work, folder, readings):
    path = make_domain(folder, readings)
    ours, bare = in_turn(
        lambda: run(*COUNTERSIGN, "audit", folder), lambda: run(sys.executable, "-c", BARE, path)
    )
    yield ratio(work, ours.seconds, bare.seconds, 3, of=" for `json.loads`")
    yield memory(ours, 150)
    return ours


def memory(cost, most):
    return Row("… its memory", f"{cost.megabytes:.0f} MB", f"< {most} MB", cost.megabytes < most)


def many_lines(folder):
    ours = yield from beside_the_bare_loop(
        "`audit`, 200,000 lines, 5 rules", folder / "small", read_daily(500, 400)
    )
    make_domain(folder / "large", read_daily(2000, 1000))
    (tenfold,) = in_turn(lambda: run(*COUNTERSIGN, "audit", folder / "large"), times=3)
    yield ratio("`audit`, 2,000,000 lines", tenfold.seconds, ours.seconds, 12)
    yield memory(tenfold, 600)
    yield from beside_the_bare_loop(
        "`audit`, 200,000 lines of 20,000 articles", folder / "wide", read_while_new(20_000, 1000)
    )
