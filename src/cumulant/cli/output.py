"""Results and failures, for people or for programs."""

import sys
from typing import Any, Protocol
lazy import json

from cumulant.errors import Infeasible, InputError, NoMaximum, NotConverged

EXIT_CODES: dict[type[Exception], int] = {
    Infeasible: 1,
    NoMaximum: 1,
    InputError: 2,
    NotConverged: 3,
}


class Result(Protocol):
    def to_dict(self) -> dict[str, Any]: ...


def show(result: Result, as_json: bool) -> None:
    """Print a result."""
    print(json.dumps(result.to_dict()) if as_json else result)


def fail(error: Exception, as_json: bool) -> int:
    """Print a failure, and return its exit code."""
    kind = next(kind for kind in EXIT_CODES if isinstance(error, kind))
    print(f"error: {error}", file=sys.stderr)
    if as_json:
        report: dict[str, object] = {"error": kind.__name__, "message": str(error)}
        if isinstance(error, Infeasible):
            report["constraints"] = error.constraints
            report["reachable"] = error.reachable and [*map(_plain, error.reachable)]
        print(json.dumps(report))
    return EXIT_CODES[kind]


def _plain(value: float) -> float | str:
    return float(value) if abs(value) <= sys.float_info.max else str(value)
