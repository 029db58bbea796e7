"""Whole commands, each in a new process. An error is the worst relative miss of a margin."""

import subprocess
import sys

from harness import Contest, job, scratch
lazy import polars as pl

# Importing these at once would register their jobs under this file's name.
lazy from jobs.weights import EIGHT, margin_error, survey, sweeps_needed

# Arrow's reader and categories are the quickest way through pandas.
WEIGHTIPY = """
import sys
import pandas as pd
import weightipy

sample, targets, output, sweeps = sys.argv[1:]
rows = pd.read_csv(targets).groupby("variable")
margins = {name: dict(zip(own["level"], own["target"])) for name, own in rows}
table = pd.read_csv(sample, engine="pyarrow", dtype=dict.fromkeys(margins, "category"))
scheme = weightipy.scheme_from_dict(margins, rim_params={"max_iterations": int(sweeps)})
table["calibrated_weight"] = weightipy.weight(table, scheme)
table.to_csv(output, index=False)
"""


@job("Rake CSV to CSV, 1e6 rows, the whole command", target=4)
def csv_to_csv(scale, seed):
    table, margins = survey(1e6 * scale, EIGHT, seed)
    folder = scratch()
    sample, targets, output = (folder / f"{name}.csv" for name in ("sample", "targets", "output"))
    pl.from_pandas(table).with_row_index("id").write_csv(sample)
    rows = [(name, *cell) for name, margin in margins.items() for cell in margin.items()]
    pl.DataFrame(rows, ["variable", "level", "target"], orient="row").write_csv(targets)
    miss = margin_error(table, margins)

    def python(*arguments):
        output.unlink(missing_ok=True)
        subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)
        return output

    def error(path):
        return miss(pl.read_csv(path)["calibrated_weight"].to_numpy())

    def ours():
        return python("-m", "cumulant", "weight", sample, "--targets", targets, "--output", output)

    def with_weightipy(sweeps):
        return python("-c", WEIGHTIPY, sample, targets, output, str(sweeps))

    sweeps = sweeps_needed(table, margins)
    return Contest(ours, {"pandas, weightipy": lambda: with_weightipy(sweeps)}, error, 1e-8)
