"""Choose a command, run it, and turn its outcome into an exit code."""

import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
lazy from importlib.metadata import version

lazy import cyclopts

from cumulant.cli import output, resources
from cumulant.errors import InputError

COMMANDS = ("maxent", "fit", "weight", "balance", "train", "predict", "joint")

_HELP = """Exponential families and maximum entropy.

Example: cumulant maxent --support 1..6 "E[x] = 4.5"
"""

# What a shell reports for a process that SIGINT or SIGPIPE ended.
INTERRUPTED, PIPE_CLOSED = 130, 141


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit code."""
    if arguments is None:  # In a process of its own, the collector need not search every import.
        gc.set_threshold(200_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        code = _run(list(sys.argv[1:] if arguments is None else arguments))
        sys.stdout.flush()
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        # Python flushes again on its way out, which would fail aloud.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    return code


def _run(tokens: list[str]) -> int:
    as_json = "--json" in tokens
    try:
        command, bound, _ = _app(tokens).parse_args(tokens, print_error=False, exit_on_error=False)
        with resources.using(bound.kwargs.get("memory"), bound.kwargs.get("scheduler")):
            command(*bound.args, **bound.kwargs)
    except tuple(output.EXIT_CODES) as error:
        return output.fail(error, as_json)
    except cyclopts.CycloptsError as error:
        name = " ".join(["cumulant", *(token for token in tokens[:1] if token in COMMANDS)])
        return output.fail(InputError(f"{error} See '{name} --help'."), as_json)
    except MemoryError:
        return output.fail(InputError("the problem is too large for the free memory"), as_json)
    return 0


def _app(tokens: list[str]) -> cyclopts.App:
    app = cyclopts.App(
        name="cumulant",
        help=_HELP,
        help_format="plaintext",
        version=lambda: version("cumulant"),
        default_parameter=cyclopts.Parameter(negative=(), show_default=False),
    )
    # A command starts sooner if the others are not imported.
    for name in [token for token in tokens[:1] if token in COMMANDS] or COMMANDS:
        app.command(import_module(f"cumulant.cli.commands.{name}").run, name=name)
    return app
