"""Independent products of families."""

from typing import Any

from cumulant.errors import InputError
from cumulant.families.domains import Range
from cumulant.families.family import Family
from cumulant.families.products.columns import require_known
from cumulant.families.products.mixed import mixed
from cumulant.families.products.repeated import repeated

__all__ = ["independent"]


def independent(*parts: type[Family] | Family, **named: type[Family] | Family) -> Any:
    """The family of vectors whose entries are independent, each from its own scalar family.

    The parameters of numbered parts are called `shape_1`, `rate_2` and so on. Those of named parts
    are called `height_mean` and so on, and a table gives each its column by that name. One part
    alone serves every column, however many there are, and its parameters become vectors.

    Members in place of families give a member of the product.

    >>> import cumulant as cm
    >>> cm.independent(cm.Normal, cm.Exponential).fit([[1, 2], [3, 6]]).distribution
    independent(Normal, Exponential)(mean_1=2, sd_1=1, rate_2=0.25)
    >>> cm.independent(cm.Exponential).fit([[1, 2], [3, 6]]).distribution
    independent(Exponential)(rate=[0.5, 0.25])
    """
    given: tuple[Any, ...] = (*parts, *named.values())
    if bool(parts) == bool(named):
        raise InputError("independent needs one or more families, either all named or none")
    members = all(isinstance(part, Family) for part in given)
    families = tuple(_checked(part.family if members else part) for part in given)
    if len(parts) == 1:
        return repeated(*families)._around(*given) if members else repeated(*families)
    product = mixed(families, tuple(named))
    return product._around(given) if members else product


def _checked(part: Any) -> type[Family]:
    if not isinstance(part, type) or not issubclass(part, Family) or not hasattr(part, "support"):
        raise InputError(
            f"independent needs families, such as cm.Gamma, or else only members, but got {part!r}"
        )
    if not isinstance(part.support, Range):
        raise InputError(
            f"independent needs families of one real number, and {part.__name__} is not"
        )
    if part._unknown() != ["labels"]:  # those are read off the data
        require_known(part)
    return part
