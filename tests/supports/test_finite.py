import json
import math
import pickle

import numpy as np
import pytest
from references import assert_matches, cases
from scipy import sparse, stats

import cumulant as cm

DIE = range(1, 7)
X = cm.E(lambda x: x, name="x")
JAYNES = cases("maxent")["die_mean_4.5"]["expect"]


def finite_support(case):
    support = case["input"]["support"]
    if isinstance(support, list):
        return support
    ends = support.get("integers", ["inf"])
    return range(ends[0], ends[1] + 1) if all(isinstance(end, int) for end in ends) else None


FINITE = {name: case for name, case in cases("maxent").items() if finite_support(case)}


def solved(case):
    support = finite_support(case)
    constraints = []
    for given in case["input"]["constraints"]:
        measure = cm.E(FEATURES[given["feature"]](np.array(support, float)), name=given["feature"])
        if "equals" in given:
            constraints.append(measure.near(given["equals"], given.get("sd", 0)))
        else:
            limits = given.get("at_least", -np.inf), given.get("at_most", np.inf)
            constraints.append(measure.between(*limits))
    return cm.maxent(support, constraints, case["input"].get("prior"))


FEATURES = {f"x**{k}": lambda x, k=k: x**k for k in range(2, 9)} | {
    "1": np.ones_like,
    "x": lambda x: x,
    "x % 2": lambda x: x % 2,
    "x >= 7": lambda x: x >= 7,
    "1e9*x": lambda x: 1e9 * x,
    "1e-9*x**2": lambda x: 1e-9 * x**2,
    "x + 1e9": lambda x: x + 1e9,
    "2*x + 1": lambda x: 2 * x + 1,
}


@pytest.mark.parametrize("name", FINITE)
def test_reference_cases_hold(name):
    case = FINITE[name]
    if "error" in case["expect"]:
        with pytest.raises(getattr(cm, case["expect"]["error"])):
            solved(case)
        return
    fit = solved(case)
    found = {
        "multipliers": fit.multipliers,
        "log_partition": fit.log_partition,
        "feature_means": fit.achieved,
        "entropy": fit.entropy,
        "relative_entropy": fit.relative_entropy,
        "probabilities": fit.distribution.pdf(case["input"].get("at", finite_support(case))),
    }
    for key, expected in case["expect"].items():
        assert_matches(found[key], expected, case["rtol"])
    assert (found["probabilities"] == 0).tolist() == [
        p == 0 for p in case["expect"]["probabilities"]
    ]
    assert fit.gap < 1e-8


@pytest.mark.parametrize(
    "feature",
    [
        lambda x: x,
        lambda x: math.fsum([x]),
        [1, 2, 3, 4, 5, 6],
        np.arange(1, 7, dtype=np.float32),
        np.arange(1, 7, dtype=np.int8)[:, None],
        sparse.csc_matrix(np.arange(1, 7)[:, None]),
    ],
)
def test_every_form_of_a_feature_gives_the_same_answer(feature):
    fit = cm.maxent(DIE, cm.E(feature) == 4.5)
    assert_matches(fit.distribution.probabilities, JAYNES["probabilities"], 1e-9)


def test_labels_are_a_support():
    red = cm.P(lambda x: x == "red") == 0.2
    fit = cm.maxent(["red", "green", "blue"], [red], prior={"blue": 3, "green": 1, "red": 1})
    assert fit.distribution.pdf(["red", "green", "blue", "pink"]) == pytest.approx(
        [0.2, 0.2, 0.6, 0]
    )


def test_no_constraints_give_the_prior():
    assert cm.maxent(["a", "b"], prior=[1, 3]).distribution.probabilities == pytest.approx(
        [0.25, 0.75]
    )


def test_a_samples_mean_gives_the_most_likely_binomial():
    sample = np.random.default_rng(0).binomial(12, 0.3, 500)
    fit = cm.maxent(range(13), [X], prior=lambda x: math.comb(12, x), sample=sample)
    expected = stats.binom.pmf(range(13), 12, sample.mean() / 12)
    assert_matches(fit.distribution.probabilities, expected, 1e-9)


def test_powers_of_large_integers_do_not_overflow():
    fit = cm.maxent([0, 10**7], [cm.E(lambda x: x**3) == 2.5e20])
    assert fit.distribution.probabilities == pytest.approx([0.75, 0.25])


def test_logpdf_is_exact_below_the_smallest_float():
    fit = cm.maxent(range(4001), [X == 3999])
    assert fit.distribution.logpdf(0) == pytest.approx(-4001 * math.log(2), rel=1e-9)


def test_the_distribution_agrees_with_scipy():
    ours = cm.maxent(DIE, [X == 4.5]).distribution
    theirs = stats.rv_discrete(values=(list(DIE), JAYNES["probabilities"]))
    points, levels = [0, 1, 2.5, 6, 9], [0.01, 0.3, 0.9, 1]
    assert ours.cdf(points) == pytest.approx(theirs.cdf(points))
    assert ours.quantile(levels) == pytest.approx(theirs.ppf(levels))
    assert (ours.mean(), ours.variance()) == pytest.approx(theirs.stats())
    assert ours.expect(np.log) == pytest.approx(theirs.expect(np.log))
    counts = np.bincount(ours.sample(20_000, rng=0))[1:]
    assert stats.chisquare(counts, 20_000 * theirs.pk).pvalue > 0.001


def test_a_fit_prints_and_converts_to_json():
    fit = cm.maxent(DIE, [X == 4.5])
    assert all(part in str(fit) for part in ("E[x] = 4.5", "0.371049", "0.347494", "duality gap"))
    boundary = json.loads(json.dumps(cm.maxent(DIE, [X == 6]).to_dict(), allow_nan=False))
    assert boundary["multipliers"] == {"x": "inf"}


def test_results_and_errors_pass_between_processes():
    fit = pickle.loads(pickle.dumps(cm.maxent(DIE, [X == 4.5])))
    assert_matches(fit.multipliers, JAYNES["multipliers"], 1e-9)
    with pytest.raises(cm.Infeasible) as caught:
        cm.maxent(DIE, [X == 7])
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.constraints, error.reachable) == (("E[x] = 7",), (1, 6))


def test_inputs_are_neither_changed_nor_kept():
    support, feature, prior = np.arange(1.0, 7), np.arange(1.0, 7)[:, None], np.full(6, 2.0)
    fit = cm.maxent(support, [cm.E(feature) == 4.5], prior)
    assert (support == DIE).all()
    assert (feature.T == DIE).all()
    assert (prior == 2).all()
    support[:] = feature[:] = 0
    assert fit.distribution.mean() == pytest.approx(4.5)


@pytest.mark.parametrize(
    ("support", "constraint", "prior", "words"),
    [
        ([], X == 1, None, "empty"),
        ([1, 2, 2], X == 1.5, None, "2 more than once"),
        ([1, np.nan], X == 1, None, "index 1"),
        (range(10**12), X == 1, None, "limit"),
        (range(3), cm.E(np.log) == 0.1, None, "-inf at the point 0"),
        (range(3), cm.E([1, np.nan, 2]) == 1.5, None, "at the point 1"),
        (range(3), cm.E([1, 2]) == 1.5, None, "each of the 3 points"),
        (range(3), cm.E(["a", "b", "c"]) == 1, None, "must be a number"),
        (range(3), cm.P([0, 1, 2]) == 0.5, None, "true or false"),
        (range(3), np.nan == X, None, "finite"),
        (range(3), X == [1, 2], None, "1 column"),
        (range(3), X.between(2, 1), None, "at most the upper"),
        (range(3), X.near(1, -1), None, "not negative"),
        (range(3), X, None, "no target"),
        (range(3), "E[x] = 1", None, "write one as"),
        (range(3), cm.Total([1, 2, 3]) == 4, None, "needs weights"),
        (range(3), X == 1, [1, -1, 1], "-1 at index 1"),
        (range(3), X == 1, [0, 0, 0], "all are 0"),
        (range(3), X == 1, [1, 1], "2 values where 3"),
    ],
)
def test_bad_input_is_named(support, constraint, prior, words):
    with pytest.raises(cm.InputError, match=words):
        cm.maxent(support, [constraint], prior)


def test_a_sample_outside_the_support_is_named():
    with pytest.raises(cm.InputError, match="9 at index 2"):
        cm.maxent(DIE, [X], sample=[1, 2, 9])


def test_chained_and_strict_comparisons_are_refused():
    with pytest.raises(cm.InputError, match="between"):
        cm.maxent(DIE, [2 <= X <= 3])
    with pytest.raises(cm.InputError, match="strict"):
        cm.maxent(DIE, [X < 3])


def test_a_spread_of_a_few_floats_is_not_taken_for_rounding():
    fit = cm.maxent(DIE, [cm.E(np.arange(1, 7) + 1e15) == 4.5 + 1e15])
    assert_matches(fit.distribution.probabilities, JAYNES["probabilities"], 1e-9)


@pytest.mark.parametrize("support", [[1, 2], cm.Integers(1, 2)])
def test_a_list_of_features_is_not_read_transposed(support):
    fit = cm.maxent(support, [cm.E(lambda x: [x, x * x]) == [1.25, 1.75]])
    assert fit.distribution.pdf([1, 2]) == pytest.approx([0.75, 0.25])


def test_a_tiny_limit_is_not_taken_for_zero():
    fit = cm.maxent(DIE, [cm.P(lambda x: x == 1) <= 1e-15, X == 5])
    assert fit.distribution.pdf(1) == pytest.approx(1e-15, rel=1e-6, abs=0)


def test_points_match_to_rounding():
    fit = cm.maxent(np.arange(0, 1, 0.1), [cm.P(lambda x: x > 0.05)], sample=[0.3, 0])
    assert fit.distribution.pdf([0.3, 0.35, np.inf]) == pytest.approx([0.5 / 9, 0, 0])


def test_a_target_just_out_of_range_is_shown_with_enough_digits():
    with pytest.raises(cm.Infeasible, match=r"6\.0000000000001"):
        cm.maxent(DIE, [X == 6 + 1e-13])


def test_a_range_that_ends_at_0_says_so():
    constraints = [cm.E(lambda x: x) == 35, cm.P(lambda x: x >= 70) == 0.6]
    with pytest.raises(cm.Infeasible, match=r"from 0 to 0\.5\."):
        cm.maxent(range(101), constraints)
