"""`cumulant predict`."""

import sys
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple
lazy from json import dumps

lazy import numpy as np
lazy import polars as pl

from cumulant import text
from cumulant.cli.options import Decimal, Json, Memory, Scheduler
from cumulant.errors import InputError
lazy from cumulant.cli.classification import (
    LABEL,
    apart,
    label_column,
)
lazy from cumulant.cli.predictors import Unseen, columns_for, unseen_levels
lazy from cumulant.discriminative.encoders import Columns, Indices
lazy from cumulant.io import files, formats
lazy from cumulant.io.header import Wanted
lazy from cumulant.io.saved import load
lazy from cumulant.io.source import write_columns
lazy from cumulant.io.svmlight import read_svmlight
lazy from cumulant.report.scores import Tally, counted
lazy from cumulant.shards.base import Shards, added
lazy from cumulant.shards.budget import too_large
lazy from cumulant.shards.files import open_table
lazy from cumulant.shards.rowsets import Rowset
lazy from cumulant.shards.streamed import Streamed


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
    memory: Memory = None,
    scheduler: Scheduler = None,
    json: Json = False,
) -> None:
    """Predict the class of each row of a file with a saved classifier.

    Example: cumulant predict abortion.model examples/ces11.csv --output new.csv

    Parameters
    ----------
    model
        A file that cumulant train, or a classifier's save method, wrote.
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
    if not hasattr(classifier, "predict_log_proba"):
        raise InputError(f"{model} holds a fit that is not a classifier")
    classes, encoder = classifier.classes_, getattr(classifier, "encoder_", None)
    spelled = [*map(str, classes.tolist())]
    names = ["predicted", "probability", *(f"P({name})" for name in spelled if probabilities)]
    if output:
        files.check_outputs({"--output": output}, [model, file], overwrite)
        formats.of_name(output)

    predicted = partial(_predicted, classifier, names)
    table, found = None, None
    if isinstance(encoder, Indices):
        if label is not None:
            raise InputError("--label is for tables, and this model reads svmlight files")
        found = predicted(*read_svmlight(file, "This model reads svmlight files."))
    elif hasattr(classifier, "feature_names_in_") and isinstance(encoder, Columns | None):
        wanted = [Wanted(name, "the model") for name in map(str, classifier.feature_names_in_)]
        table = open_table(file, [*wanted, *([Wanted(label, "--label")] if label else [])], decimal)
        if output:
            table.check_output(output, names, overwrite, [model])
        own = {LABEL: label_column(table, label, spelled)} if label else {}
        with table.naming_lines({f"column {one.name!r}": one.name for one in wanted}):
            frame = table.frame(own | columns_for(classifier, table))
            if isinstance(frame, Shards):
                if json and not output:
                    raise too_large("--json without --output")
                parts = frame.map(partial(_of_shard, predicted)).kept()
                tally = parts.map(attrgetter("tally")).merged(added)
                unseen = parts.fold(attrgetter("unseen"), added)
            else:
                found = predicted(*apart(frame)[:2])
    else:
        raise InputError(
            f"the model in {model} was fitted to neither named columns nor an svmlight file, so "
            "a file cannot be matched to its features. Use it from Python, through cumulant.load."
        )

    if found is None:
        runs: Iterable[Any] = parts.map(attrgetter("columns"))
        columns = {name: Streamed(parts.map(partial(_column, name))) for name in names}
        count = len(columns["predicted"])
    else:
        runs, columns, tally, count = [found.columns], found.columns, found.tally, len(found.logs)
        unseen = found.unseen
    unseen = {name: _commonest_first(unseen[name]) for name in sorted(unseen)}
    remarks = [*map(_about_unseen, unseen, unseen.values(), strict=True)]
    scored = tally and tally.scores()
    if output:
        for note in (write_columns if table is None else table.write)(output, columns):
            print(f"note: {note}", file=sys.stderr)

    if json:
        report: dict[str, Any] = {"rows": count, "classes": classes.tolist()}
        report["scores"] = scored and scored._asdict()
        if encoder is not None:
            report["unseen_levels"] = unseen
        if found and not output:
            report["predicted"] = classes[found.logs.argmax(axis=1)].tolist()
            report["probabilities"] = np.exp(found.logs).tolist()
        print(dumps(report, default=str))
    elif output or scored:
        written = f"Wrote {counted(count, 'prediction')} to {output}."
        closing = written if output else "Add --output FILE to save the predictions."
        print(*filter(None, [scored, *remarks, closing]), sep="\n\n")
    else:
        for number, one in enumerate(runs):
            print(pl.DataFrame(one).write_csv(include_header=not number), end="")
        for remark in remarks:  # apart from the table, which a program may be reading
            print(remark, file=sys.stderr)


def _commonest_first(counts: dict[str, int]) -> dict[str, int]:
    return dict(sorted(counts.items(), key=lambda pair: (-pair[1], pair[0])))


def _about_unseen(column: str, counts: dict[str, int]) -> str:
    levels = [
        f"{repr(level) if level else 'an empty cell'} ({counted(rows, 'row')})"
        for level, rows in counts.items()
    ]
    return (
        f"Column {column!r} has {counted(len(counts), 'level')} that the model never saw, in "
        f"{counted(sum(counts.values()), 'row')}: {text.listing(levels, most=20)}. "
        "The column adds nothing to the prediction there."
    )


class _Predicted(NamedTuple):
    columns: dict[str, Any]
    tally: Tally | None
    logs: Any
    unseen: Unseen


def _predicted(model: Any, names: Sequence[str], rows: Any, labels: Any) -> _Predicted:
    chances = np.exp(logs := model.predict_log_proba(rows))
    words = pl.Series([*map(str, model.classes_.tolist())]).gather(logs.argmax(axis=1))
    columns = dict(zip(names, [words, chances.max(axis=1), *chances.T], strict=False))
    tally = None if labels is None else Tally.of(model.classes_, logs, labels)
    return _Predicted(columns, tally, logs, unseen_levels(model, rows))


def _of_shard(predicted: Callable[..., _Predicted], rowset: Rowset) -> _Predicted:
    return predicted(*apart(rowset.table)[:2])._replace(logs=None)


def _column(name: str, part: _Predicted) -> Any:
    return part.columns[name]
