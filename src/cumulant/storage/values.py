"""The kinds for those values of Python and NumPy that JSON has no form for."""

import importlib
import re
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from functools import cache, partial
from operator import index
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cumulant.errors import InputError
from cumulant.storage.kinds import register, saved

_register = partial(register, inherited=True)


@cache
def register_all() -> None:
    """Put off until a file is saved or loaded, to keep the imports out of start-up."""
    _register("float", float, lambda x: {"text": float.__repr__(x)}, lambda text: float(text))
    _register("integer", int, lambda x: {"value": int(x)}, lambda value: value)
    _register("text", str, lambda x: {"value": "".join(x)}, lambda value: value)
    _register("bytes", bytes, lambda x: {"hex": x.hex()}, lambda hex: bytes.fromhex(hex))
    _register("decimal", Decimal, lambda x: {"text": str(x)}, lambda text: Decimal(text))
    _register("tuple", tuple, lambda x: {"items": [*x]}, lambda items: tuple(items))
    for name, mapping in (("mapping", dict), ("frozen_mapping", frozendict)):
        _register(name, mapping, _entries, partial(_mapping, mapping))
    for moment in (date, datetime, time):
        _register(moment.__name__, moment, lambda x: {"text": x.isoformat()}, partial(_at, moment))
    _register("duration", timedelta, _duration, _span)
    _register("interval", "pandas.Interval", _interval, partial(_of_pandas, "Interval"))
    _register("period", "pandas.Period", _period, partial(_of_pandas, "Period"))
    saved("complex", "real", imaginary="imag")(complex)
    register("fraction", Fraction, _ratio, _fraction)
    saved("range", "start", "stop", "step")(range)
    for scalar in (np.number, np.bool_, np.datetime64):
        _register("scalar", scalar, lambda x: {"type": x.dtype.name, "value": x.item()}, _scalar)
    _register("labels", np.ndarray, _items, _labels)


def _entries(mapping: Any) -> dict[str, Any]:
    return {"keys": [*mapping], "values": [*mapping.values()]}


def _mapping(cls: Any, /, keys: list[Any], values: list[Any]) -> Any:
    return cls(zip(keys, values, strict=True))


def _at(cls: Any, /, text: str) -> Any:
    if cls is datetime and re.search(r"\.\d{7}", text):
        return _of_pandas("Timestamp", ts_input=text)  # it has nanoseconds
    return cls.fromisoformat(text)


def _ratio(fraction: Fraction) -> dict[str, int]:
    return {"numerator": fraction.numerator, "denominator": fraction.denominator}


def _fraction(numerator: int, denominator: int) -> Fraction:
    """From integers alone, since text such as 1e999999999 would take hours to expand."""
    return Fraction(index(numerator), index(denominator))


def _duration(span: timedelta) -> dict[str, int]:
    fields = {"days": span.days, "seconds": span.seconds, "microseconds": span.microseconds}
    return fields | {"nanoseconds": rest} if (rest := getattr(span, "nanoseconds", 0)) else fields


def _span(**fields: int) -> Any:
    return _of_pandas("Timedelta", **fields) if "nanoseconds" in fields else timedelta(**fields)


def _interval(interval: Any) -> dict[str, Any]:
    return {"left": interval.left, "right": interval.right, "closed": interval.closed}


def _period(period: Any) -> dict[str, Any]:
    return {"ordinal": period.ordinal, "freq": period.freqstr}


def _of_pandas(name: str, /, **fields: Any) -> Any:
    """A label that Python has no type for."""
    try:
        pandas = importlib.import_module("pandas")
    except ImportError:
        raise InputError(f"it holds a pandas.{name} as a label, so install pandas") from None
    if name == "Interval":  # whose ends cannot be plain dates or durations
        for end in ("left", "right"):
            if isinstance(fields[end], datetime | timedelta):
                fields[end] = pandas.Index([fields[end]])[0]
    return getattr(pandas, name)(**fields)


def _scalar(type: str, value: Any) -> Any:
    if np.dtype(type).kind not in "biufcMm":
        raise TypeError(f"{type} is not a type of number")
    return np.array(value, dtype=type)[()]


def _items(array: NDArray[Any]) -> dict[str, Any]:
    return {"shape": [*array.shape], "items": array.ravel().tolist()}


def _labels(shape: list[int], items: list[Any]) -> NDArray[Any]:
    return np.fromiter(items, dtype=object).reshape(shape)
