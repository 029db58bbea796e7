"""Each call gives an answer that a linear program confirms, or the error that one confirms."""

import pandas as pd
import puzzles
import pytest
from spreading import partitioned

# Problems whose steps stall at the bounds, or whose proof or diagnosis needs care.
HARD = [67, 235, 290, 746, 986, 1890]


@pytest.mark.parametrize("seed", [*range(40), *HARD])
def test_reweight(seed):
    puzzles.check_reweight(seed)


@pytest.mark.parametrize("seed", [235, 986])
def test_reweight_in_pieces(seed):
    puzzles.check_reweight(seed, lambda table: partitioned(pd.DataFrame(table), [5]))


@pytest.mark.parametrize("seed", range(12))
def test_balance_and_pool(seed):
    puzzles.check_balance(seed)
    puzzles.check_pool(seed)
    puzzles.check_second_moments(seed)


def test_a_problem_whose_curvature_collapses_on_the_way_is_solved():
    puzzles.check_balance(334)
