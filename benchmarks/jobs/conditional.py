"""Conditional logit models of long tables."""

import numpy as np
import pandas as pd
from harness import Contest, job
from scipy import special
from xlogit import MultinomialLogit

import cumulant as cm


def simulated(cases, alternatives, features, seed):
    """A long table of logit choices, and its features by case, alternative and column."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(cases, alternatives, features))
    utility = x @ rng.normal(scale=0.5, size=features) + rng.gumbel(size=(cases, alternatives))
    table = pd.DataFrame(x.reshape(-1, features)).add_prefix("x")
    table["case"] = np.repeat(np.arange(cases), alternatives)
    table["alternative"] = np.tile(np.arange(alternatives), cases)
    table["chosen"] = (utility == utility.max(axis=1, keepdims=True)).ravel()
    return table, x


def contest(cases, alternatives, features, seed):
    table, x = simulated(max(int(cases), 200), alternatives, features, seed)
    names = [f"x{column}" for column in range(features)]
    observed = x.reshape(-1, features)[table["chosen"]].sum(axis=0)

    def ours():
        fit = cm.conditional(table, case="case", chosen="chosen", features=names)
        return np.asarray(fit.coefficients), np.asarray(fit.stderr)

    def xlogit():
        model = MultinomialLogit()
        model.fit(
            table[names], table["chosen"], names, table["alternative"], table["case"], verbose=0
        )
        return model.coeff_, model.stderr

    def error(answer):
        """How far the objective is above its minimum, relatively, by Newton's decrement."""
        coefficients, stderr = answer
        scores = x @ coefficients
        p = special.softmax(scores, axis=1)
        means = np.einsum("ca,caj->cj", p, x)
        centred = ((x - means[:, None]) * np.sqrt(p)[..., None]).reshape(-1, features)
        covariance, gradient = np.linalg.inv(centred.T @ centred), means.sum(axis=0) - observed
        if not np.allclose(stderr, np.sqrt(covariance.diagonal()), rtol=1e-3, atol=0):
            return np.inf
        objective = special.logsumexp(scores, axis=1).sum() - observed @ coefficients
        return gradient @ covariance @ gradient / 2 / objective

    return Contest(ours, {"xlogit": xlogit}, error, tolerance=1e-6)


@job("Choices, 1e5 × 5 × 10, with standard errors", target=10)
def choices(scale, seed):
    return contest(100_000 * scale, 5, 10, seed)


@job("Choices, 2,000 × 100 × 30, with standard errors")
def wide_choices(scale, seed):
    return contest(2_000 * scale, 100, 30, seed)


@job("Choices, 200 × 4 × 5, with standard errors")
def few_choices(scale, seed):
    return contest(200 * scale, 4, 5, seed)
