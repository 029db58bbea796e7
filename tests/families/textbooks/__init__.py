"""Each family's formulas as a textbook prints them, for mpmath. One module per subpackage."""

import importlib
import itertools
import pkgutil

SCALES = (1e-8, 0.013, 0.7, 12.5, 3.1e4, 1e15)


def grid(**values):
    """Every combination of the values, as keyword arguments."""
    return [dict(zip(values, each, strict=True)) for each in itertools.product(*values.values())]


class Textbook:
    """The page of the family that has the subclass's name.

    The formulas are plain functions of the parameters by name. Floats arrive as mpmath numbers,
    lists as lists, and whole numbers as they are.

    - `logpdf(x, ...)`, `natural(...)`, `expectation(...)`, `log_partition(...)`, `entropy(...)`,
      `mean(...)` and `variance(...)`; any may be left out. KL follows from θ, ∇A and A.
    - `points(...)` gives the values of x to try, as floats or lists of them.
    """

    cases = ()
    """Hard parameters for the accuracy suite."""

    examples = ()
    """Two ordinary and fairly close members with the same structural parameters, for the property
    suite. Without them it makes up its own from the family's domains."""


def pages():
    return {
        name: page
        for module in pkgutil.iter_modules(__path__)
        for name, page in vars(importlib.import_module(f"{__name__}.{module.name}")).items()
        if isinstance(page, type) and issubclass(page, Textbook) and page is not Textbook
    }
