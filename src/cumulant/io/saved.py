"""`load`: a fit back from the file that its `save` wrote."""

import importlib
from os import PathLike
from typing import Any

from cumulant.storage import archive
from cumulant.storage.kinds import as_path, decoded, newer

# Each kind of fit, and the module whose import registers it and all of its parts.
_HOMES = frozendict(
    maxent="cumulant.supports.finite",
    draws="cumulant.supports.importance",
    weights="cumulant.weights.calibration",
    balance="cumulant.weights.balancing",
    pool="cumulant.weights.pooling",
    family_fit="cumulant.families.result",
    conditional="cumulant.discriminative.choices",
    classifier="cumulant.discriminative.classifier",
    classifier_cv="cumulant.discriminative.validation",
    joint="cumulant.generative.result",
    joint_pseudolikelihood="cumulant.generative.pseudolikelihood",
    ising="cumulant.generative.two_states",
    potts="cumulant.generative.many_states",
    classifier_generative="cumulant.generative.bayes.classifier",
)


def load(path: str | PathLike[str]) -> Any:
    """The fit that `fit.save(path)` wrote, in this or any earlier release.

    The file holds data alone: loading runs none of it as code, and builds only listed types.

    >>> import cumulant as cm, pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     cm.Poisson.fit([1, 2, 6]).save(path := pathlib.Path(folder, "visits.fit"))
    ...     print(cm.load(path).distribution)
    Poisson(rate=3)
    """
    return archive.read(as_path(path), _fit)


def _fit(node: Any, reader: archive.Reader) -> Any:
    if (kind := node["kind"]) not in _HOMES:
        raise newer(f"a fit of the kind {kind!r:.60}")
    importlib.import_module(_HOMES[kind])
    return decoded(node, reader)
