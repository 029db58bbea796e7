"""Joint models. An error is the worst miss of a margin, as a share of it, or of a moment."""

import json
import subprocess
import tempfile
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np
from harness import Contest, Timed, job, loosest
lazy from ipfn.ipfn import ipfn

import cumulant as cm

BENCHMARKS = Path(__file__).parents[1]
TOLERANCES = (1e-6, 1e-7, 1e-8, 1e-9, 1e-10, 1e-12)


def summed(table, margin):
    return table.sum(tuple(axis for axis in range(table.ndim) if axis not in margin))


def worst_miss(margins, targets, table):
    pairs = zip(margins, targets, strict=True)
    return max(abs(summed(table, margin) / target - 1).max() for margin, target in pairs)


def with_ipfn(seed, margins, targets, tolerance):
    axes = [list(margin) for margin in margins]
    stops = {"convergence_rate": tolerance, "rate_tolerance": 0, "max_iteration": 9999}
    return ipfn(seed.copy(), targets, axes, **stops).iteration()


def all_pairs(shape, seed):
    """Ten observations a cell, with a random interaction for each pair of variables."""
    rng, margins = np.random.default_rng(seed), [*combinations(range(len(shape)), 2)]
    logs = np.zeros(shape)
    for margin in margins:
        logs += rng.normal(0, 0.3, [n if axis in margin else 1 for axis, n in enumerate(shape)])
    counts = rng.poisson(10 * np.exp(logs) / np.exp(logs).mean()).astype(np.float64)
    targets = [summed(counts, margin) for margin in margins]
    error, folder = partial(worst_miss, margins, targets), tempfile.TemporaryDirectory()

    def loglin(tolerance):
        files = [Path(folder.name) / name for name in ("counts", "fitted")]
        counts.tofile(files[0])
        command = ["Rscript", BENCHMARKS / "with_loglin.R", *files, *map(str, (tolerance, *shape))]
        seconds = float(subprocess.check_output(command))
        return Timed(np.fromfile(files[1]).reshape(shape), seconds)

    peers = {
        "R loglin": loosest(loglin, TOLERANCES, lambda timed: error(timed.answer), 1e-8),
        "ipfn": loosest(
            partial(with_ipfn, np.ones(shape), margins, targets), TOLERANCES, error, 1e-8
        ),
    }
    return Contest(lambda: cm.joint(counts, order=2).fitted, peers, error, 1e-8)


@job("All two-way margins, 1e6 cells in 6 variables", target=10)
def pairs(scale, seed):
    return all_pairs((10,) * 5 + (max(round(10 * scale), 2),), seed)


@job("The same in 3 variables", target=10)
def three_way(scale, seed):
    return all_pairs((100, 100, max(round(100 * scale), 2)), seed)


@job("Origin–destination table, 2,000 zones")
def trips(scale, seed):
    rng, zones = np.random.default_rng(seed), int(2000 * scale**0.5)
    places = rng.random(zones) + 1j * rng.random(zones)
    deterrence = np.exp(-10 * abs(places[:, None] - places))
    targets = [own / own.sum() * 1e6 for own in rng.gamma(2, size=(2, zones))]
    error = partial(worst_miss, [(0,), (1,)], targets)
    peer = loosest(partial(with_ipfn, deterrence, [(0,), (1,)], targets), TOLERANCES, error, 1e-8)
    return Contest(
        lambda: cm.joint(deterrence, dict(enumerate(targets))).fitted, {"ipfn": peer}, error, 1e-8
    )


def spin_samples(count, seed, size=20_000):
    """Gibbs draws from a spin glass."""
    rng = np.random.default_rng(seed)
    couplings = np.triu(rng.normal(0, 0.6 / count**0.5, (count, count)), 1)
    couplings, fields = couplings + couplings.T, rng.normal(0, 0.3, count)
    spins = rng.choice([-1.0, 1.0], (size, count))
    for site in np.tile(range(count), 30):
        pull = np.tanh(fields[site] + spins @ couplings[site])
        spins[:, site] = np.where(rng.uniform(-1, 1, size) < pull, 1, -1)
    return spins.astype(np.int64)


def our_ising(samples):
    fit = cm.ising(samples)
    return np.concat([fit.fields, fit.couplings[np.triu_indices(len(fit.fields), 1)]])


def moment_error(samples, parameters):
    count = samples.shape[1]
    upper, couplings = np.triu_indices(count, 1), np.zeros((count, count))
    couplings[upper] = parameters[count:]
    total, first, second = 0.0, 0.0, 0.0
    for start in range(0, 2**count, 2**16):
        numbers = np.arange(start, min(start + 2**16, 2**count))
        states = 2.0 * (numbers[:, None] >> np.arange(count) & 1) - 1
        weights = np.exp(((states @ couplings + parameters[:count]) * states).sum(axis=1))
        total, first = total + weights.sum(), first + weights @ states
        second = second + states.T @ (states * weights[:, None])
    misses = (
        first / total - samples.mean(axis=0),
        second / total - samples.T @ samples / len(samples),
    )
    return max(abs(miss).max() for miss in misses)


@job("Exact Ising model, 9 spins", target=100)
def nine_spins(scale, seed):
    samples, folder = spin_samples(9, seed), tempfile.TemporaryDirectory()

    def coniii(method):
        np.save(path := Path(folder.name) / "samples.npy", samples)
        python = BENCHMARKS.parent / ".venv-coniii/bin/python"
        printed = subprocess.check_output([python, BENCHMARKS / "with_coniii.py", path, method])
        parameters, seconds = json.loads(printed.splitlines()[-1])
        return Timed(np.array(parameters), seconds)

    peers = {f"ConIII {method}": partial(coniii, method) for method in ("krylov", "hybr")}
    return Contest(partial(our_ising, samples), peers, partial(moment_error, samples), 1e-8)


def against_sixteen(count, seed):
    samples = {size: spin_samples(size, seed) for size in (16, count)}

    def error(parameters):
        return moment_error(samples[16 if len(parameters) == 136 else count], parameters)

    peers = {"our own 16 spins": partial(our_ising, samples[16])}
    return Contest(partial(our_ising, samples[count]), peers, error, 1e-8)


@job("Exact Ising model, 20 spins", target=1 / 25)
def twenty_spins(scale, seed):
    return against_sixteen(20, seed)


@job("Exact Ising model, 24 spins", target=1 / 625)
def twenty_four_spins(scale, seed):
    return against_sixteen(24, seed)
