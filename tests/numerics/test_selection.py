from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cumulant.numerics import selection

VALUES = st.floats(-1e300, 1e300, allow_subnormal=False) | st.sampled_from([-1.0, 0.0, 2.5])


@pytest.mark.parametrize("form", [np.positive, np.sort, np.round, lambda x: np.tile(x[:80], 100)])
def test_median_of_many_blocks(form):
    x = form(np.random.default_rng(0).normal(size=8000))
    with patch.object(selection, "_BLOCK", 400):
        assert selection.medians(x) == np.median(x)


@given(
    st.lists(st.tuples(VALUES, st.integers(1, 3)), min_size=1, max_size=9), st.sampled_from([4, 99])
)
def test_weighted_median_is_the_median_of_the_repeats(pairs, block):
    x, counts = map(np.array, zip(*pairs, strict=True))
    with patch.object(selection, "_BLOCK", block):
        assert selection.medians(x) == np.median(x)
        assert selection.medians(x, counts / 10) == np.median(np.repeat(x, counts))


@pytest.mark.parametrize("block", [4, 60, 9999])
@pytest.mark.parametrize("batch", [(), (3, 2)])
def test_medians_of_groups_and_batches_are_those_of_the_repeats(block, batch):
    rng = np.random.default_rng(0)
    x, codes = rng.integers(0, 50, (40, *batch)), np.r_[:6, rng.integers(0, 6, 34)]
    counts = np.r_[[1] * 6, rng.integers(0, 3, 34)]
    repeats, owners = np.repeat(x, counts, 0), np.repeat(codes, counts)
    expected = [np.median(repeats[owners == group], 0) for group in range(6)]
    with patch.object(selection, "_BLOCK", block):
        assert np.array_equal(selection.medians(x, counts / 10, codes), expected)
        assert np.array_equal(selection.medians(repeats, None, owners), expected)
