"""Named families against scipy and efax.

A fit's error is the distance of its mean log-likelihood from the best that a peer reports. efax is
compiled, works in float64 and has its data in place before the clock starts.
"""

from functools import cache, partial

import numpy as np
from harness import Contest, job
lazy import efax
lazy import jax
lazy from scipy import stats

import cumulant as cm


def compiled(function, x):
    jax.config.update("jax_enable_x64", True)
    function, x = jax.jit(function), jax.device_put(x)
    return lambda: jax.block_until_ready(function(x))


def by_efax(name, form=np.asarray, axis=0, work=lambda x: x, **fixed):
    """A peer is a function of the sample that gives a call to time and a scorer of its answer.

    `form` only rearranges the sample, and is not timed. `work` computes with it, and is.
    """

    def peer(x):
        x, natural = form(x), getattr(efax, f"{name}NP")

        def fit(x):
            known = {key: jax.numpy.full(len(x), value) for key, value in fixed.items()}
            return efax.parameter_mean(
                natural.sufficient_statistics(work(x), **known), axis=axis
            ).to_nat()

        return compiled(fit, x), lambda member: member.log_pdf(work(np.moveaxis(x, axis, 0)))

    return "efax", peer


def by_scipy(name, **fixed):
    def peer(x):
        law = getattr(stats, name)
        return partial(law.fit, x, **fixed), lambda parameters: law(*parameters).logpdf(x)

    return "scipy", peer


def by_scipy_search(name, **bounds):
    def peer(x):
        law = getattr(stats, name)
        return lambda: stats.fit(law, x, bounds).params, lambda found: law(*found).logpmf(x)

    return "scipy", peer


def fitting(make, rows, peers, scale=1, seed=0, tolerance=1e-9, known=(), slack=0):
    member = make()
    x = member.sample(max(int(rows * scale), 100), rng=seed)
    fixed = {name: member.parameters[name] for name in known}
    tolerance += slack / len(x)
    return contest(lambda: type(member).fit(x, **fixed).distribution, x, x, peers, tolerance)


def contest(ours, x, observations, peers, tolerance):
    entrants = {name: peer(x) for name, peer in peers}

    def scored(call, score):
        return lambda: (call(), score)

    def likelihood(answer):
        return np.mean(np.asarray(answer[1](answer[0])))

    calls = {name: scored(*entrant) for name, entrant in entrants.items()}
    best = cache(lambda: np.nanmax([likelihood(call()) for call in calls.values()]))
    ours = scored(ours, lambda member: member.logpdf(observations))
    return Contest(ours, calls, lambda answer: abs(likelihood(answer) - best()), tolerance)


def register(name, make, rows, *peers, **options):
    """The job of one family, and a second for the larger lead that is wanted over scipy."""
    title = f"Fit {name}, {rows:,.0f} observations"
    job(title, name=name)(partial(fitting, make, rows, peers, **options))
    if name in ("Gamma", "Beta", "VonMises"):
        alone = [peer for peer in peers if peer[0] == "scipy"]
        job(f"{title}, against scipy", 10, f"{name}_scipy")(partial(fitting, make, rows, alone))
        small = partial(fitting, make, 100, alone)
        job(f"Fit {name}, 100 observations", 1, f"{name}_small")(small)


@job("100,000 gamma fits of 100 values in one call")
def gamma_batch(scale, seed):
    rng = np.random.default_rng(seed)
    x = rng.gamma(rng.uniform(0.5, 10, (int(1e5 * scale), 1)), size=(int(1e5 * scale), 100))
    peers = [by_efax("Gamma", axis=1)]
    return contest(lambda: cm.Gamma.fit(x, axis=1).distribution, x, x.T, peers, 1e-9)


def density(make, natural, scale, seed, rows=1e7):
    member = make()
    x, law = member.sample(max(int(rows * scale), 10), rng=seed), member.to_scipy()
    theirs = law.logpdf if hasattr(law, "logpdf") else law.logpmf
    peers = {"scipy": partial(theirs, np.moveaxis(x, 0, -1) if x.ndim == 3 else x)}
    if natural:
        peers["efax"] = compiled(lambda x: natural().log_pdf(x), x)
    expected = peers["scipy"]()
    return Contest(
        partial(member.logpdf, x), peers, lambda found: abs(found - expected).max(), 1e-10
    )


def arrays(*values):
    return map(jax.numpy.asarray, values)


for name, make, natural in [
    ("Gamma", lambda: cm.Gamma(2.5, 3), lambda: efax.GammaNP(*arrays(-3.0, 1.5))),
    ("Beta", lambda: cm.Beta(2.5, 4), lambda: efax.BetaNP(*arrays([1.5, 3.0]))),
    ("Normal", lambda: cm.Normal(1, 2), lambda: efax.NormalNP(*arrays(0.25, -0.125))),
]:
    job(f"{name} `logpdf`, 1e7 values", name=f"{name}_logpdf")(partial(density, make, natural))


def on_circle(x):
    return jax.numpy.stack([jax.numpy.cos(x), jax.numpy.sin(x)], axis=-1)


def but_last(x):
    return np.ascontiguousarray(x[:, :-1])


def floats(x):
    return x.astype(float)


MEAN = np.linspace(1, 3, 10)
COV = np.eye(10) + 0.5
AT_0 = {"floc": 0}
SEARCHED = {"tolerance": 1e-6}
"""scipy fits these by a general optimiser, so they get fewer rows and a looser tolerance."""

# fmt: off
register("Gamma", lambda: cm.Gamma(2.5, 3), 1e7, by_efax("Gamma"), by_scipy("gamma", **AT_0))
register("Beta", lambda: cm.Beta(2.5, 4), 1e7, by_efax("Beta"), by_scipy("beta", floc=0, fscale=1))
register("VonMises", lambda: cm.VonMises(1, 3), 1e7,
         by_efax("VonMisesFisher", work=on_circle), by_scipy("vonmises", fscale=1))
register("Dirichlet", lambda: cm.Dirichlet(MEAN), 1e6, by_efax("Dirichlet", but_last))
register("MultivariateNormal", lambda: cm.MultivariateNormal(MEAN, COV), 1e6,
         by_efax("MultivariateNormal"), by_scipy("multivariate_normal"))

register("Normal", lambda: cm.Normal(1, 2), 1e7, by_efax("Normal"), by_scipy("norm"))
register("LogNormal", lambda: cm.LogNormal(1, 2), 1e7,
         by_efax("LogNormal"), by_scipy("lognorm", **AT_0))
register("Exponential", lambda: cm.Exponential(2), 1e7,
         by_efax("Exponential"), by_scipy("expon", **AT_0))
register("Rayleigh", lambda: cm.Rayleigh(2), 1e7, by_efax("Rayleigh"), by_scipy("rayleigh", **AT_0))
register("InverseGaussian", lambda: cm.InverseGaussian(2, 3), 1e7,
         by_efax("InverseGaussian"), by_scipy("invgauss", **AT_0))
register("InverseGamma", lambda: cm.InverseGamma(3, 2), 1e7, by_efax("InverseGamma"))
register("Chi", lambda: cm.Chi(3), 1e7, by_efax("Chi"))
register("ChiSquared", lambda: cm.ChiSquared(3), 1e7, by_efax("ChiSquare"))
register("HalfNormal", lambda: cm.HalfNormal(2), 1e7, by_scipy("halfnorm", **AT_0))
register("Pareto", lambda: cm.Pareto(3, 2), 1e7, by_scipy("pareto", **AT_0))
register("Laplace", lambda: cm.Laplace(1, 2), 1e7, by_scipy("laplace"))
register("Weibull_known_shape", lambda: cm.Weibull(1.5, 2), 1e7,
         by_efax("Weibull", concentration=1.5), known=["shape"])
for name, make, peer in [
    ("Weibull", lambda: cm.Weibull(1.5, 2), by_scipy("weibull_min", **AT_0)),
    ("Maxwell", lambda: cm.Maxwell(2), by_scipy("maxwell", **AT_0)),
    ("Levy", lambda: cm.Levy(2), by_scipy("levy", **AT_0)),
    ("Nakagami", lambda: cm.Nakagami(2, 3), by_scipy("nakagami", **AT_0)),
    ("BetaPrime", lambda: cm.BetaPrime(2, 3), by_scipy("betaprime", floc=0, fscale=1)),
    ("GeneralisedInverseGaussian", lambda: cm.GeneralisedInverseGaussian(1, 2, 3),
     by_scipy("geninvgauss", **AT_0)),
    ("Binomial", lambda: cm.Binomial(20, 0.3), by_scipy_search("binom", n=(20, 20), p=(0, 1))),
    ("Zeta", lambda: cm.Zeta(2.5), by_scipy_search("zipf", a=(1.01, 9))),
]:
    register(name, make, 1e5, peer, known=["n"] * (name == "Binomial"), **SEARCHED)
# scipy searches whole values of r alone, so its likelihood is the lower by about 1 / rows.
register("NegativeBinomial_with_r", lambda: cm.NegativeBinomial(r=3, p=0.4), 1e5,
         by_scipy_search("nbinom", n=(1, 20), p=(0, 1)), slack=10)
register("Normal_known_sd", lambda: cm.Normal(1, 1), 1e7,
         by_efax("UnitVarianceNormal"), by_scipy("norm", fscale=1), known=["sd"])
register("LogNormal_known_sdlog", lambda: cm.LogNormal(1, 1), 1e7,
         by_efax("UnitVarianceLogNormal"), by_scipy("lognorm", fs=1, **AT_0), known=["sdlog"])

register("Bernoulli", lambda: cm.Bernoulli(0.3), 1e7, by_efax("Bernoulli", floats))
register("Poisson", lambda: cm.Poisson(4), 1e7, by_efax("Poisson", floats))
register("Geometric", lambda: cm.Geometric(0.3), 1e7,
         by_efax("Geometric", lambda x: floats(x - x.min())))
register("LogSeries", lambda: cm.LogSeries(0.7), 1e7, by_efax("Logarithmic", floats))
register("NegativeBinomial", lambda: cm.NegativeBinomial(r=3, p=0.4), 1e7,
         by_efax("NegativeBinomial", floats, failures=3.0), known=["r"])
register("Categorical", lambda: cm.Categorical(MEAN / MEAN.sum()), 1e6,
         by_efax("Categorical", lambda x: np.eye(10, 9)[x]))

register("DiagonalNormal", lambda: cm.DiagonalNormal(MEAN, MEAN), 1e6,
         by_efax("MultivariateDiagonalNormal"))
register("IsotropicNormal", lambda: cm.IsotropicNormal(MEAN, 2), 1e6, by_efax("IsotropicNormal"))
register("ComplexNormal", lambda: cm.ComplexNormal(1j, 2, 0.5), 1e7,
         by_efax("ComplexNormal", np.ravel))
register("GeneralisedDirichlet", lambda: cm.GeneralisedDirichlet(MEAN, 3 * MEAN), 1e6,
         by_efax("GeneralizedDirichlet", but_last))
register("VonMisesFisher", lambda: cm.VonMisesFisher(np.eye(10)[0], 8), 1e6,
         by_efax("VonMisesFisher"), by_scipy("vonmises_fisher"))
register("Wishart", lambda: cm.Wishart(7, COV[:3, :3]), 1e6, by_efax("Wishart"))
register("IsotropicNormal_known_sd", lambda: cm.IsotropicNormal(MEAN, 1), 1e6,
         by_efax("MultivariateUnitVarianceNormal"), known=["sd"])

# scipy has these densities, but no fit with the same parameters free.
for name, make, rows in [
    ("TruncatedNormal", lambda: cm.TruncatedNormal(1, 2, 0, 3), 1e6),
    ("TruncatedExponential", lambda: cm.TruncatedExponential(2, 0, 3), 1e7),
    ("Multinomial", lambda: cm.Multinomial(20, MEAN / MEAN.sum()), 1e6),
    ("InverseWishart", lambda: cm.InverseWishart(7, COV[:3, :3]), 1e4),
]:
    title = f"{name} `logpdf`, {rows:,.0f} observations"
    job(title, name=f"{name}_logpdf")(partial(density, make, None, rows=rows))
# fmt: on
