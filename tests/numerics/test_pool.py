import multiprocessing
import operator
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import cumulant as cm
from cumulant.numerics.pool import fold


def starts(_=None):
    return fold(lambda rows: [rows.start], operator.add, 1000, 7)


@pytest.mark.parametrize("count", [1, 2, 8])
def test_blocks_merge_in_order(count):
    with cm.threads(count):
        assert starts() == list(range(0, 1000, 7))


def test_a_limit_of_one_keeps_the_work_in_the_calling_thread():
    with cm.threads(1):
        used = fold(lambda rows: {threading.get_ident()}, operator.or_, 1000, 1)
    assert used == {threading.get_ident()}


def test_an_error_in_any_block_reaches_the_caller():
    with cm.threads(4), pytest.raises(ZeroDivisionError):
        fold(lambda rows: 1 / (rows.start - 500), operator.add, 1000, 1)


def test_callers_in_several_threads_do_not_disturb_each_other():
    with ThreadPoolExecutor(4) as callers:
        assert list(callers.map(starts, range(16))) == [list(range(0, 1000, 7))] * 16


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_forked_child_gets_a_pool_of_its_own():
    expected, context = starts(), multiprocessing.get_context("fork")
    results = context.Queue()
    child = context.Process(target=lambda: results.put(starts()))
    child.start()
    assert results.get(timeout=60) == expected
    child.join()
