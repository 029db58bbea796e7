"""The one decorator for compiled kernels.

Importing this module imports numba, which takes about half a second. So kernels live in modules
of their own, which callers import lazily and use on large inputs only. A kernel's cache goes
stale when a callee in another file changes: keep a kernel and its callees in one file.
"""

from collections.abc import Callable
from typing import Any, cast

import numba

# Sums may be reordered into vector lanes. NaN and infinities keep their meaning.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": {"reassoc", "contract"},
    "error_model": "numpy",
}


def kernel[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Compile `function` at its first call, to run without the interpreter lock."""
    try:
        compiled = numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # no cache folder is writable
        compiled = numba.njit(**_OPTIONS)(function)
    return cast(Callable[P, R], compiled)
