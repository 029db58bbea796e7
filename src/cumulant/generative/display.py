"""An exact fit as text and as plain values. Both leave out what would take long to work out."""

import math
from itertools import islice
from typing import TYPE_CHECKING, Any

from cumulant import text
from cumulant.engine.fit import Named
from cumulant.engine.ratio import LikelihoodRatio
from cumulant.generative import emptied

if TYPE_CHECKING:
    from cumulant.generative.result import JointFit

MOST_PARAMETERS = 1500
MOST_PATTERNS = 1000


def is_modest(fit: JointFit) -> bool:
    return fit._model.has_at_most(MOST_PARAMETERS - len(fit._model.features))


def coefficient_table(parameters: Named) -> str:
    def row(column: int) -> list[str]:
        return [parameters._names[column], text.number(parameters[column])]

    return text.table(["", "coefficient"], len(parameters), row)


def sections(fit: JointFit) -> list[str]:
    model, observed = fit._model, fit._counts is not None
    matched = [*map(model.variables.name, model.margins), *fit._aims.terms.keys]
    source = f"{text.number(fit.total, 12)} observations" if observed else "margins"
    names = text.listing([*map(str, model.variables.names)])
    heading = [
        f"Joint model of {names} from {source} ({fit.method})",
        f"Matches {text.listing(matched, most=12) or 'nothing'}",
        *model.describe_shrinkage(),
        *fit.notes,
    ]
    found = ["\n".join(heading), *_limit(fit)]
    if observed:
        return [*found, *(_parameters(fit) if is_modest(fit) else ()), _goodness(fit)]
    small = math.prod(fit.distribution.shape) <= text.MOST_ROWS
    return [*found, fit.distribution._listed(fit.total)] if small else found


def _limit(fit: JointFit) -> list[str]:
    patterns = islice(emptied.patterns(fit._model, fit.distribution), MOST_PATTERNS)
    cells = [*map(emptied.name, patterns)]
    listed = (
        text.listing(cells)
        if len(cells) < MOST_PATTERNS
        else f"{', '.join(cells[:8])} and many more"
    )
    return [f"The fit is a limit, with probability 0 for {listed}."] if cells else []


def _parameters(fit: JointFit) -> list[str]:
    table = fit._inference.table() if fit._most_likely else coefficient_table(fit.coefficients)
    left = f"No finite estimate of its own: {text.listing(fit.undetermined)}."
    return [table] * bool(fit.coefficients) + [left] * bool(fit.undetermined)


def _goodness(fit: JointFit) -> str:
    figures, deviance, criteria = _figures(fit), text.number(fit.deviance), ""
    if "p_value" in figures:
        deviance = str(LikelihoodRatio.of(fit.deviance, fit.df))
    elif "df" in figures:
        deviance += f" on {text.whole(fit.df)} df"
    if "df" in figures:
        criteria = f", AIC {text.number(fit.aic, 7)}, BIC {text.number(fit.bic, 7)}"
    likelihood = f"log-likelihood {text.number(fit.log_likelihood, 7)}{criteria}"
    return f"deviance {deviance}; Pearson {text.number(fit.pearson)}\n{likelihood}"


def _figures(fit: JointFit) -> dict[str, Any]:
    if fit._counts is None:
        return {}
    names = ["log_likelihood", "deviance", "pearson"]
    quick = fit.method == "closed form" or is_modest(fit) or fit._parameters.information.regular
    if fit._most_likely and quick:
        # With fewer observations than cells, the deviance is far from chi-squared.
        names += ["rank", "df", "aic", "bic", *["p_value"] * (fit.cells <= fit.total)]
    return {name: getattr(fit, name) for name in names}


def details(fit: JointFit) -> dict[str, Any]:
    names = ["exact", "method", "margins", "total", "notes"]
    if is_modest(fit):
        names += ["coefficients", "undetermined", *["stderr"] * fit._most_likely]
    patterns = [*islice(emptied.patterns(fit._model, fit.distribution), MOST_PATTERNS)]
    found = {"levels": fit.distribution.levels, "emptied": patterns}
    return found | {name: getattr(fit, name) for name in names} | _figures(fit)
