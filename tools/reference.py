"""The site's pages of reference: signatures and docstrings, read from the imported package.

Docstrings are Markdown with an `Args:` section, and formulas such as |x| are common in them. So
they are not passed to autodoc, which would read them as reStructuredText.
"""

import ast
import inspect
import itertools
import re
import sys
import textwrap
from annotationlib import Format, get_annotations
from collections.abc import Iterator
from functools import cache
from types import get_original_bases
from typing import Any, NamedTuple, get_args

import cumulant as cm
from cumulant.families import catalogue
from cumulant.families.family import familymethod

PUBLIC = [getattr(cm, name) for name in sorted({*cm.__all__, *catalogue.names()})]
# Members that serve other modules, and so have no underscore, but are not meant for users.
INTERNAL = {
    "Estimate": {"of"},
    "FamilyFit": {"joint_covariance", "profiled", "sample"},
    "JointDistribution": {"of"},
    "LikelihoodRatio": {"of"},
    "Posterior": {"rule"},
    "Predictive": {"rule"},
    "Product": {"axes"},
    "Streamed": {"described"},
    "Summary": {"fields", "no_maximum", "offset", "place", "remainder", "require_weight"},
    "View": {"statistic"},
}


class Member(NamedTuple):
    name: str
    owner: type
    function: Any
    """What holds its docstring and return type. A field has none."""
    is_method: bool


def _is_ours(thing: Any) -> bool:
    return getattr(thing, "__module__", "").startswith("cumulant.")


def _annotations(thing: Any) -> dict[str, str]:
    return get_annotations(thing, format=Format.STRING)


@cache
def _field_docs(owner: type) -> dict[str, str]:
    """The strings that follow the annotations in a class's body."""
    body = ast.parse(textwrap.dedent(inspect.getsource(owner))).body[0].body
    docs = {}
    for pair in itertools.pairwise(body):
        match pair:
            case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(doc))):
                docs[name] = inspect.cleandoc(doc)
    return docs


def _base(kind: type) -> type | None:
    """The class whose entry has the members that this one's leaves out."""
    return next((base for base in (cm.Family, cm.Fit) if base in kind.__mro__[1:]), None)


def members(kind: type) -> list[Member]:
    base = _base(kind)
    shared = base.__mro__ if base else ()
    found: dict[str, Member] = {}
    for owner in filter(_is_ours, kind.__mro__):
        if owner in shared:
            continue
        # The fields of a family are its parameters, which its signature has.
        for name in () if base is cm.Family else _annotations(owner):
            found.setdefault(name, Member(name, owner, None, False))
        for name, value in vars(owner).items():
            getter = getattr(value, "fget", None) or getattr(value, "func", None)
            function = getter or getattr(value, "__func__", getattr(value, "function", value))
            if inspect.isfunction(function) and _is_ours(function):
                found.setdefault(name, Member(name, owner, function, getter is None))
    hidden = INTERNAL.get(kind.__name__, ())
    return [member for name, member in found.items() if name[0] != "_" and name not in hidden]


def _type_of(member: Member) -> str:
    if member.function is None:
        return _annotations(member.owner)[member.name]
    return _annotations(member.function).get("return", "")


def doc_of(member: Member) -> str:
    if member.function is None:
        return _field_docs(member.owner).get(member.name, "")
    # An override without a docstring has that of the nearest base with one.
    versions = [
        vars(base)[member.name] for base in member.owner.__mro__ if member.name in vars(base)
    ]
    return inspect.cleandoc(next(filter(None, (each.__doc__ for each in versions)), ""))


def _returned(thing: Any) -> Iterator[type]:
    """Our classes that a function returns, or that the members of a class hold or return."""
    if isinstance(thing, type):
        places = [(_type_of(member), member.owner) for member in members(thing)]
        # The items of a sequence or a mapping.
        places += [(str(get_args(base)), thing) for base in get_original_bases(thing)]
    else:
        places = [(_annotations(thing).get("return", ""), thing)]
    for annotation, place in places:
        for word in re.findall(r"\w+", annotation):
            found = getattr(sys.modules[place.__module__], word, None)
            if isinstance(found, type) and _is_ours(found):
                yield found


def results() -> list[type]:
    """Every class that can be reached from the public names, and is not one of them."""
    seen = [*PUBLIC]
    for thing in seen:
        seen += [kind for kind in dict.fromkeys(_returned(thing)) if kind not in seen]
    return sorted(seen[len(PUBLIC) :], key=lambda kind: kind.__name__)


def _markdown(doc: str) -> str:
    def arguments(section: re.Match[str]) -> str:
        body = re.sub(r"^    ([\w*, ]+): ", r"- `\1`: ", section[2], flags=re.M)
        return ("" if section[1] == "Args" else f"**{section[1]}**\n\n") + body

    doc = re.sub(r"^(\w+):\n((?:    .*\n?)+)", arguments, doc, flags=re.M)
    return re.sub(r"^>>> .*(?:\n.+)*", lambda code: f"```pycon\n{code[0]}\n```", doc, flags=re.M)


def _signature(thing: Any, skip: int = 0) -> str:
    """Without the arguments' types: most take any table or array, and their text says more."""
    try:
        signature = inspect.signature(thing, annotation_format=Format.STRING)
    except ValueError:  # an exception without a constructor of its own
        return ""
    bare = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
    return str(inspect.Signature(bare[skip:]))


def _arrow(annotation: str) -> str:
    unqualified = re.sub(r"\w+\.(?=\w)", "", annotation)
    return "" if annotation in ("", "Any", "None") else f" -> {unqualified}"


def _member_entry(member: Member) -> str:
    annotation = re.sub(r"^ClassVar\[(.*)\]$", r"\1", _type_of(member))
    if member.is_method:
        kind = type(vars(member.owner)[member.name])
        signature = _signature(member.function, skip=kind is not staticmethod)
        heading = f"{{py:method}} {member.name}{signature}{_arrow(annotation)}"
        heading += "\n:classmethod:" if kind in (classmethod, familymethod) else ""
    else:
        heading = f"{{py:attribute}} {member.name}"
        heading += "" if annotation in ("", "Any") else f"\n:type: {annotation}"
    return f":::{heading}\n:no-contents-entry:\n\n{_markdown(doc_of(member))}\n:::\n"


def entry(thing: Any) -> str:
    is_public = thing in PUBLIC
    name, doc = thing.__name__, thing.__doc__ or ""
    module = "\n:module: cumulant" if is_public else ""
    if not isinstance(thing, type):
        signature = _signature(thing) + _arrow(_annotations(thing).get("return", ""))
        if inspect.isgeneratorfunction(inspect.unwrap(thing)):  # a context manager
            signature = _signature(thing)
        return f"::::{{py:function}} {name}{signature}{module}\n\n{_markdown(doc)}\n::::\n"
    # Python makes up a docstring from the fields of a dataclass or a named tuple that has none.
    parts = [] if doc.startswith(f"{name}(") else [_markdown(doc)]
    if _base(thing) is cm.Fit:
        parts += ["It also has the members of {py:class}`~cumulant.Fit`."]
    is_made = is_public and thing not in (cm.Family, cm.Fit, cm.Streamed)
    body = "\n\n".join([*parts, *map(_member_entry, members(thing))])
    return (
        f"::::{{py:class}} {name}{_signature(thing) if is_made else ''}{module}\n\n{body}\n::::\n"
    )


def _topic(thing: Any) -> str:
    if not isinstance(thing, type):
        return "Functions"
    if thing in (cm.Fit, cm.Streamed) or thing not in PUBLIC:
        return "Result classes"
    if issubclass(thing, cm.Family):
        return "Family classes"
    if issubclass(thing, Exception):
        return "Errors"
    return "Estimators" if hasattr(thing, "get_params") else "Constraints and supports"


def pages() -> dict[str, str]:
    """MyST Markdown by the name of its file."""
    functions = [thing for thing in PUBLIC if not isinstance(thing, type)]
    topics: dict[str, list[str]] = {}
    for thing in dict.fromkeys([*functions, cm.E, cm.Family, cm.Fit, *PUBLIC, *results()]):
        topics.setdefault(_topic(thing), []).append(entry(thing))
    return {
        f"api-{topic.split()[0].lower()}.md": "\n".join([f"# {topic}\n", *entries])
        for topic, entries in topics.items()
    }
