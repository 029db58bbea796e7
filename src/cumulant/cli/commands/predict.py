"""`cumulant predict`."""

import sys
from pathlib import Path
from typing import Any
lazy from json import dumps

lazy import numpy as np
lazy import polars as pl

from cumulant.cli.options import Decimal, Json
from cumulant.errors import InputError
lazy from cumulant.cli.classification import counted, frame, read_labels, scores
lazy from cumulant.discriminative.column_terms import Category, Number, Term
lazy from cumulant.discriminative.encoders import Columns, Indices
lazy from cumulant.discriminative.linear import LinearClassifier
lazy from cumulant.io import files
lazy from cumulant.io.header import Wanted
lazy from cumulant.io.reader import read_table
lazy from cumulant.io.saved import load
lazy from cumulant.io.svmlight import read_svmlight
lazy from cumulant.storage.atomic import write_atomically


def run(
    model: Path,
    file: Path,
    /,
    *,
    label: str | None = None,
    output: Path | None = None,
    probabilities: bool = False,
    overwrite: bool = False,
    decimal: Decimal = None,
    json: Json = False,
) -> None:
    """Predict the class of each row of a file with a saved classifier.

    Example: cumulant predict stars.model new.csv --output predicted.csv

    Parameters
    ----------
    model
        A file that cumulant train saved.
    file
        A table with the columns that the model was trained on, or an svmlight file.
    label
        The column of true labels, to report the accuracy and the log loss.
    output
        Where to write the table with the columns predicted and probability added.
    probabilities
        Add a column for the probability of every class.
    overwrite
        Allow the output to replace an input file, or columns of the same names.
    """
    classifier = load(model)
    if not isinstance(classifier, LinearClassifier):
        raise InputError(f"{model} holds a fit that is not a classifier")
    classes, encoder = classifier.classes_, classifier.encoder_
    spelled = [*map(str, classes.tolist())]
    names = ["predicted", "probability", *(f"P({name})" for name in spelled if probabilities)]
    if output:
        files.check_destination(output, "--output", [model, file], overwrite)

    table, labels = None, None
    if isinstance(encoder, Indices):
        if label is not None:
            raise InputError("--label is for tables, and this model reads svmlight files")
        rows, labels = read_svmlight(file, "This model reads svmlight files.")
        logs = classifier.predict_log_proba(rows)
    elif isinstance(encoder, Columns) and hasattr(classifier, "feature_names_in_"):
        levels = {str(term.column): _levels(term) for term in encoder.terms}
        wanted = [Wanted(name, "the model") for name in levels]
        table = read_table(file, [*wanted, *([Wanted(label, "--label")] if label else [])], decimal)
        if output:
            table.check_output(output, names, overwrite, [model])
        labels = read_labels(table, label, spelled) if label else None
        with table.naming_lines({f"column {name!r}": name for name in levels}):
            logs = classifier.predict_log_proba(frame(table, levels))
    else:
        raise InputError(
            f"the model in {model} was fitted to neither named columns nor an svmlight file, so "
            "a file cannot be matched to its features. Use it from Python, through cumulant.load."
        )

    chances, predicted = np.exp(logs), classes[logs.argmax(axis=1)]
    scored = None if labels is None else scores(classifier, logs, labels)
    words = pl.Series(spelled).gather(logs.argmax(axis=1))
    columns: dict[str, Any] = dict(
        zip(names, [words, chances.max(axis=1), *chances.T], strict=False)
    )
    if output and table is not None:
        for note in table.write(output, columns):
            print(f"note: {note}", file=sys.stderr)
    elif output:
        write_atomically(output, [pl.DataFrame(columns).write_csv().encode()])

    if json:
        report: dict[str, Any] = {"rows": len(logs), "classes": classes.tolist()}
        report["scores"] = scored and scored._asdict()
        if not output:
            report |= {"predicted": predicted.tolist(), "probabilities": chances.tolist()}
        print(dumps(report, default=str))
    elif output or scored:
        written = f"Wrote {counted(len(logs), 'prediction')} to {output}."
        closing = written if output else "Add --output FILE to save the predictions."
        print(f"{scored}\n\n{closing}" if scored else closing)
    else:
        print(pl.DataFrame(columns).write_csv(), end="")


def _levels(term: Term) -> list[str] | None:
    if isinstance(term, Number):
        return None
    return [*map(str, term.levels)] if isinstance(term, Category) else []
