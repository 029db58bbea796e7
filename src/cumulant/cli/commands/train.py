"""`cumulant train`."""

import unicodedata
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, NamedTuple
lazy from json import dumps

lazy from sklearn.base import clone

from cumulant import text
from cumulant.cli.options import Decimal, Json, Memory, Scheduler
from cumulant.errors import InputError
lazy from cumulant.cli.classification import (
    LABEL,
    WEIGHT,
    apart,
    feature_columns,
    label_column,
)
lazy from cumulant.cli.holdout import tested as held_out
lazy from cumulant.cli.progress import fitting
lazy from cumulant.discriminative.classifier import MaxentClassifier
lazy from cumulant.discriminative.validation import MaxentClassifierCV
lazy from cumulant.engine.likelihood import Penalty
lazy from cumulant.inputs.labels import plain
lazy from cumulant.io import files, numerals
lazy from cumulant.io.header import Wanted
lazy from cumulant.io.svmlight import read_svmlight
lazy from cumulant.io.table import Table
lazy from cumulant.report.scores import Scores, counted
lazy from cumulant.shards.base import Shards
lazy from cumulant.shards.files import open_table

_STRONGEST = 5
_COMPATIBLE = {
    ("--label", "--categories"),
    ("--words", "--features"),
    ("--categories", "--features"),
}
_WITH_UNIT = r"^[+-]?\p{Sc}? ?[+-]?[0-9][0-9.,]* ?[\p{Sc}\p{L}%°/]{0,5}$"


class _Data(NamedTuple):
    """If the `rows` are shards, the `labels` and `weights` name columns of them."""

    rows: Any
    labels: Any
    weights: Any = None
    words: Sequence[str] = ()


def run(
    file: Path,
    /,
    *,
    label: str | None = None,
    features: list[str] | None = None,
    ignore: list[str] | None = None,
    words: list[str] | None = None,
    categories: list[str] | None = None,
    weights: str | None = None,
    alpha: str = "1",
    l1_ratio: float = 0.0,
    balanced: bool = False,
    holdout: float = 0.2,
    output: Path | None = None,
    decimal: Decimal = None,
    memory: Memory = None,
    scheduler: Scheduler = None,
    json: Json = False,
) -> None:
    """Fit a maximum entropy classifier to a table or an svmlight file.

    Example: cumulant train examples/ces11.csv --label abortion --ignore id \\
        --output abortion.model

    Parameters
    ----------
    file
        A table with one example a row, or without --label an svmlight file.
    label
        The column to predict.
    features
        A column to predict from. Repeat the flag for more. The default is all the other columns.
    ignore
        A column to leave out, such as an identifier. Repeat the flag for more.
    words
        A column of text to use as a bag of words. Repeat the flag for more.
    categories
        A column of numbers to use as categories. Repeat the flag for more.
    weights
        The column that says how many times each row counts.
    alpha
        The strength of the penalty: 1 unless given, 0 for none, or auto to cross-validate it.
    l1_ratio
        The share of the penalty that is L1, from 0 (the default) to 1.
    balanced
        Give every class the same total weight.
    holdout
        The share of the rows that a second fit is tested on: 0.2 unless given, or 0 for no test.
    output
        Where to save the model, which is fitted to all the rows.
    """
    if not 0 <= holdout < 1:
        raise InputError(f"--holdout must be at least 0 and below 1, but is {holdout}")
    files.check_outputs({"--output": output}, [file])
    model = _model(alpha, l1_ratio)
    roles = {
        "--label": [label] if label is not None else [],
        "--weights": [weights] if weights is not None else [],
        "--ignore": ignore or [],
        "--words": words or [],
        "--categories": categories or [],
        "--features": features or [],
    }
    if label is None:
        if flags := [flag for flag, names in roles.items() if names]:
            raise InputError(
                f"{flags[0]} is for tables, so --label must name the column to predict"
            )
        data = _Data(*read_svmlight(file, "If it is a table, name the column to predict: --label."))
        located: Any = nullcontext()
        count = len(data.labels)
    else:
        wanted = [Wanted(name, flag) for flag, names in roles.items() for name in names]
        table = open_table(file, wanted, decimal, everything=not features)
        data = _from_table(table, {flag: [*map(table.column, roles[flag])] for flag in roles})
        located, count = table.naming_lines({"sample_weight": weights}), len(table)
        files.check_outputs({"--output": output}, table.paths)

    model.set_params(class_weight="balanced" if balanced else None, words=[*data.words] or None)
    with located, fitting("Fitting"):
        model.fit(data.rows, data.labels, data.weights)
    with fitting("Testing"):
        tested = held_out(clone(model), *data[:3], holdout) if holdout else None
    if output:
        model.save(output)
    report = _report(model, count, tested)
    if json:
        print(dumps(report))
    else:
        saved = (
            f"Saved the model to {output}." if output else "Add --output FILE to save the model."
        )
        print("\n\n".join([*_paragraphs(model, report, tested), saved]))


def _model(alpha: str, l1_ratio: float) -> Any:
    if alpha == "auto":
        return MaxentClassifierCV(l1_ratio=Penalty.of(1, l1_ratio).l1_ratio)
    try:
        strength = float(alpha)
    except ValueError:
        raise InputError(f"--alpha must be a number or auto, not {alpha!r}") from None
    return MaxentClassifier(**Penalty.of(strength, l1_ratio)._asdict())


def _from_table(table: Table, roles: dict[str, list[str]]) -> _Data:
    """The examples, given the columns that each flag names."""
    flags: dict[str, str] = {}
    for flag, names in roles.items():
        for name in names:
            first = flags.setdefault(name, flag)
            if first != flag and (first, flag) not in _COMPATIBLE:
                raise InputError(f"both {first} and {flag} name the column {name!r}")
    kinds = {name: flags.get(name, "--features") for name in table.columns}
    levels = {
        name: None if flag == "--features" and _is_quantity(table, name) else ()
        for name, flag in kinds.items()
        if flag in ("--features", "--words", "--categories")
    }
    if not levels:
        raise InputError(f"{table.path} has no column to predict from")
    columns = {LABEL: label_column(table, label := roles["--label"][0])}
    if label not in roles["--categories"]:
        _refuse_respellings(table, label)
    if roles["--weights"]:
        columns[WEIGHT] = table.later_numbers(roles["--weights"][0])
    advice = "Name a column in --categories if it is no quantity, or in --ignore to drop it."
    features = feature_columns(table, levels, advice)
    if isinstance(frame := table.frame(columns | features), Shards):
        return _Data(frame, LABEL, WEIGHT if WEIGHT in columns else None, roles["--words"])
    return _Data(*apart(frame), roles["--words"])


def _is_quantity(table: Table, name: str) -> bool:
    """Whether most of its values are numbers. With units they are too, but cannot be read."""
    if numerals.share_in(distinct := table.telling(name)) >= 0.5:
        return True
    return distinct.str.contains(_WITH_UNIT).sum() >= max(len(distinct) / 2, 5)


def _refuse_respellings(table: Table, name: str) -> None:
    """A slip such as `Spam` among `spam` would become a class of its own."""
    usual = dict[object, str]()
    for spelling, row in table.commonest(name).items():
        bare = unicodedata.normalize("NFKC", spelling).rstrip(".") or spelling
        if (other := usual.setdefault(plain(bare), spelling)) != spelling:
            raise InputError(
                f"the label {spelling!r} on {table.place(row)} looks like another spelling of "
                f"{other!r}. Spell them alike, or add --categories {name} if they are different "
                "classes."
            )


def _report(model: Any, rows: int, tested: Scores | str | None) -> dict[str, Any]:
    strongest = model.strongest_features(_STRONGEST)
    report = {
        "rows": rows,
        "features": model.coef_.shape[1],
        "classes": model.classes_.tolist(),
        "alpha": getattr(model, "alpha_", None) or model.alpha,
        "l1_ratio": model.l1_ratio,
        "log_likelihood": model.log_likelihood_,
        "objective": model.objective_,
        "gap": model.gap_,
        "held_out": tested._asdict() if isinstance(tested, tuple) else None,
        "strongest_features": {str(label): dict(named) for label, named in strongest.items()},
    }
    if inference := getattr(model, "inference_", None):
        report |= {"coefficients": dict(inference.coefficients), "stderr": dict(model.stderr())}
    return report


def _paragraphs(model: Any, report: dict[str, Any], tested: Scores | str | None) -> list[str]:
    size = (
        f"{counted(report['rows'], 'row')}, {counted(report['features'], 'feature')}, "
        f"{len(report['classes']):,} classes, alpha {text.number(report['alpha'])}"
    )
    if "stderr" in report:
        paragraphs = [size, model.summary()]
    else:
        lines = [
            f"  {label}: {', '.join(names) or 'none'}"
            for label, names in report["strongest_features"].items()
        ]
        if (hidden := len(lines) - text.MOST_ROWS) > 0:
            lines[text.MOST_ROWS :] = [f"  ... {hidden:,} more"]
        figures = (
            f"log-likelihood {text.number(model.log_likelihood_)}, objective "
            f"{text.number(model.objective_)}, duality gap {text.number(model.gap_, 2)}"
        )
        paragraphs = [size, "\n".join(["Strongest features", *lines]), figures]
    if tested:
        paragraphs.append(f"{'No test' if isinstance(tested, str) else 'Held out'}: {tested}")
    return paragraphs
