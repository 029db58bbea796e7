import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, StratifiedKFold, cross_validate

import cumulant as cm
from cumulant.engine.classes.loss import LogLoss


def noisy(classes=3):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(90, 8))
    return x, (x[:, :classes] * 1.5 + rng.gumbel(size=(90, classes))).argmax(axis=1)


@pytest.mark.parametrize("classes", [2, 3])
def test_scores_are_those_of_cold_fits_by_scikit_learn(classes):
    x, y = noisy(classes)
    folds = StratifiedKFold(3)
    model = cm.MaxentClassifierCV([0.1, 100, 3], cv=folds).fit(x, y)
    assert model.alphas_.tolist() == [100, 3, 0.1]
    for alpha, losses, hits in zip(
        model.alphas_, model.log_losses_, model.accuracies_, strict=True
    ):
        peer = LogisticRegression(alpha=alpha, solver="newton-cholesky", tol=1e-11)
        found = cross_validate(peer, x, y, cv=folds, scoring=["neg_log_loss", "accuracy"])
        np.testing.assert_allclose(losses, -found["test_neg_log_loss"], rtol=1e-7)
        np.testing.assert_allclose(hits, found["test_accuracy"])
    assert model.alpha_ == 3
    assert (model.coef_ == cm.MaxentClassifier(3).fit(x, y).coef_).all()


@pytest.mark.parametrize(("classes", "l1_ratio"), [(2, 0), (3, 0), (3, 1)])
def test_tall_folds_take_few_passes_and_score_as_cold_fits(classes, l1_ratio, monkeypatch):
    rng, passes, at = np.random.default_rng(0), [], LogLoss.rounded_at
    x = rng.normal(size=(40_000, 3))
    y = (x[:, :classes] + rng.gumbel(size=(len(x), classes))).argmax(axis=1)
    x, splits = x + 1000, [*StratifiedKFold(4).split(x, y)]
    with monkeypatch.context() as patch:
        patch.setattr(LogLoss, "rounded_at", lambda *given: passes.append(1) or at(*given))
        model = cm.MaxentClassifierCV([1000, 100, 10], l1_ratio=l1_ratio, cv=splits).fit(x, y)
    assert len(passes) < 3 * model.log_losses_.size
    train, test = splits[-1]
    cold = cm.MaxentClassifier(100, l1_ratio=l1_ratio).fit(x[train], y[train])
    loss = -cold.log_likelihood(x[test], y[test]) / len(test)
    assert model.log_losses_[1, -1] == pytest.approx(loss, rel=1e-6)


@pytest.mark.parametrize(("l1_ratio", "power"), [(0, 2), (1, 1)])
def test_the_default_path_brackets_its_best_on_any_scale(l1_ratio, power):
    x, y = noisy()
    plain = cm.MaxentClassifierCV(l1_ratio=l1_ratio, cv=3).fit(x, y)
    assert plain.alphas_[0] > plain.alpha_ > plain.alphas_[-1]
    for scale in (1e-5, 1e5):
        scaled = cm.MaxentClassifierCV(l1_ratio=l1_ratio, cv=3).fit(x * scale, y)
        assert scaled.alpha_ == pytest.approx(plain.alpha_ * scale**power)


def test_the_path_goes_on_past_a_huge_useless_column():
    x, y = noisy()
    x[:, -1] *= 1e5
    assert cm.MaxentClassifierCV(cv=3).fit(x, y).alpha_ < 30


def test_the_path_ends_when_separable_rows_leave_nothing_to_gain():
    x = np.repeat([[-1.0], [1.0]], 30, axis=0)
    model = cm.MaxentClassifierCV(cv=2).fit(x, x[:, 0])
    assert 1e-6 < model.log_losses_.min() < 1e-4


def test_accuracy_picks_the_strongest_of_the_best():
    x = np.repeat([[-1.0], [1.0]], 6, axis=0)
    chosen = [
        cm.MaxentClassifierCV([10, 1], cv=2, scoring=scoring).fit(x, x[:, 0]).alpha_
        for scoring in ("accuracy", "log_loss")
    ]
    assert chosen == [10, 1]


def test_a_class_with_one_row_is_kept():
    x, y = noisy()
    y[0] = 7
    model = cm.MaxentClassifierCV([1, 10], cv=3).fit(x, y)
    assert model.classes_.tolist() == [0, 1, 2, 7]
    assert np.isfinite(model.log_losses_).all()


def test_hard_labels_given_as_probabilities_score_the_same():
    x, y = noisy()
    hard, soft = (cm.MaxentClassifierCV([1, 10], cv=3).fit(x, one) for one in (y, np.eye(3)[y]))
    np.testing.assert_allclose(soft.log_losses_, hard.log_losses_, rtol=1e-8)


def test_a_saved_model_keeps_its_path(tmp_path):
    x, y = noisy()
    model = cm.MaxentClassifierCV([1, 10], cv=GroupKFold(3)).fit(x, y, groups=np.arange(90) // 9)
    model.save(tmp_path / "model")
    loaded = cm.load(tmp_path / "model")
    assert (loaded.alpha_, loaded.cv) == (model.alpha_, 3)
    assert (loaded.log_losses_ == model.log_losses_).all()
    assert (loaded.predict_proba(x) == model.predict_proba(x)).all()


@pytest.mark.parametrize(
    ("options", "groups", "message"),
    [
        ({"cv": 1}, None, "cv must be from 2"),
        ({"alphas": [1, 0]}, None, "alphas must be above 0"),
        ({"scoring": "logloss"}, None, "Did you mean 'log_loss'"),
        ({}, np.arange(90), "GroupKFold"),
    ],
)
def test_bad_settings_are_named(options, groups, message):
    with pytest.raises(cm.InputError, match=message):
        cm.MaxentClassifierCV(**options).fit(*noisy(), groups=groups)
