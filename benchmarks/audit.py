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


def make_domain(folder, articles, days):
    blocks = (
        f"```rule\nid: r{n}\nbelow: 1.5%\nthen: Act.\n{r}\n```\n" for n, r in enumerate(RULES)
    )
    path, first = folder / "data/article-performance.jsonl", date(2023, 1, 2)
    write_files(folder, {"strategy.md": "\n".join(blocks), path: ""})
    with path.open("w") as file:
        for day in range(days):
            for n in range(articles):
                published = first + timedelta(n * days // articles)
                row = samples.row(
                    first + timedelta(day), str(n), 7 * day + n, day // 9, day // 40, published
                )
                file.write(json.dumps(row) + "\n")
    return path


def many_lines(folder):
    small, large = folder / "small", folder / "large"
    path = make_domain(small, articles=500, days=400)
    make_domain(large, articles=2000, days=1000)
    ours, bare = in_turn(
        lambda: run(*COUNTERSIGN, "audit", small), lambda: run(sys.executable, "-c", BARE, path)
    )
    (tenfold,) = in_turn(lambda: run(*COUNTERSIGN, "audit", large), times=3)
    yield ratio(
        "`audit`, 200,000 lines, 5 rules", ours.seconds, bare.seconds, 3, of=" for `json.loads`"
    )
    yield Row("… its memory", f"{ours.megabytes:.0f} MB", "< 150 MB", ours.megabytes < 150)
    yield ratio("`audit`, 2,000,000 lines", tenfold.seconds, ours.seconds, 12)
    yield Row("… its memory", f"{tenfold.megabytes:.0f} MB", "< 600 MB", tenfold.megabytes < 600)
