"""Time jobs against their peers, each in a process of its own, and print a Markdown table."""

import argparse
import importlib
import json
import os
import subprocess
import sys
import tempfile
from fnmatch import fnmatch
from pathlib import Path

from harness import JOBS, OURS, measure
lazy import page


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=["*"], help="such as 'maxent.*' or maxent.die")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of rows")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--here", action="store_true", help="run in this process and print JSON")
    parser.add_argument("--record", action="store_true", help="update docs/performance.md")
    options = parser.parse_args()

    if not options.here:
        print(page.TOP, end="")
    failures = 0
    for name, job in _matching(options.jobs):
        if options.here:
            contest = job.build(options.scale, options.seed)
            print(json.dumps({"tolerance": contest.tolerance, "entrants": measure(contest)}))
            continue
        command = [sys.executable, __file__, name, "--here"]
        command += [f"--scale={options.scale}", f"--seed={options.seed}"]
        with tempfile.TemporaryDirectory() as empty:  # so that the first call has to compile
            environment = os.environ | {"NUMBA_CACHE_DIR": empty}
            child = subprocess.run(command, capture_output=True, text=True, env=environment)
        if child.returncode:
            failures += 1
            print(f"{name} failed:\n{child.stderr}", file=sys.stderr)
            continue
        result = json.loads(child.stdout.splitlines()[-1])
        failures += not result["entrants"][OURS]["error"] <= result["tolerance"]
        print(row := _row(job, **result), flush=True)
        if options.record:
            page.record(name.partition(".")[0], row)
    if options.record:
        page.draw()
    return int(failures > 0)


def _matching(patterns):
    for path in sorted(Path(__file__).with_name("jobs").glob("*.py")):
        if any(fnmatch(path.stem, pattern.partition(".")[0]) for pattern in patterns):
            JOBS.clear()
            importlib.import_module(f"jobs.{path.stem}")
            for name, job in list(JOBS.items()):
                if any(fnmatch(f"{path.stem}.{name}", pattern) for pattern in patterns):
                    yield f"{path.stem}.{name}", job


def _row(job, tolerance, entrants) -> str:
    ours = entrants.pop(OURS)
    name, peer = min(entrants.items(), key=lambda item: item[1]["seconds"])
    ratio = peer["seconds"] / ours["seconds"]
    errors = [f"{e:.0e}" + ("" if e <= tolerance else "!") for e in (ours["error"], peer["error"])]
    cells = [
        job.title,
        page.duration(ours["seconds"]),
        f"{name} {page.duration(peer['seconds'])}",
        _ratio(ratio),
        _ratio(job.target).replace(".0×", "×") + ("" if ratio >= job.target else ", missed"),
        " / ".join(errors),
        f"{ours['memory'] / 1e6:.0f} / {peer['memory'] / 1e6:.0f}",
        page.duration(ours["first"]),
    ]
    return f"| {' | '.join(cells)} |"


def _ratio(ratio: float) -> str:
    if ratio < 0.3:
        return f"1/{1 / ratio:.{int(ratio > 0.1)}f}"
    return f"{ratio:.1f}×" if ratio < 20 else f"{ratio:.0f}×"


if __name__ == "__main__":
    sys.exit(main())
