"""Every family against its textbook formulas in mpmath, at hard parameters."""

import mpmath as mp
import numpy as np
import pytest
from families.textbooks import pages

import cumulant as cm
from cumulant.families import catalogue

PAGES = {name: page for name, page in pages().items() if name in catalogue.names()}
RTOL = 1e-10

ROUNDING = 100 * 2.0**-53
"""Beyond `RTOL`, a result may be off by as much as this relative change in its inputs causes."""

NUDGE = mp.mpf(2) ** -80


@pytest.fixture(autouse=True)
def _precision():
    with mp.workdps(90):
        yield


def stating(*formulas):
    names = [name for name, page in PAGES.items() if all(hasattr(page, f) for f in formulas)]
    return pytest.mark.parametrize("name", names)


def exact(value):
    if isinstance(value, dict):
        return {key: exact(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [exact(item) for item in value]
    return mp.mpmathify(value) if isinstance(value, float | complex) else value


def nudged(value):
    """Copies of nested inputs, each with one real number moved by the share `NUDGE`."""
    if isinstance(value, dict):
        return [value | {key: moved} for key, item in value.items() for moved in nudged(item)]
    if isinstance(value, list):
        return [
            [*value[:place], moved, *value[place + 1 :]]
            for place, item in enumerate(value)
            for moved in nudged(item)
        ]
    return [value * (1 + NUDGE)] if isinstance(value, mp.mpf | mp.mpc) else []


def flat(values):
    return np.ravel(np.array(values, dtype=object))


def miss(actual, formula, inputs):
    """A description of the error, if it is more than is allowed."""
    inputs = exact(inputs)
    expected, actual = flat(formula(**inputs)), np.ravel(actual)
    rounded = expected.astype(complex)
    errors = np.where(actual == rounded, 0, abs(expected - np.where(actual == rounded, 0, actual)))
    allowed = RTOL * abs(expected) + 1e-300
    if np.any(errors > allowed):
        for moved in nudged(inputs):
            allowed = allowed + abs(flat(formula(**moved)) - expected) / NUDGE * ROUNDING
    if np.all((errors == 0) | ((errors <= allowed) & np.isfinite(rounded))):
        return []
    return [f"{actual.tolist()} is not {rounded.real.tolist()} at {mp.nstr(inputs, 17)}"]


def members(name):
    family = catalogue.by_name(name)
    return [(family(**case), case) for case in PAGES[name].cases]


def test_every_family_has_a_page():
    assert [name for name in catalogue.names() if name not in PAGES or not PAGES[name].cases] == []


@stating("logpdf", "points")
def test_density_keeps_its_digits(name):
    page, misses = PAGES[name], []
    for member, case in members(name):
        for x in page.points(**case):
            misses += miss(member.logpdf(x), page.logpdf, {"x": x, **case})
    assert not misses, "\n".join(misses)


QUANTITIES = ("natural", "expectation", "log_partition", "entropy", "mean", "variance")


@pytest.mark.parametrize(
    ("name", "quantity"),
    [(name, each) for name, page in PAGES.items() for each in QUANTITIES if hasattr(page, each)],
)
def test_quantities_keep_their_digits(name, quantity):
    misses = []
    for member, case in members(name):
        value = getattr(member, quantity)
        misses += miss(value() if callable(value) else value, getattr(PAGES[name], quantity), case)
    assert not misses, "\n".join(misses)


def neighbours(member, case, share):
    """Parameters with one of them scaled by 1 − `share`, where that gives a member."""
    for key in member._free():
        if key in case and np.asarray(case[key]).dtype.kind == "f":
            other = case | {key: (np.asarray(case[key]) * (1 - share)).tolist()}
            try:
                moved = type(member)(**other)
            except cm.InputError:
                continue
            if np.array_equal(moved.parameters[key], other[key]):  # not normalised back
                yield moved, other


@stating("natural", "expectation", "log_partition")
def test_kl_keeps_its_digits_for_near_and_far_members(name):
    page, misses = PAGES[name], []

    def kl(p, q):
        step = flat(page.natural(**q)) - flat(page.natural(**p))
        return (
            page.log_partition(**q) - page.log_partition(**p) - step @ flat(page.expectation(**p))
        )

    for member, case in members(name):
        for share in 2.0**-30, 2.0**-8, 0.6:
            for moved, other in neighbours(member, case, share):
                if other != case:
                    misses += miss(cm.kl(member, moved), kl, {"p": case, "q": other})
    assert not misses, "\n".join(misses)


def uncertainty(formula, free, fixed):
    """The relative change in the parameters that rounding the formula's values can hide."""
    values = flat(formula(**free, **fixed))
    slopes = np.array(
        [(flat(formula(**moved, **fixed)) - values) / NUDGE for moved in nudged(free)]
    )
    slopes = slopes[[any(row) for row in slopes]]
    if not len(slopes):
        return 0.0
    scales = np.maximum(np.maximum(abs(values), 1e-3 * abs(slopes).max(axis=0)), 1e-300)
    least = np.linalg.svdvals((slopes / scales).astype(float))[-1]
    return ROUNDING / max(least, 1e-30)


@pytest.mark.parametrize(
    ("name", "form"),
    [(name, f) for name, page in PAGES.items() for f in QUANTITIES[:2] if hasattr(page, f)],
)
def test_conversions_recover_the_parameters(name, form):
    formula, misses = getattr(PAGES[name], form), []
    for member, case in members(name):
        free = {key: exact(case[key]) for key in member._free()}
        fixed = {key: exact(value) for key, value in case.items() if key not in free}
        values = flat(formula(**free, **fixed)).astype(float)
        expected = member._entries([*free])
        if not np.all(np.isfinite(values) & ((abs(values) > 1e-300) | (values == 0))):
            continue
        try:
            found = getattr(member.family, f"from_{form}")(values)._entries([*free])
            sizes = np.where(expected == 0, abs(expected).max() or 1.0, abs(expected))
            error = min((abs(found - expected) / sizes).max(), 1.0)
        except cm.InputError as refusal:
            found, error = refusal, 1.0
        if error > RTOL and error > RTOL + uncertainty(formula, free, fixed):
            misses.append(f"{found} from the {form} of {case}")
    assert not misses, "\n".join(misses)
