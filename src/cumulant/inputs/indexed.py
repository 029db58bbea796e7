"""Sparse rows as an svmlight file has them."""

from typing import Any

from scipy import sparse


class Indexed(sparse.csr_array[Any, Any]):
    """Sparse rows whose indices are only names: the width means nothing."""
