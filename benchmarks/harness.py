"""How a job is stated and timed. `docs/performance.md` gives the method."""

import atexit
import ctypes
import gc
import math
import shutil
import signal
import statistics
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from threadpoolctl import ThreadpoolController

OURS = "cumulant"
# Seconds that one job may spend on rounds after the third.
PATIENCE = 6.0
# An entrant that takes more seconds than this is timed once with each number of threads.
SLOW = 10.0
# A peer that takes more seconds than this at its loosest setting is left out.
HOPELESS = 120


class Timed(NamedTuple):
    """The answer of a call that timed itself, because it ran in another process."""

    answer: Any
    seconds: float


@dataclass(frozen=True)
class Contest:
    """Calls that answer one question on one input, all in the same form.

    `error` measures an answer with code that none of them wrote. Ours must be within `tolerance`;
    a peer that is not still counts, and is marked.
    """

    ours: Callable[[], Any]
    peers: Mapping[str, Callable[[], Any] | None]
    error: Callable[[Any], float]
    tolerance: float


class Job(NamedTuple):
    """`build(scale, seed)` makes the contest, with `scale` times the usual number of rows."""

    title: str
    target: float
    build: Callable[[float, int], Contest]


JOBS: dict[str, Job] = {}


def job(title: str, target: float = 2, name: str | None = None):
    """Register a function that builds a `Contest`. `target` is the ratio to the fastest peer."""

    def register(build):
        JOBS[name or build.__name__] = Job(title, target, build)
        return build

    return register


def measure(contest: Contest) -> dict[str, dict[str, float]]:
    """Each entrant's first call, median time, error and peak extra memory."""
    entrants = {OURS: contest.ours} | {name: call for name, call in contest.peers.items() if call}
    figures, threads = {}, {}
    for name, call in entrants.items():
        memory, (answer, first) = _peak_memory(call)
        figures[name] = {"first": first, "error": float(contest.error(answer)), "memory": memory}
        del answer
    blas = ThreadpoolController().select(user_api="blas")

    def seconds(name: str, count: int | None, repeats: int = 1) -> float:
        with blas.limit(limits=count):
            return statistics.median(_timed(entrants[name])[1] for _ in range(repeats))

    repeats = {}
    for name, call in [*entrants.items()]:
        if name != OURS and figures[name]["first"] > SLOW:
            figures[name]["seconds"] = min(figures[name]["first"], seconds(name, 1))
            del entrants[name]
            continue
        figures[name]["memory"], (_, warm) = _peak_memory(call)
        del _
        repeats[name] = min(math.ceil(0.05 / warm), 300)
        threads[name] = None
        if name != OURS:
            threads[name] = min((1, 2), key=lambda count: seconds(name, count, repeats[name]))

    rounds, start = [], time.perf_counter()
    while len(rounds) < 3 or (len(rounds) < 15 and time.perf_counter() - start < PATIENCE):
        rounds.append({})
        for name in entrants:
            time.sleep(0.05)  # for the last entrant's threads to stop spinning
            rounds[-1][name] = seconds(name, threads[name], repeats[name])
    for name in entrants:
        figures[name]["seconds"] = statistics.median(times[name] for times in rounds)
    return figures


def _timed(call: Callable[[], Any]) -> Timed:
    start = time.perf_counter()
    answer = call()
    seconds = time.perf_counter() - start
    return answer if isinstance(answer, Timed) else Timed(answer, seconds)


def _peak_memory(call: Callable[[], Any]) -> tuple[float, Timed]:
    """The rise of the resident set in bytes, which only Linux tells, and the call's outcome."""
    process = Path("/proc/self")
    if not process.exists():
        return math.nan, _timed(call)

    def resident(field: str) -> int:
        return 1024 * int((process / "status").read_text().partition(field)[2].split()[0])

    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    (process / "clear_refs").write_text("5")
    before = resident("VmRSS:")
    outcome = _timed(call)
    return resident("VmHWM:") - before, outcome


def loosest(call: Callable[[Any], Any], settings, error: Callable[[Any], float], tolerance: float):
    """`call` at the first of `settings` that is accurate enough, or else about as good as any."""
    errors = {}
    signal.signal(signal.SIGALRM, _give_up)
    for setting in settings:
        signal.alarm(0 if errors else HOPELESS)
        try:
            errors[setting] = error(call(setting))
        except TimeoutError:
            return None
        finally:
            signal.alarm(0)
        if errors[setting] <= tolerance:
            return partial(call, setting)
    return partial(call, next(s for s in errors if errors[s] <= 2 * min(errors.values())))


def scratch() -> Path:
    """A folder that lasts until the job's process ends."""
    folder = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder)
    return folder


def _give_up(*_):
    raise TimeoutError
