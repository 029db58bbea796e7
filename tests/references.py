"""The outside reference cases in `reference/`."""

import json
from pathlib import Path

import numpy as np


def cases(file):
    text = (Path(__file__).parent / "reference" / f"{file}.json").read_text(encoding="utf-8")
    return {case["name"]: case for case in json.loads(text)}


def assert_matches(actual, expected, rtol):
    """The tolerance is relative, and absolute where the expected value is 0."""
    actual, expected = np.asarray(actual, dtype=float), np.asarray(expected, dtype=float)
    assert actual.shape == expected.shape
    allowed = rtol * np.where(expected == 0, 1, np.abs(expected))
    assert np.all(np.abs(actual - expected) <= allowed), f"{actual} is not {expected}"
