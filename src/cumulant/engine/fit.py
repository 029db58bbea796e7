"""What every fitting call returns."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from cumulant import text
from cumulant.numerics.arrays import Floats
from cumulant.storage.kinds import Saveable, saved
from cumulant.tabular import Columns, Tabular


@saved("named", names="_names", values="_values")
class Named(Mapping[str, float]):
    """Numbers by name. They can also be read by position, or all at once by `np.asarray`.

    >>> stderr = Named(["shape", "rate"], [0.77, 0.023])
    >>> stderr["rate"], stderr[0], np.asarray(stderr).shape
    (0.023, 0.77, (2,))
    """

    def __init__(self, names: Sequence[str], values: ArrayLike) -> None:
        self._names = names
        self._values: Floats = np.array(values, dtype=np.float64)
        self._values.flags.writeable = False

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self._names)}

    def __getitem__(self, key: str | int) -> float:
        if isinstance(key, int | np.integer) and -len(self) <= key < len(self):
            return float(self._values[key])
        if key not in self._positions:
            raise KeyError(f"there is no {key!r}. {text.suggestion(key, self._names)}")
        return float(self._values[self._positions[str(key)]])

    def __contains__(self, key: object) -> bool:
        return key in self._positions

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._values)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self._values, dtype=dtype, copy=copy)

    def __repr__(self) -> str:
        return repr(dict(self))


class Fit(Saveable, Tabular):
    """A solution of `minimise A(θ) − θ·t + penalty(θ)`, with the evidence that it is one.

    >>> import cumulant as cm
    >>> fit = cm.maxent(range(1, 7), [cm.E(lambda x: x, name="x") == 4.5])
    >>> round(fit.multipliers["x"], 4), fit.gap < 1e-9
    (0.371, True)
    """

    @property
    @abstractmethod
    def multipliers(self) -> Named:
        """θ, with the sign of `exp(+θ·s)`."""

    @property
    @abstractmethod
    def residuals(self) -> Named:
        """By how much each constraint misses its target; 0 where it lies within its limits."""

    @property
    @abstractmethod
    def gap(self) -> float:
        """The duality gap in nats, which is 0 at the exact solution."""

    @property
    @abstractmethod
    def entropy(self) -> float:
        """The entropy of the fitted distribution in nats."""

    @abstractmethod
    def _sections(self) -> list[str]:
        """The paragraphs and tables of the printed result."""

    @abstractmethod
    def _details(self) -> dict[str, Any]:
        """What `to_dict` holds besides the figures that every fit has."""

    def _common(self) -> Sequence[str]:
        """Which of the figures that every fit has go into `to_dict`."""
        return "multipliers", "residuals", "gap", "entropy"

    def to_dict(self) -> dict[str, Any]:
        """The result as plain values, ready for `json.dumps`; infinities are `"inf"`, `"-inf"`."""
        common = {name: getattr(self, name) for name in self._common()}
        return {key: _plain(value) for key, value in (self._details() | common).items()}

    def _columns(self) -> Columns:
        return {"name": [*self.multipliers], "estimate": np.asarray(self.multipliers)}

    def _paragraphs(self) -> list[str]:
        entropy = f"entropy {text.number(self.entropy)}, " if "entropy" in self._common() else ""
        closing = f"{entropy}duality gap {text.number(self.gap, 2)}"
        return [*self._sections(), closing]


def _plain(value: Any) -> Any:
    match value:
        case np.ndarray() | np.generic():
            return _plain(value.tolist())
        case Mapping():
            return {str(key): _plain(item) for key, item in value.items()}
        case list() | tuple():
            return [_plain(item) for item in value]
        case float() if not math.isfinite(value):
            return str(value)
        case None | int() | float():
            return value
        case _:
            return str(value)
