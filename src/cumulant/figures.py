"""What every plot shares: its colours, and how it is made and saved."""

import io
from os import PathLike
from pathlib import Path
from typing import Any

lazy import matplotlib
lazy from matplotlib import pyplot
lazy from matplotlib.figure import Figure

from cumulant.errors import InputError
from cumulant.storage.atomic import write_atomically

type Destination = str | PathLike[str] | None

FORMATS = ("png", "svg", "pdf")
SAMPLE, FITTED = "#8fb4d6", "#b5361c"
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}


def file_format(path: Path) -> str:
    """The image format that the suffix of `path` names."""
    if (suffix := path.suffix.lower().lstrip(".")) not in FORMATS:
        choices = ", ".join(f".{each}" for each in FORMATS)
        raise InputError(f"cannot save a plot as {path}: the name must end in one of {choices}")
    return suffix


def blank(rows: int, path: Destination) -> Figure:
    """A figure with room for some `rows` of panels, which `finished` will save to `path`."""
    if path is not None:
        file_format(Path(path))
    # A figure for a file stays out of pyplot, which would keep it alive and may need a display.
    make = pyplot.figure if path is None else Figure
    return make(figsize=(10, 0.6 + 3.4 * rows), dpi=110, layout="constrained")


def finished(figure: Figure, heading: str, path: Destination) -> Figure:
    """The `figure` with its heading. It is saved if there is a `path`."""
    figure.suptitle(heading, **LITERAL)
    if path is not None:
        image = io.BytesIO()
        with matplotlib.rc_context({"svg.fonttype": "none"}):
            figure.savefig(image, format=file_format(Path(path)))
        write_atomically(Path(path), [image.getvalue()])
    return figure


def label_bars(axes: Any, labels: list[Any]) -> None:
    """Name the bars at 0, 1, 2 and so on, at a slant if the names would collide."""
    words = [short(label, 24) for label in labels]
    slant = {"rotation": 45, "ha": "right"} if max(map(len, words)) * len(words) > 90 else {}
    axes.set_xticks(range(len(words)), words, **slant, **LITERAL)


def short(label: object, most: int) -> str:
    """One line of printable text."""
    line = "".join(letter if letter.isprintable() else " " for letter in str(label)[: most + 1])
    return line if len(line) <= most else line[: most - 1] + "…"
