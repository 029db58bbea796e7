"""Weights. An error is the worst miss: relative for a margin or a bound, and in sds for a mean."""

import contextlib
import io
import subprocess
from pathlib import Path

import numpy as np
from harness import Contest, Timed, job, loosest, scratch
lazy import empirical_calibration
lazy import entropy_pooling
lazy import pandas as pd
lazy import polars as pl
lazy import svy
lazy import weightipy
lazy from ipfn.ipfn import ipfn

import cumulant as cm

EIGHT = (2, 3, 4, 5, 6, 10, 20, 50)
TOLERANCES = (1e-6, 1e-7, 1e-8, 1e-9, 1e-10, 1e-12)


def survey(rows, levels, seed):
    """Correlated categorical columns, and target shares about 20% away from their own."""
    rng = np.random.default_rng(seed)
    trait = rng.normal(size=int(rows))
    table, margins = pd.DataFrame(), {}
    for position, count in enumerate(levels):
        answer = 0.6 * trait + 0.8 * rng.normal(size=len(trait))
        shares = rng.dirichlet([20.0] * count)
        labels = [f"level{i}" for i in range(count)]
        cuts = np.quantile(answer, shares.cumsum()[:-1])
        table[f"v{position}"] = pd.Categorical.from_codes(np.digitize(answer, cuts), labels)
        shares *= rng.lognormal(sigma=0.2, size=count)
        margins[f"v{position}"] = dict(zip(labels, (shares / shares.sum()).tolist(), strict=True))
    return table, margins


def margin_error(table, margins):
    codes = [table[name].cat.codes.to_numpy() for name in margins]
    shares = [np.array(list(margin.values())) for margin in margins.values()]

    def error(weights):
        pairs = zip(codes, shares, strict=True)
        return max(abs(np.bincount(c, weights) / weights.sum() / s - 1).max() for c, s in pairs)

    return error


def sweeps_needed(table, margins):
    """The first sweep of plain raking that is accurate enough. weightipy has no tolerance."""
    weights, error = np.ones(len(table)), margin_error(table, margins)
    sweeps = 0
    while error(weights) > 1e-8:
        sweeps += 1
        for name, margin in margins.items():
            codes = table[name].array.codes
            weights *= (list(margin.values()) / np.bincount(codes, weights))[codes]
    return sweeps


def raking(table, margins, text=False):
    shares = [np.array(list(margin.values())) for margin in margins.values()]
    error, sweeps = margin_error(table, margins), sweeps_needed(table, margins)
    if text:
        table = table.astype(str)
    frame = pl.from_pandas(table).with_columns(base=1.0)

    def with_weightipy(sweeps):
        scheme = weightipy.scheme_from_dict(margins, rim_params={"max_iterations": sweeps})
        with contextlib.redirect_stdout(io.StringIO()):
            return weightipy.weight(table, scheme).to_numpy()

    sample = svy.Sample(frame, svy.Design(wgt="base"))

    def with_svy(tolerance):
        raked = sample.weighting.rake(shares=margins, tol=tolerance, max_iter=1000)
        return raked.data["rk_wgt"].to_numpy()

    def with_ipfn(tolerance):
        shape = [len(margin) for margin in shares]
        cells = np.ravel_multi_index([table[name].array.codes for name in margins], shape)
        counts = np.bincount(cells, minlength=np.prod(shape))
        axes = [[axis] for axis in range(len(shape))]
        start = counts.reshape(shape).astype(float)
        fitted = ipfn(start, shares, axes, convergence_rate=tolerance, rate_tolerance=0).iteration()
        return fitted.ravel()[cells] / counts[cells]

    peers = {
        "weightipy": loosest(with_weightipy, range(sweeps, sweeps + 3), error, 1e-8),
        "svy": loosest(with_svy, TOLERANCES, error, 1e-8),
    }
    if np.prod([len(margin) for margin in shares]) < 1e6:  # ipfn works on the full table of cells
        peers["ipfn"] = loosest(with_ipfn, TOLERANCES, error, 1e-8)
    return Contest(lambda: cm.reweight(table, margins).weights, peers, error, 1e-8)


@job("Rake 1e6 rows, 8 variables", target=10)
def large(scale, seed):
    return raking(*survey(1e6 * scale, EIGHT, seed))


@job("Rake 2,000 rows, 5 variables")
def small(scale, seed):
    return raking(*survey(2000, (2, 3, 4, 5, 6), seed))


@job("Rake 1e5 rows, 5 variables, against R")
def against_r(scale, seed):
    table, margins = survey(1e5 * scale, levels := (2, 3, 4, 5, 6), seed)
    folder, error = scratch(), margin_error(table, margins)
    np.array([table[name].array.codes for name in margins], np.int32).tofile(folder / "codes")
    np.concat([[*margin.values()] for margin in margins.values()]).tofile(folder / "shares")

    def with_survey(tolerance):
        script = Path(__file__).parents[1] / "with_survey.R"
        command = ["Rscript", script, folder, *map(str, (len(table), tolerance, *levels))]
        seconds = float(subprocess.check_output(command))
        return Timed(np.fromfile(folder / "weights"), seconds)

    peer = loosest(with_survey, TOLERANCES, lambda timed: error(timed.answer), 1e-8)
    return Contest(lambda: cm.reweight(table, margins).weights, {"R survey": peer}, error, 1e-8)


@job("Rake 1e7 rows, 8 variables", target=10)
def larger(scale, seed):
    return large(10 * scale, seed)


@job("Rake 1e6 rows, 8 columns of text", target=10)
def text(scale, seed):
    return raking(*survey(1e6 * scale, EIGHT, seed), text=True)


@job("Rake 1e6 rows, 5,000 levels", target=20)
def levels(scale, seed):
    return raking(*survey(1e6 * scale, (2, 6, 20, max(int(5000 * min(scale, 1)), 2)), seed))


@job("Rake 1e6 rows, 8 variables, within bounds", target=10)
def bounded(scale, seed):
    table, margins = survey(1e6 * scale, EIGHT, seed)
    lower, upper = np.quantile(cm.reweight(table, margins).weights, [0.02, 0.98])
    miss = margin_error(table, margins)
    sample = svy.Sample(pl.from_pandas(table).with_columns(base=1.0), svy.Design(wgt="base"))

    def error(weights):
        return max(miss(weights), weights.max() / upper - 1, 1 - weights.min() / lower)

    # svy trims and rakes in turn, which meets the same targets with weights that are less near.
    def with_svy(tolerance):
        trimming = svy.TrimConfig(upper=upper, lower=lower, max_iter=1000)
        raked = sample.weighting.rake(
            shares=margins, tol=tolerance, trimming=trimming, on_nonconvergence="ignore"
        )
        return raked.data["rk_wgt"].to_numpy()

    return Contest(
        lambda: cm.reweight(table, margins, bounds=(lower, upper)).weights,
        {"svy": loosest(with_svy, TOLERANCES[2:], error, 1e-8)},
        error,
        1e-8,
    )


@job("Rake 200 replicates of 20,000 rows, 5 variables", target=20)
def replicates(scale, seed):
    table, margins = survey(max(20_000 * scale, 2000), (2, 3, 4, 5, 6), seed)
    names = [f"r{number}" for number in range(1, 201)]
    draws = np.random.default_rng(seed).poisson(size=(len(names), len(table))).astype(float)
    frame = pl.from_pandas(table).with_columns(*map(pl.Series, names, draws, strict=True), base=1.0)
    design = svy.Design(wgt="base", rep_wgts=svy.BootstrapWgts(prefix="r", n_reps=len(names)))
    sample, miss = svy.Sample(frame, design), margin_error(table, margins)

    def error(columns):
        return max(miss(np.asarray(column)) for column in columns)

    def with_svy(tolerance):
        raked = sample.weighting.rake(shares=margins, tol=tolerance, max_iter=1000).data
        return [raked[f"rk_wgt{name[1:]}"] for name in names]

    def ours():
        return cm.reweight(frame, margins).replicates(names, scale=1 / len(names)).weights.T

    return Contest(ours, {"svy": loosest(with_svy, TOLERANCES, error, 1e-8)}, error, 1e-8)


@job("Balance 2e5 controls, 50 covariates", target=10)
def balance(scale, seed):
    rng = np.random.default_rng(seed)
    controls = rng.normal(size=(int(2e5 * scale), 50))
    treated = rng.normal(size=(len(controls) // 10, 50)) + rng.normal(scale=0.1, size=50)
    table = pl.DataFrame(np.vstack([controls, treated]))
    names, target = table.columns, treated.mean(axis=0)
    table = table.with_columns(treat=pl.int_range(pl.len()) >= len(controls))

    def with_empirical_calibration():
        entropy = empirical_calibration.Objective.ENTROPY
        return empirical_calibration.calibrate(controls, treated, objective=entropy)[0]

    return Contest(
        lambda: cm.balance(table, "treat", names).weights[: len(controls)],
        {"empirical_calibration": with_empirical_calibration},
        lambda weights: abs(weights @ controls / weights.sum() - target).max(),
        1e-8,
    )


@job("Pool 1e5 scenarios, 20 views", target=3)
def pool(scale, seed):
    rng = np.random.default_rng(seed)
    count = int(1e5 * scale)
    gains = 0.8 * rng.normal(size=(20, count)) + 0.6 * rng.normal(size=count)
    views = rng.normal(scale=0.1, size=20)  # ten means, then ten limits above means
    prior = np.full((count, 1), 1 / count)
    equal = np.vstack([np.ones(count), gains[:10]]), np.append(1, views[:10])[:, None]

    def error(probabilities):
        misses = gains @ probabilities / probabilities.sum() - views
        return max(abs(misses[:10]).max(), misses[10:].max())

    def with_entropy_pooling(method):
        return lambda: entropy_pooling.ep(prior, *equal, gains[10:], views[10:, None], method)[:, 0]

    def ours():
        lower = np.where(np.arange(20) < 10, views, -np.inf)
        return cm.pool(None, cm.E(gains.T).between(lower, views)).probabilities

    peers = {f"entropy-pooling {m}": with_entropy_pooling(m) for m in ("TNC", "L-BFGS-B")}
    return Contest(ours, peers, error, 1e-8)
