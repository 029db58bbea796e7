"""Where shards go: to a Dask cluster, or to this machine's threads."""

import operator
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

lazy import distributed

from cumulant.errors import InputError
from cumulant.shards.base import Numbering, Shards
from cumulant.shards.local import Loader, Local
lazy from cumulant.shards import cluster
lazy from cumulant.shards.sealed import Sealed

_PATIENCE = 10
_client: ContextVar[Any] = ContextVar("client", default=None)


@contextmanager
def on_scheduler(address: str) -> Iterator[None]:
    """Read files on the workers of this scheduler, which must see them under the same paths."""
    try:
        connect = distributed.Client
    except ImportError:
        raise InputError('a scheduler needs Dask: pip install ".[dask]" in the project') from None
    try:
        client = connect(address, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_PATIENCE)
        except TimeoutError:
            raise InputError(f"the scheduler at {address} has no workers") from None
        with _client.set(client):
            yield


def has_scheduler() -> bool:
    return _client.get() is not None


def from_loaders(loaders: Sequence[Loader]) -> Shards[Any]:
    if (client := _client.get()) is None:
        return Local(loaders)
    sealed = [*map(Sealed, loaders)]
    return cluster.Remote(client, sealed, Numbering(list), (operator.call,))


def from_delayed(parts: Sequence[Any]) -> Shards[Any]:
    """On the current Dask client, or else a partition at a time on this machine."""
    try:
        client = sys.modules["distributed"].get_client()
    except KeyError, ValueError:
        return Local([partial(part.compute, scheduler="synchronous") for part in parts])
    return cluster.Remote(client, parts, Numbering(list))
