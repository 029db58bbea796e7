"""Families, their members and summaries of samples, as the parts of a saved fit."""

from collections.abc import Callable, Mapping
from typing import Any

from cumulant.errors import InputError
from cumulant.families.member import FamilyType, Member
from cumulant.families.summary import Summary
from cumulant.storage.kinds import newer, register, saved
lazy from cumulant.families import catalogue, restricted
lazy from cumulant.families.products.mixed import Mixed, mixed
lazy from cumulant.families.products.repeated import repeated

# The file's name for each attribute that holds more than a member's parameters can.
_EXACT = frozendict(
    _centre="centre",
    _excess="excess",
    _inner="inner",
    _log_p="log_p",
    _log_q="log_q",
    _log_rate="log_rate",
    _q="q",
    _rounded="rounded",
    _shift="shift",
    labels="labels",
    rate="rate",
)


def _makers() -> dict[str, Callable[..., Any]]:
    return {
        "named": catalogue.by_name,
        "structured": restricted.with_known,
        "fixed": restricted.fixed,
        "repeated": repeated,
        "product": mixed,
    }


def _family_fields(family: type[Member]) -> dict[str, Any]:
    maker, arguments = vars(family).get("_recipe", (None, ()))
    if catalogue.holds(family):
        maker, arguments = catalogue.by_name, (family.__name__,)
    for form, known in _makers().items():
        if maker is known:
            return {"form": form, "arguments": [*arguments]}
    raise InputError(f"a file cannot hold Python code, which defines the family {family.__name__}")


def _family(form: str, arguments: list[Any]) -> Any:
    if form not in _makers():
        raise newer(f"a family of the form {form!r:.60}")
    return _makers()[form](*arguments)


def _exact_names(family: type[Member]) -> dict[str, str]:
    if issubclass(family, Mixed):
        return {attribute: f"part_{place}" for place, attribute in enumerate(family._kept)}
    return {attribute: _EXACT[attribute] for attribute in family._kept}


def _member_fields(member: Member) -> dict[str, Any]:
    family, state = type(member), vars(member)
    _family_fields(family)
    exact = {name: state[key] for key, name in _exact_names(family).items() if key in state}
    return {"family": family, "parameters": dict(member.parameters), "exact": exact}


def _member(
    family: type[Member], parameters: Mapping[str, Any], exact: Mapping[str, Any]
) -> Member:
    attributes = {name: attribute for attribute, name in _exact_names(family).items()}
    member = family._unchecked(**{name: parameters[name] for name in family.domains})
    return member._keeping(**{attributes[name]: value for name, value in exact.items()})


register("family", FamilyType, _family_fields, _family)
register("member", Member, _member_fields, _member, inherited=True)
saved("summary", "family", "count", "mean", "spread", "remainder", "offset", "groups")(Summary)
