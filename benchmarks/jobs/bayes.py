"""Naive Bayes: a fit, then a prediction for every row.

An error is the share of rows given a class that scikit-learn's scores put 1e-6 or more behind.
"""

from functools import partial

import numpy as np
import pandas as pd
from harness import Contest, job
from scipy import sparse
from sklearn.datasets import load_iris
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, GaussianNB, MultinomialNB

import cumulant as cm

CLASSES = 5
PEERS = {
    cm.Normal: partial(GaussianNB, var_smoothing=0),
    cm.Categorical: CategoricalNB,
    cm.Bernoulli: BernoulliNB,
    cm.Multinomial: MultinomialNB,
}


def contest(family, x, y, only=None):
    """With `only`, the models are fitted beforehand and those rows are predicted."""
    ours, peer = cm.GenerativeClassifier(family), PEERS[family]()
    scores = peer.fit(x, y).predict_joint_log_proba(x if only is None else only)

    def call(model):
        if only is None:
            return lambda: model.fit(x, y).predict(x)
        return partial(model.fit(x, y).predict, only)

    def error(labels):
        chosen = scores[np.arange(len(scores)), np.searchsorted(peer.classes_, labels)]
        return np.mean(scores.max(axis=1) - chosen >= 1e-6)

    return Contest(call(ours), {"scikit-learn": call(peer)}, error, 0)


def dense(family, rows, columns, form, scale, seed):
    rng = np.random.default_rng(seed)
    y = rng.integers(CLASSES, size=max(int(rows * scale), 500))
    p = rng.uniform(0.2, 0.6, (CLASSES, columns))[y]
    if family is cm.Normal:
        x = rng.normal(p)
    elif family is cm.Multinomial:
        x = rng.poisson(3 * p).astype(np.float64)
    else:
        x = rng.binomial(1 if family is cm.Bernoulli else 4, p)
    return contest(family, form(x), y)


def words(family, scale, seed):
    """Texts of 30 words from a vocabulary of 50,000 with Zipf's frequencies, in 20 classes."""
    rng, rows, size = np.random.default_rng(seed), max(int(1e6 * scale), 500), 50_000
    y = rng.integers(20, size=rows)
    ranks = (size ** rng.random((rows, 30))).astype(np.int32)
    ranks[:, :5] = (ranks[:, :5] + 100 * y[:, None]) % size
    starts = np.arange(0, ranks.size + 1, 30, dtype=np.int32)
    x = sparse.csr_array((np.ones(ranks.size), ranks.ravel(), starts), shape=(rows, size))
    x.sum_duplicates()
    return contest(family, x.sign() if family is cm.Bernoulli else x, y)


for family in PEERS:
    name, title = family.__name__.lower(), f"Naive Bayes, {family.__name__}"
    for suffix, words_for, *shape in (
        ("", "1e6 × 20", 10**6, 20, np.asarray),
        ("_frame", "1e6 × 20 in pandas", 10**6, 20, pd.DataFrame),
        ("_wide", "5e4 × 1,000", 50_000, 1000, np.asarray),
    ):
        job(f"{title}, {words_for}", name=name + suffix)(partial(dense, family, *shape))
    if family in (cm.Bernoulli, cm.Multinomial):
        job(f"{title}, sparse 1e6 × 50,000", name=f"{name}_sparse")(partial(words, family))


@job("Naive Bayes, iris", target=1)
def iris(scale, seed):
    return contest(cm.Normal, *load_iris(return_X_y=True))


@job("Naive Bayes, predict one row", target=1)
def one_row(scale, seed):
    x, y = load_iris(return_X_y=True)
    return contest(cm.Normal, x, y, only=x[:1])
