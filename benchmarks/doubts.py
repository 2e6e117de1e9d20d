import time
from contextlib import ExitStack
from statistics import median
from unittest.mock import patch

from benchmarks.measuring import ratio
from bot.hunter.doubts.search import find_doubts
from tests.hunter.doubts.test_doubts import PYTHON
from tests.hunter.proof.test_prove import Repo

TEST = """\
    def test_new(self):
        assert (total([10], 4), slug("A b"), is_leap(1900)) == (11, "a-b", False)
"""


def beside_the_proof(folder):
    """An honest fix to three functions, so that every search for doubts runs to its end."""
    code = PYTHON["shop.py"].replace("+ discount", "- discount").replace("title.", "title.lower().")
    code = code.replace("4 == 0", "4 == 0 and (year % 100 != 0 or year % 400 == 0)")
    files = {"shop.py": code, "test_shop.py": PYTHON["test_shop.py"] + TEST}
    doubting = []

    def timed(*arguments):
        started = time.monotonic()
        doubts = find_doubts(*arguments)
        doubting.append(time.monotonic() - started)
        return doubts

    with ExitStack() as stack, patch("bot.hunter.proof.prove.find_doubts", timed):
        repo = Repo(folder, stack, PYTHON)
        proofs = [repo.prove(files) for _ in range(3)]
    assert all(proof.proven and not proof.doubts for proof in proofs)
    proving = median(proof.seconds - spent for proof, spent in zip(proofs, doubting, strict=True))
    yield ratio("The doubts about a fix", median(doubting), proving, 1, of=" for its proof")
