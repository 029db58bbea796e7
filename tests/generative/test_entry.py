import itertools
import json
import math

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from generative.tables import data, indicators, long_form, poisson_regression
from references import assert_matches, cases
from scipy import optimize, special, stats

import cumulant as cm

CASES = {name: case for name, case in cases("joint").items() if "margins" in case["input"]}
UCB, TITANIC = data("datasets/UCBAdmissions"), data("datasets/Titanic")


def fit_case(name):
    given = CASES[name]["input"]
    table = given.get("table") or data(given["data"])
    zeros = (lambda origin, destination: origin == destination) if "quasi" in name else None
    return cm.joint(table, given["margins"], count=given.get("count"), zeros=zeros)


def by_cell(fit, column="fitted"):
    table = fit.table()
    rows = zip(*(table[name] for name in fit.distribution.variables), strict=True)
    return dict(zip((":".join(map(str, row)) for row in rows), table[column], strict=True))


@pytest.mark.parametrize("name", CASES)
def test_reference_cases(name):
    fit, expect, rtol = fit_case(name), CASES[name]["expect"], CASES[name]["rtol"]
    for figure in ("deviance", "pearson", "log_likelihood"):
        assert_matches(getattr(fit, figure), expect[figure], rtol)
    assert (fit.df, fit.rank) == (expect["df"], expect["rank"])
    fitted = by_cell(fit)
    assert_matches([fitted[cell] for cell in expect["fitted"]], [*expect["fitted"].values()], rtol)
    assert {cell for cell, count in fitted.items() if count == 0} == {*expect["cells_fitted_zero"]}
    assert fit.gap < 1e-9
    assert abs(np.asarray(fit.residuals)).max() < 1e-10
    assert json.dumps(fit.to_dict(), allow_nan=False)
    assert f"on {expect['df']} df" in str(fit)


@pytest.mark.parametrize(
    ("name", "key", "outcome", "level", "given"),
    [
        ("ucb_all_pairs", "admitted_given_gender_and_dept", "Admit", "Admitted", "Gender Dept"),
        ("naive_bayes", "survived_given_class_sex_age", "Survived", "Yes", "Class Sex Age"),
    ],
)
def test_reference_conditionals(name, key, outcome, level, given):
    law, expect = fit_case(name).distribution, CASES[name]["expect"][key]
    rows = pd.DataFrame([cell.split(":") for cell in expect], columns=given.split())
    one_by_one = [
        law.conditional(row).probability({outcome: level}) for row in rows.to_dict("records")
    ]
    assert_matches(one_by_one, [*expect.values()], 1e-8)
    column = law.levels[outcome].index(level)
    assert_matches(law.predict(outcome, rows)[:, column], [*expect.values()], 1e-8)


def test_conditioning_gives_the_conditional_models_weights_when_the_margin_of_x_is_saturated():
    rows = TITANIC[TITANIC.Freq > 0]
    inputs = ["Class", "Sex", "Age"]
    margins = [inputs, *([name, "Survived"] for name in inputs)]
    fit = cm.joint(TITANIC, margins, count="Freq")
    design = pd.get_dummies(rows[inputs], drop_first=True).astype(float)
    conditional = cm.MaxentClassifier(alpha=0).fit(design, rows.Survived, rows.Freq)
    names = [column.replace("_", ":Survived=") + ":Yes" for column in design]
    assert_matches([fit.coefficients[name] for name in names], conditional.coef_[0], 1e-8)
    assert_matches(fit.coefficients["Survived=Yes"], conditional.intercept_[0], 1e-8)
    assert_matches(
        [fit.stderr[name] for name in names], [conditional.stderr()[c] for c in design], 1e-7
    )
    assert_matches(
        fit.distribution.predict("Survived", rows), conditional.predict_proba(design), 1e-8
    )


def test_conditioning_naive_bayes_gives_the_same_form_with_other_weights():
    inputs = ["Class", "Sex", "Age"]
    fit = cm.joint(TITANIC, [[name, "Survived"] for name in inputs], count="Freq")
    design = pd.get_dummies(TITANIC[inputs], drop_first=True).astype(float)
    weights = [fit.coefficients[column.replace("_", ":Survived=") + ":Yes"] for column in design]
    logistic = special.expit(design @ weights + fit.coefficients["Survived=Yes"])
    assert_matches(fit.distribution.predict("Survived", TITANIC)[:, 1], logistic, 1e-12)


def test_parameters_errors_criteria_and_residuals_are_those_of_a_poisson_regression():
    fit = cm.joint(UCB, order=2, count="Freq")
    table = fit.table()
    dummies = {
        name: pd.get_dummies(table[name], drop_first=True) for name in ("Admit", "Gender", "Dept")
    }
    design = {"": np.ones(24)}
    for names in (*itertools.combinations(dummies, 1), *itertools.combinations(dummies, 2)):
        for levels in itertools.product(*(dummies[name] for name in names)):
            columns = [dummies[name][level] for name, level in zip(names, levels, strict=True)]
            design[f"{':'.join(names)}={':'.join(levels)}"] = np.prod(columns, axis=0)
    x, counts = np.column_stack([*design.values()]), table.observed.to_numpy()
    fitted, coefficients = poisson_regression(counts, x)
    covariance = np.linalg.inv(x.T @ (x * fitted[:, None]))
    assert [*fit.coefficients] == [*design][1:]
    assert_matches(fit.coefficients, coefficients[1:], 1e-8)
    assert_matches(fit.stderr, np.sqrt(covariance.diagonal()[1:]), 1e-8)
    pearson = (counts - fitted) / np.sqrt(fitted)
    leverage = fitted * np.einsum("ij,jk,ik->i", x, covariance, x)
    deviance = np.sign(pearson) * np.sqrt(2 * special.kl_div(counts, fitted))
    assert_matches(table.residual, pearson, 1e-7)
    assert_matches(fit.cell_residuals("deviance").ravel(), deviance, 1e-7)
    assert_matches(
        fit.cell_residuals("standardised").ravel(), pearson / np.sqrt(1 - leverage), 1e-7
    )
    log_likelihood = counts @ np.log(fitted / 4526)
    assert_matches(
        [fit.aic, fit.bic], -2 * log_likelihood + 18 * np.array([2, math.log(4526)]), 1e-12
    )
    assert_matches(fit.p_value, stats.chi2.sf(20.20427532724, 5), 1e-8)
    low, high = fit.intervals(0.9)["Admit=Rejected"]
    assert_matches(high - low, 2 * stats.norm.ppf(0.95) * covariance[1, 1] ** 0.5, 1e-8)


def test_nested_models_are_tested_in_either_order():
    small, large = fit_case("ucb_conditional_independence"), fit_case("ucb_all_pairs")
    statistic = 21.73550677813 - 20.20427532724
    assert_matches(small.test(large), [statistic, 1, stats.chi2.sf(statistic, 1)], 1e-8)
    assert large.test(small) == small.test(large)


def test_the_test_against_the_saturated_model_is_that_of_the_deviance():
    test = fit_case("titanic_all_pairs").test(cm.joint(TITANIC, order=4, count="Freq"))
    assert_matches(test[:2], [116.5880330072, 10], 1e-8)


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (lambda: cm.joint(UCB, ["Admit:Gender", "Dept"], count="Freq"), "neither model is nested"),
        (lambda: cm.joint(UCB, ["Admit:Dept"], count="Freq"), "same variables"),
        (lambda: cm.joint(UCB, order=2, count=UCB.Freq + 1, variables=[*UCB][:3]), "counts differ"),
        (lambda: cm.joint(UCB, order=2, count="Freq", smoothing=1), "smoothing has no tests"),
        (
            lambda: cm.joint(UCB, order=2, count="Freq", prior=lambda Dept: 1 + (Dept == "A")),
            "prior",
        ),
    ],
)
def test_models_that_cannot_be_compared_are_refused(other, cause):
    with pytest.raises(cm.InputError, match=cause):
        fit_case("ucb_conditional_independence").test(other())


def test_a_limit_names_its_empty_cells_and_lost_parameters():
    fit = fit_case("titanic_all_pairs")
    assert fit.emptied == [{"Class": "Crew", "Age": "Child"}]
    assert fit.undetermined == ["Class:Age=Crew:Child"]
    assert "probability 0 for Class:Age=Crew:Child" in str(fit)
    with pytest.raises(cm.NoMaximum, match="no finite estimate"):
        fit.stderr["Class:Age=Crew:Child"]
    corners = fit_case("opposite_corners_zero").emptied
    assert corners == [dict.fromkeys("abc", level) for level in "01"]
    assert fit_case("quasi_independence").emptied == []
    assert "1093 observations in structural zeros" in str(fit_case("quasi_independence"))


ROWS = UCB.loc[UCB.index.repeat(UCB.Freq)].drop(columns="Freq").sample(frac=1, random_state=0)
LEVELS = {"Admit": ["Admitted", "Rejected"], "Gender": ["Female", "Male"], "Dept": [*"ABCDEF"]}
CUBE = ROWS.value_counts().sort_index().to_numpy().reshape(2, 2, 6)


@pytest.mark.parametrize(
    ("table", "more", "frame"),
    [
        (ROWS, {}, pd.DataFrame),
        (ROWS.astype("category"), {}, pd.DataFrame),
        (pl.from_pandas(ROWS), {}, pl.DataFrame),
        (pl.from_pandas(ROWS).cast(pl.Categorical), {}, pl.DataFrame),
        (pa.Table.from_pandas(UCB), {"count": "Freq"}, pa.Table),
        (UCB.to_dict("list"), {"count": "Freq"}, pl.DataFrame),
        (ROWS.value_counts(), {}, pd.DataFrame),
        (
            pd.crosstab(
                [ROWS.Admit.array, ROWS.Gender.array],
                ROWS.Dept.array,
                rownames=["Admit", "Gender"],
                colnames=["Dept"],
            ),
            {},
            pd.DataFrame,
        ),
        (CUBE, {"levels": LEVELS}, pl.DataFrame),
        (np.asfortranarray(CUBE, np.float32), {"levels": LEVELS}, pl.DataFrame),
    ],
)
def test_every_form_of_the_data_gives_the_same_fit(table, more, frame):
    fit = cm.joint(table, order=2, **more)
    assert fit.distribution.levels == LEVELS
    assert_matches([fit.deviance, fit.fitted[0, 1, 0]], [20.20427532724, 529.2699189011], 1e-9)
    assert isinstance(fit.table(), frame)


def test_declared_levels_keep_their_order_and_an_unused_one_is_no_reference():
    table = UCB.assign(Gender=pd.Categorical(UCB.Gender, ["Other", "Male", "Female"]))
    fit = cm.joint(table, order=2, count="Freq")
    assert (fit.df, fit.emptied) == (5, [{"Gender": "Other"}])
    assert_matches(fit.deviance, 20.20427532724, 1e-9)
    plain = cm.joint(UCB, order=2, count="Freq").coefficients
    assert_matches(
        fit.coefficients["Admit:Gender=Rejected:Female"], -plain["Admit:Gender=Rejected:Male"], 1e-8
    )


def test_a_variable_in_no_margin_is_uniform_and_a_constant_one_changes_nothing():
    fit = cm.joint(
        UCB.assign(year=1973), ["Admit:year"], count="Freq", variables=["Dept", "year", "Admit"]
    )
    assert_matches(fit.fitted[:, 0], np.tile([1755 / 6, 2771 / 6], (6, 1)), 1e-14)
    assert fit.rank == 2
    assert_matches(
        cm.joint(UCB.assign(year=1973), order=2, count="Freq").deviance, 20.20427532724, 1e-9
    )


@pytest.mark.parametrize("offset", [0, 1e9])
@pytest.mark.parametrize("form", ["function", "column", "array", "table"])
def test_features_add_columns_to_the_regression(form, offset):
    table = data("datasets/occupationalStatus")
    table["score"] = table.origin * table.destination + offset
    feature = {
        "function": lambda origin, destination: origin * destination + offset,
        "column": "score",
        "array": np.outer(range(1, 9), range(1, 9)) + offset,
        "table": table[["destination", "origin", "score"]],
    }[form]
    fit = cm.joint(table, ["origin", "destination"], count="Freq", features={"uniform": feature})
    x = np.column_stack(
        [indicators((8, 8), [[0], [1]]), np.outer(range(1, 9), range(1, 9)).ravel()]
    )
    fitted, coefficients = poisson_regression(fit.observed.ravel(), x)
    variance = np.linalg.pinv(x.T @ (x * fitted[:, None]), 1e-13, hermitian=True)[-1, -1]
    assert_matches(fit.fitted.ravel(), fitted, 1e-8)
    assert_matches(
        [fit.coefficients["uniform"], fit.stderr["uniform"]],
        [coefficients[-1], variance**0.5],
        1e-8,
    )
    assert fit.df == 48
    assert fit.test(cm.joint(table, ["origin", "destination"], count="Freq")).df == 1


def test_a_feature_that_repeats_the_margins_has_no_estimate():
    fit = cm.joint(UCB, order=2, count="Freq", features={"male": lambda Gender: Gender == "Male"})
    assert (fit.df, fit.undetermined) == (5, ["Gender=Male", "male"])


def test_features_alone_give_the_dice():
    table = pd.DataFrame({"x": range(1, 7), "n": [0, 0, 0, 1, 1, 0]})
    fit = cm.joint(table, count="n", features={"mean": lambda x: x})
    assert_matches(fit.coefficients["mean"], 0.371048938081, 1e-9)


@pytest.mark.parametrize(
    "zeros",
    [
        {"Class": "Crew", "Age": "Child"},
        [{"Class": ["crew "], "Age": "Child", "Sex": sex} for sex in ("Male", "Female")],
        lambda Class, Age: (Class == "Crew") & (Age == "Child"),
        lambda **cell: (cell["Class"] == "Crew") & (cell["Age"] == "Child"),
    ],
)
def test_structural_zeros_in_every_form(zeros):
    fit = cm.joint(TITANIC, order=2, count="Freq", zeros=zeros)
    assert (fit.df, fit.emptied) == (10, [])
    assert_matches(fit.deviance, 116.5880330072, 1e-9)


def test_smoothing_adds_the_same_to_every_possible_cell():
    zeros = {"Class": "Crew", "Age": "Child"}
    fit = cm.joint(TITANIC, order=3, count="Freq", smoothing=14, zeros=zeros)
    padded = cm.joint(TITANIC.assign(Freq=TITANIC.Freq + 0.5), order=3, count="Freq", zeros=zeros)
    assert_matches(fit.distribution.probabilities, padded.distribution.probabilities, 1e-8)
    assert fit.total == 2201
    with pytest.raises(cm.InputError, match="smoothing has no standard errors"):
        fit.stderr  # noqa: B018


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_a_penalty_on_interactions_matches_a_general_optimiser(l1_ratio):
    counts = np.array([0, 7, 4, 9, 5, 3, 8, 0])
    fit = cm.joint(counts.reshape(2, 2, 2), order=2, alpha=1.5, l1_ratio=l1_ratio)
    a, b, c = np.indices((2, 2, 2)).reshape(3, 8)
    x = np.column_stack([a, b, c, a * b, a * c, b * c])

    def objective(parts):
        theta = parts[:6] - parts[6:]
        logs, reach = special.log_softmax(x @ theta), 1.5 * (np.arange(6) >= 3)
        slope = (36 * np.exp(logs) - counts) @ x + reach * (1 - l1_ratio) * theta
        value = reach @ (l1_ratio * (parts[:6] + parts[6:]) + (1 - l1_ratio) * theta**2 / 2)
        return value - counts @ logs, np.concat([slope, -slope]) + np.tile(reach, 2) * l1_ratio

    options = {"ftol": 0, "gtol": 1e-11}
    parts = optimize.minimize(
        objective, np.zeros(12), jac=True, bounds=[(0, None)] * 12, options=options
    ).x
    np.testing.assert_allclose(fit.coefficients, parts[:6] - parts[6:], atol=1e-6)
    assert "Penalty" in str(fit)
    assert fit.emptied == []


def test_a_population_has_each_fitted_count_rounded():
    fit = fit_case("titanic_all_pairs")
    people = fit.population(rng=1)
    counts = people.value_counts().sort_index().to_numpy()
    assert len(people) == 2201
    assert abs(counts - fit.fitted.ravel()).max() < 1


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: cm.joint(UCB, order=2), "give count='Freq'"),
        (lambda: cm.joint(UCB, ["Admit", "Dept"]), "give count='Freq'"),
        (lambda: cm.joint(UCB, ["Admit:Dpet"], count="Freq"), "Did you mean 'Dept'"),
        (lambda: cm.joint(UCB, [("Admit", "Admit")], count="Freq"), "named twice"),
        (lambda: cm.joint(UCB, ["Freq"], count="Freq"), "holds the counts"),
        (lambda: cm.joint(UCB, count="Freq"), "say what to match"),
        (lambda: cm.joint(UCB, order=0, count="Freq"), "order must be a whole number"),
        (lambda: cm.joint(UCB.assign(Freq=-UCB.Freq), order=1, count="Freq"), "not negative"),
        (lambda: cm.joint(ROWS.assign(Dept=None), order=1), "'Dept' must be filled in"),
        (lambda: cm.joint(ROWS, order=1, levels={"Dept": [*"ABCDE"]}), "no level 'F'"),
        (lambda: cm.joint(ROWS, order=1, levels={"dpt": [*"ABCDEF"]}), "no variable 'dpt'"),
        (lambda: cm.joint(np.ones((50, 4)), order=2), "use `ising`"),
        (lambda: cm.joint(CUBE, order=2, levels={"a": [1, 2]}), r"shape \(2, 2, 6\)"),
        (lambda: cm.joint(CUBE, order=2, prior=np.ones(3)), "table's shape"),
        (lambda: cm.joint(CUBE, order=2, prior=lambda x2: x2 - 1), "is -1 for x2=0"),
        (lambda: cm.joint(CUBE, order=2, zeros=lambda x2: x2 >= 0), "every observation"),
        (lambda: cm.joint(CUBE, order=1, features=[lambda x2: 1 / x2]), "finite, but is inf"),
        (lambda: cm.joint(CUBE, order=1, features=[lambda u: u]), "named after variables"),
        (lambda: cm.joint(long_form(CUBE), ["a"], count="count", features=["b"]), "one value"),
        (
            lambda: cm.joint(CUBE, order=2, method="pseudolikelihood", smoothing=1),
            "takes a penalty",
        ),
        (lambda: cm.joint(None, ["a"]), "must give figures"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(cm.InputError, match=cause):
        call()


@pytest.mark.parametrize("sites", [40, 400])
def test_a_model_that_is_too_large_is_refused_with_its_size(sites):
    rng = np.random.default_rng(0)
    rows = pl.DataFrame(rng.integers(2, size=(20, sites)))
    edges = [rng.choice(rows.columns, 2, replace=False).tolist() for _ in range(3 * sites)]
    with pytest.raises(cm.InputError, match=r"cells or more.*method='pseudolikelihood'"):
        cm.joint(rows, order=2) if sites == 40 else cm.joint(rows, edges)


def test_totals_in_a_crosstab_and_counts_that_overflow_are_refused():
    table = pd.crosstab(UCB["Admit"], UCB["Dept"], UCB["Freq"], aggfunc="sum", margins=True)
    with pytest.raises(cm.InputError, match="'All' of the table holds the totals"):
        cm.joint(table, order=1)
    with pytest.raises(cm.InputError, match="change their unit"):
        cm.joint(np.full((2, 2), 1e308), order=1)


def test_too_many_features_are_refused_before_they_are_all_tabulated():
    calls = []

    def feature(a, b):
        calls.append(1)
        return a * b

    levels = {"a": range(1024), "b": range(1024)}
    features = {f"f{number}": feature for number in range(513)}
    with pytest.raises(cm.InputError, match="513 features on 1,048,576 cells are too many"):
        cm.joint(np.ones((1024, 1024)), levels=levels, order=1, features=features)
    assert len(calls) < 10
