"""Looks for every kind of doubt about a proven patch, with the cheapest searches first."""

from bot.errors import Refused
from bot.fixes.proof_result import Doubt
from bot.hunter.doubts.careless_code import find_careless_code
from bot.hunter.doubts.evidence import Experiments, Reading, read_patch
from bot.hunter.doubts.kinds import doubt
from bot.hunter.doubts.other_inputs import find_other_results
from bot.hunter.doubts.special_cases import find_special_cases
from bot.hunter.doubts.unneeded import find_unneeded
from bot.hunter.doubts.weak_tests import mutate_code, read_tests
from bot.hunter.proof.judge import Proven


def read_doubts(reading: Reading) -> list[Doubt]:
    """Returns the doubts that parsing alone can find."""
    return [*find_careless_code(reading), *find_special_cases(reading), *read_tests(reading)]


def find_doubts(proven: Proven, experiments: Experiments) -> tuple[Doubt, ...]:
    """Returns the first doubt of each kind. A search that can't finish is a doubt too."""
    doubts: list[Doubt] = []
    try:
        reading = read_patch(experiments.runner, proven)
        doubts += read_doubts(reading)
        for search in (find_unneeded, mutate_code, find_other_results):
            doubts += search(reading, experiments)
    except TimeoutError:
        doubts.append(doubt("not-examined", "`proof_minutes` ran out"))
    except Refused:
        doubts.append(doubt("not-examined", "the tests change the files that the patch changes"))
    kinds = [each.kind for each in doubts]
    return tuple(each for n, each in enumerate(doubts) if each.kind not in kinds[:n])
