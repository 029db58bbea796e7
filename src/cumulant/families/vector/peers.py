"""The limit on converting a vector family to scipy.stats."""

from cumulant.errors import InputError
from cumulant.families.family import Family


def single(member: Family) -> None:
    """Raise for a batch, which scipy's multivariate distributions do not take."""
    if member.batch_shape:
        raise InputError(
            f"scipy.stats takes one {type(member).__name__} at a time, not a batch of shape "
            f"{member.batch_shape}; index the batch first"
        )
