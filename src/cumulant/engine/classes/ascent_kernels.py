"""Compiled epochs of coordinate ascent on the entropy side.

With the other rows fixed, a row's best probabilities q satisfy

    ln q + c·q = score + c·q_old − ν,    Σ q = 1,

where c, the row's stiffness, is how far its own scores move when its probabilities do.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.extending import intrinsic

from cumulant.numerics.compiled import kernel

type Array = Any

F = np.float32
# Lower logarithms would lead to subnormal numbers, which are slow.
FLOOR = F(-40)
LN2 = math.log(2)


@intrinsic
def _prefetch(context: Any, address: Any) -> Any:
    """Ask for the cache line at `address`. It is only a hint, so no address can do harm."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer, word = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        builder.call(hint, [builder.inttoptr(arguments[0], pointer), word(0), word(3), word(1)])
        return context.get_dummy_value()

    return types.void(address), generate


@kernel
def _fetch(array: Array, first: int, count: int) -> None:
    """Prefetch `count` entries along the first axis."""
    start = np.int64(array.ctypes.data) + first * array.strides[0]
    for address in range(start, start + count * array.strides[0] + 63, 64):
        _prefetch(address)  # type: ignore[call-arg]


@kernel
def _exp(x: Any) -> Any:
    """exp on [FLOOR, 0] to float32's precision, in a form that compiles to vector code."""
    whole = np.floor(x * F(1 / LN2) + F(0.5))
    r = x - whole * F(LN2)
    tail = F(1 / 24) + r * (F(1 / 120) + r * (F(1 / 720) + r * F(1 / 5040)))
    series = F(1) + r * (F(1) + r * (F(1 / 2) + r * (F(1 / 6) + r * tail)))
    return series * np.int32((np.int32(whole) + np.int32(127)) << np.int32(23)).view(np.float32)


@kernel
def _above_log(x: Any) -> Any:
    """Between ln x and ln x + 0.07, read off the bits of x."""
    return F(F(x).view(np.int32)) * F(LN2 / 2**23) - F(127 * LN2 - 0.062)


@kernel
def _shrunk(value: Any, threshold: Any) -> Any:
    return value - min(max(value, -threshold), threshold)


@kernel
def epoch(
    order: Array,
    starts: Array,
    columns: Array,
    values: Array,
    ease: Array,
    gains: Array,
    stiffness: Array,
    logs: Array,
    pulls: Array,
    threshold: Any,
    intercept: Array,
    drift: Array,
    reach: Any,
    gaps: Array,
) -> None:
    """Update the rows in `order`, and note in `gaps` about how far each was from its scores.

    `logs` holds ln q. The weights are `pulls` shrunk by `threshold`, and a row adds `gain` times
    its features to them for each unit of probability that it gives up. The intercepts are
    `intercept + drift`, where `drift` is the weight of a feature whose square is `reach`. A
    column's `ease` multiplies both its threshold and what is added to it.
    """
    classes = logs.shape[1]
    goal, old, new = np.empty(classes, F), np.empty(classes, F), np.empty(classes, F)
    slopes = np.empty(classes, F)
    for turn, row in enumerate(order):
        # The order is random, so each level of a row's data is asked for a turn before it is read.
        if turn + 3 < len(order):
            soon, later, last = order[turn + 1], order[turn + 2], order[turn + 3]
            _fetch(starts, last, 1)
            _fetch(columns, starts[later], starts[later + 1] - starts[later])
            _fetch(values, starts[later], starts[later + 1] - starts[later])
            _fetch(logs, soon, 1)
            _fetch(gains, soon, 1)
            _fetch(stiffness, soon, 1)
            for entry in range(starts[soon], starts[soon + 1]):
                _fetch(pulls, columns[entry], 1)
        c, log = F(stiffness[row]), logs[row]
        for k in range(classes):
            goal[k] = intercept[k] + drift[k]
        for entry in range(starts[row], starts[row + 1]):
            value, pull = F(values[entry]), pulls[columns[entry]]
            limit = threshold * ease[columns[entry]]
            for k in range(classes):
                goal[k] += value * _shrunk(pull[k], limit)

        mean = F(0)
        for k in range(classes):
            old[k] = new[k] = _exp(log[k])
            mean += old[k] * (goal[k] - log[k])
        spread, total = F(0), F(0)
        for k in range(classes):
            goal[k] -= mean
            spread += old[k] * (goal[k] - log[k]) ** 2
            total += old[k]
        gaps[row] = spread / 2

        log_c = F(math.log(c))
        for _ in range(50):
            excess, weight = total - F(1), F(0)
            for k in range(classes):
                slopes[k] = F(1) / (F(1) + c * new[k])
                miss = goal[k] - log[k] - c * (new[k] - old[k])
                excess += new[k] * slopes[k] * miss
                weight += new[k] * slopes[k]
            level = excess / weight
            total, moved = F(0), F(0)
            for k in range(classes):
                aim = goal[k] - level + c * old[k]
                step = (goal[k] - level - log[k] - c * (new[k] - old[k])) * slopes[k]
                # Newton's step overshoots from below, so it is capped by a bound on the root.
                cap = min(_above_log(max(aim + log_c, F(1))) - log_c, F(0.1))
                log[k] = max(min(log[k] + step, cap), FLOOR)
                term = _exp(log[k])
                moved += abs(term - new[k])
                new[k] = term
                total += term
            if moved * (F(1) + c) < F(0.3) and abs(total - F(1)) < F(0.02) * moved + F(1e-6):
                break

        gain, shift = F(gains[row]), F(math.log(total))
        for k in range(classes):
            log[k] -= shift
            new[k] = gain * (old[k] - _exp(log[k]))
            drift[k] += F(reach) * new[k]
        for entry in range(starts[row], starts[row + 1]):
            value, pull = F(values[entry]) * ease[columns[entry]], pulls[columns[entry]]
            for k in range(classes):
                pull[k] += value * new[k]
