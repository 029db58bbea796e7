"""Raking. An error is the worst relative miss of a margin."""

import contextlib
import io

import numpy as np
from harness import Contest, job, loosest
lazy import pandas as pd
lazy import polars as pl
lazy import svy
lazy import weightipy
lazy from ipfn.ipfn import ipfn

import cumulant as cm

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


def raking(table, margins):
    codes = [table[name].cat.codes.to_numpy() for name in margins]
    shares = [np.array(list(margin.values())) for margin in margins.values()]
    frame = pl.from_pandas(table).with_columns(base=1.0)

    def error(weights):
        pairs = zip(codes, shares, strict=True)
        return max(abs(np.bincount(c, weights) / weights.sum() / s - 1).max() for c, s in pairs)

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
        "weightipy": loosest(with_weightipy, range(1, 100), error, 1e-8),
        "svy": loosest(with_svy, TOLERANCES, error, 1e-8),
    }
    if np.prod([len(margin) for margin in shares]) < 1e6:  # ipfn works on the full table of cells
        peers["ipfn"] = loosest(with_ipfn, TOLERANCES, error, 1e-8)
    return Contest(lambda: cm.reweight(table, margins).weights, peers, error, 1e-8)


@job("Rake 1e6 rows, 8 variables", target=10)
def large(scale, seed):
    return raking(*survey(1e6 * scale, (2, 3, 4, 5, 6, 10, 20, 50), seed))


@job("Rake 2,000 rows, 5 variables")
def small(scale, seed):
    return raking(*survey(2000, (2, 3, 4, 5, 6), seed))
