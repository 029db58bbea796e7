"""Maximum entropy on finite supports. An error is the worst miss, in standard deviations."""

import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from harness import Contest, Timed, job, loosest
lazy from scipy_maxentropy import maxentropy

import cumulant as cm

BENCHMARKS = Path(__file__).parents[1]


def tilted_normals(rows, columns, seed):
    """Independent normal features, and probabilities that lean 0.7 standard deviations one way."""
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(int(rows), columns))
    lean = np.exp(features @ rng.normal(scale=0.7 / np.sqrt(columns), size=columns))
    return features, lean / lean.sum()


def against_scipy_maxentropy(features, targets):
    spread = features.std(axis=0)

    def ours():
        fit = cm.maxent(range(len(features)), [cm.E(features) == targets])
        return fit.distribution.probabilities

    def peer(algorithm, tolerance):
        model = maxentropy.Model()
        model.F, model.avegtol, model.tol = features.T, tolerance, tolerance
        model.fit(targets, algorithm)
        return model.pmf()

    def error(p):
        return max(abs((p @ features - targets) / spread).max(), abs(p.sum() - 1))

    # Its L-BFGS-B raises NotImplementedError, and its other methods use no gradient.
    peers = {
        f"scipy-maxentropy {name}": loosest(partial(peer, name), (1e-7, 1e-8, 1e-9), error, 1e-8)
        for name in ("BFGS", "CG")
    }
    return Contest(ours, peers, error, 1e-8)


@job("The die")
def die(scale, seed):
    return against_scipy_maxentropy(np.arange(1.0, 7)[:, None], np.array([4.5]))


@job("Maximum entropy, 1e6 points × 50 features")
def dense(scale, seed):
    features, p = tilted_normals(1e6 * scale, 50, seed)
    return against_scipy_maxentropy(features, p @ features)


@job("The same, correlated and badly scaled", target=20)
def hard(scale, seed):
    features, p = tilted_normals(1e6 * scale, 50, seed)
    features = (features[:, :1] + 0.3 * features) * np.geomspace(0.01, 100, 50)
    return against_scipy_maxentropy(features, p @ features)


@job("1e4 points, 20 inequalities", target=100)
def inequalities(scale, seed):
    features, p = tilted_normals(1e4 * scale, 20, seed)
    limits = p @ features
    folder = tempfile.TemporaryDirectory()
    np.savez(Path(folder.name) / "problem.npz", features=features, limits=limits)

    def ours():
        fit = cm.maxent(range(len(features)), [cm.E(features) >= limits])
        return fit.distribution.probabilities

    def cvxpy(solver):
        python = BENCHMARKS.parent / ".venv-cvxpy/bin/python"
        command = [python, BENCHMARKS / "with_cvxpy.py", Path(folder.name) / "problem.npz", solver]
        p, seconds = json.loads(subprocess.check_output(command))
        return Timed(np.array(p), seconds)

    def error(p):
        """The worst miss, or the distance in nats from the bound that p's multipliers give."""
        p = np.maximum(p, 1e-300)
        design = np.column_stack([features, np.ones(len(p))])
        theta = np.maximum(np.linalg.lstsq(design, np.log(p))[0][:-1], 0)
        bound = np.log(np.exp(features @ theta).sum()) - theta @ limits
        return max((limits - p @ features).max(), abs(bound + p @ np.log(p)))

    peers = {f"cvxpy {solver}": partial(cvxpy, solver) for solver in ("Clarabel", "SCS")}
    return Contest(ours, peers, error, 1e-8)


@job("The die as a whole command", target=1)
def command(scale, seed):
    program = [Path(sys.executable).with_name("cumulant"), "maxent", "--support", "1..6"]

    def error(output):
        return abs(json.loads(output)["probabilities"] @ np.arange(1, 7) - 4.5) if output else 0

    importing = [sys.executable, "-c", "import scipy.stats"]
    return Contest(
        partial(subprocess.check_output, [*program, "E[x] = 4.5", "--json"]),
        {"`import scipy.stats`": partial(subprocess.check_output, importing)},
        error,
        1e-8,
    )
