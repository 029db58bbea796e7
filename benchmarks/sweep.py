"""Time every call and command through each kind of input, at three sizes and beside a busy core."""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

import numpy as np
import page
from kinds import FILES, FOLDER, MATRICES, SPARSE, TABLES

import cumulant as cm

SIZES = 1_000, 50_000, 500_000
CALLS = {}


def call(title, columns, forms):
    """Register `run(input, population)`, which gets the named `columns` in each of the `forms`."""

    def register(run):
        CALLS[title] = columns.split(), forms, run

    return register


def population(rows, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 6)) * [1, 2, 0.5, 10, 1, 3] + rng.normal(size=(rows, 1))
    score = x[:, 0] - 0.3 * x[:, 1]
    regions = np.array([f"region {number}" for number in range(12)])
    utility = (score + rng.gumbel(size=rows)).reshape(-1, 5)
    bits = rng.normal(size=(6, rows)) + rng.normal(size=rows) > 0.3
    return {
        **{f"x{at}": own.copy() for at, own in enumerate(x.T)},
        **{f"s{at}": own.astype(np.int64) for at, own in enumerate(bits)},
        "pay": rng.gamma(3, 900, rows),
        "visits": rng.poisson(6, rows),
        "weight": rng.lognormal(0, 0.4, rows),
        "share": rng.random(rows),
        "region": regions[rng.integers(12, size=rows)],
        "sex": np.array(["female", "male"])[(x[:, 2] > 0.1).astype(int)],
        "age": np.array(["young", "middle", "old"])[rng.integers(3, size=rows)],
        "treated": (score + 2 * rng.logistic(size=rows) > 2).astype(np.int64),
        "case": np.arange(rows) // 5,
        "chosen": (utility == utility.max(1, keepdims=True)).ravel().astype(np.int64),
    }


X, SPINS = "x0 x1 x2 x3 x4 x5", "s0 s1 s2 s3 s4 s5"
NUMBERS = {name: TABLES[name] for name in ("lists", "NumPy", "float32", "polars", "pyarrow")}
NUMBERS["pandas"] = TABLES["pandas text"]
WORDS = {name: form for name, form in TABLES.items() if name != "float32"}
MARGINS = {
    "region": {f"region {number}": (10 + number) / 186 for number in range(12)},
    "sex": {"female": 0.51, "male": 0.49},
    "age": {"young": 0.3, "middle": 0.45, "old": 0.25},
}
SURVEY, ALL = "region sex age weight pay", TABLES | FILES
GAMMA = cm.Gamma(3, 0.001)
CURVED = cm.curved(cm.Normal, lambda mean: cm.Normal(mean, 0.6 * mean), start=1000)
QUARTIC = cm.family(cm.Interval(), [partial(pow, exp=power) for power in (1, 2, 4)])
TRAINED = {}


def raked(table, **options):
    return cm.reweight(table, MARGINS, base_weights="weight", **options)


def trained(kind, table):
    """A model of each kind for each kind of table, which is fitted once."""
    if (key := (kind, type(table))) not in TRAINED:
        TRAINED[key] = kind().fit(table, np.arange(np.shape(table)[0]) % 3)
    return TRAINED[key]


def saved_and_loaded(table):
    raked(table).save(FOLDER / "fit.cumulant")
    return cm.load(FOLDER / "fit.cumulant")


# fmt: off
call("`Gamma.fit`", "pay", NUMBERS)(lambda t, _: cm.Gamma.fit(t["pay"]))
call("`Gamma.fit` of a file", "pay", FILES)(lambda t, _: cm.Gamma.fit(t, column="pay"))
call("`Gamma.fit` with weights", "pay weight", NUMBERS)(
    lambda t, _: cm.Gamma.fit(t["pay"], t["weight"]))
call("`Normal.fit` by groups", "pay region", TABLES)(
    lambda t, _: cm.Normal.fit(t["pay"], by=t["region"]))
call("`Weibull.fit`", "pay", NUMBERS)(lambda t, _: cm.Weibull.fit(t["pay"]))
call("`Poisson.fit`", "visits", NUMBERS)(lambda t, _: cm.Poisson.fit(t["visits"]))
call("`Categorical.fit`", "region", WORDS)(lambda t, _: cm.Categorical.fit(t["region"]))
call("`MultivariateNormal.fit`", X, MATRICES)(lambda x, _: cm.MultivariateNormal.fit(x))
call("`logpdf`", "pay", NUMBERS)(lambda t, _: GAMMA.logpdf(t["pay"]))
call("`cdf`", "pay", NUMBERS)(lambda t, _: GAMMA.cdf(t["pay"]))
call("`quantile`", "share", NUMBERS)(lambda t, _: cm.Poisson(6).quantile(t["share"]))
call("`sample`", "pay", {"none": TABLES["NumPy"]})(lambda t, _: GAMMA.sample(len(t["pay"]), 0))
call("`kl`", "pay weight", NUMBERS)(lambda t, _: cm.kl(cm.Gamma(t["weight"], t["pay"]), GAMMA))
call("`compare`", "pay", NUMBERS)(lambda t, _: cm.compare(t["pay"]))
call("`conjugate`", "visits", NUMBERS)(
    lambda t, _: cm.conjugate(cm.Poisson, GAMMA).update(t["visits"]))
call("`curved`", "pay", NUMBERS)(lambda t, _: CURVED.fit(t["pay"]))
call("`family`", "share", NUMBERS)(lambda t, _: QUARTIC.fit(t["share"]))
call("`maxent` on points", X, MATRICES | SPARSE)(
    lambda x, p: cm.maxent(range(len(p["x0"])), [cm.E(x) == np.full(6, 0.1)]))
call("`maxent` on draws", "x0", NUMBERS)(
    lambda t, _: cm.maxent(cm.Draws(t["x0"]), [cm.E(np.asarray) == 0.2, cm.E(np.square) == 2]))
call("`pool`", "x0 x1", NUMBERS)(
    lambda t, _: cm.pool(t, [cm.E("x0") == 0.2, cm.Volatility("x1") == 2]))
call("`reweight`", SURVEY, ALL)(lambda t, _: raked(t))
call("`reweight` with a mean and bounds", SURVEY, ALL)(
    lambda t, _: raked(t, constraints=[cm.E("pay") == 2750], bounds=(0.3, 3)))
call("`reweight`, then `estimate`", SURVEY, ALL)(
    lambda t, _: raked(t).estimate("pay", by="age", strata="region"))
call("`reweight`, then 10 `replicates`", SURVEY, TABLES)(
    lambda t, _: raked(t).replicates("bootstrap", count=10, rng=0))
call("`reweight`, `save` and `load`", SURVEY, NUMBERS)(lambda t, _: saved_and_loaded(t))
call("`reweight`, then `write_report`", SURVEY, {"polars": TABLES["polars"]})(
    lambda t, _: cm.write_report(raked(t), FOLDER / "report.html"))
call("`balance`", f"{X} region treated pay", ALL)(
    lambda t, _: cm.balance(t, "treated", [*X.split(), "region"], outcome="pay"))
call("`conditional`", f"{X} age case chosen", ALL)(
    lambda t, _: cm.conditional(t, "case", "chosen", [*X.split(), "age"]))
call("`conditional_from`", "x0 age", {"lists": TABLES["lists"]})(
    lambda t, _: cm.conditional_from(t["x0"], t["age"], [lambda x, y: x * (y == "old")]))
call("`MaxentClassifier.fit`", X, MATRICES | SPARSE)(
    lambda x, p: cm.MaxentClassifier().fit(x, p["treated"]))
call("`MaxentClassifier.fit` on labels", f"{X} region age", ALL)(
    lambda t, _: cm.MaxentClassifier().fit(t, "age"))
call("`MaxentClassifier.predict_proba`", X, MATRICES | SPARSE)(
    lambda x, _: trained(cm.MaxentClassifier, x).predict_proba(x))
call("`MaxentClassifierCV.fit`", X, {"NumPy": MATRICES["NumPy"]})(
    lambda x, p: cm.MaxentClassifierCV().fit(x, p["treated"]))
call("`GenerativeClassifier.fit`", X, MATRICES)(
    lambda x, p: cm.GenerativeClassifier().fit(x, p["treated"]))
call("`GenerativeClassifier.fit` on labels", f"{X} region age", ALL)(
    lambda t, _: cm.GenerativeClassifier().fit(t, "age"))
call("`GenerativeClassifier.predict_proba`", X, MATRICES)(
    lambda x, _: trained(cm.GenerativeClassifier, x).predict_proba(x))
call("`joint`", "region sex age", WORDS | FILES)(lambda t, _: cm.joint(t, order=2))
call("`ising`", SPINS, MATRICES)(lambda x, _: cm.ising(x))
call("`potts`", SPINS, MATRICES)(lambda x, _: cm.potts(x))
call("`write`", "pay weight", NUMBERS)(
    lambda t, _: cm.write(FOLDER / "out.parquet", {"pay": t["pay"], "weight": t["weight"]}))
# fmt: on


def command(name, columns, flags):
    def run(path, _):
        words = [word.format(path, here=FOLDER) for word in flags.split()]
        program = Path(sys.executable).with_name("cumulant")
        subprocess.run([program, name, *words], check=True, capture_output=True)

    def afresh(form, columns):
        path = form(columns)[0]
        read = f"import polars; polars.read_{path.suffix[1:]}({str(path)!r})"
        return path, partial(subprocess.run, [sys.executable, "-c", read], check=True)

    forms = {kind: partial(afresh, form) for kind, form in FILES.items()}
    call(f"`cumulant {name}`", columns, forms)(run)


OUT = "--output {here}/out.csv"
command("fit", SURVEY, "{} --column pay --family gamma")
command("maxent", "visits", "--support 0..40 --sample {} --column visits E[x]")
command("weight", SURVEY, "{} --targets {here}/targets.csv --base weight " + OUT)
command("balance", f"{X} treated", "{} --treatment treated --covariates x0,x1,x2,x3,x4,x5 " + OUT)
command("train", f"{X} region age", "{} --label age --output {here}/age.model")
command("predict", f"{X} region", "{here}/age.model {} " + OUT)
command("joint", "region sex age", "{} --order 2")


def seconds(run):
    """The least of a few runs, so that the loading of code does not count."""
    times, start = [], time.perf_counter()
    while len(times) < 2 or (len(times) < 20 and time.perf_counter() - start < 0.1):
        before = time.perf_counter()
        run()
        times.append(time.perf_counter() - before)
    return min(times)


def spin(started):
    started.set()
    while True:
        pass


@contextmanager
def busy_core():
    context = multiprocessing.get_context("fork")
    process = context.Process(target=spin, args=(started := context.Event(),), daemon=True)
    process.start()
    started.wait()
    try:
        yield
    finally:
        process.kill()


def one_call(title, kind, rows, seed):
    columns, forms, run = CALLS[title]
    whole = population(rows, seed)
    given = forms[kind]({name: whole[name] for name in columns})[0]
    start = time.perf_counter()
    run(given, whole)
    return time.perf_counter() - start


def first_call(*which):
    """`one_call` in a new process, with no compiled kernels."""
    with tempfile.TemporaryDirectory() as empty:
        os.environ["NUMBA_CACHE_DIR"] = empty
        try:
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                return pool.apply(one_call, which)
        finally:
            del os.environ["NUMBA_CACHE_DIR"]


def row(title, populations, options):
    columns, forms, run = CALLS[title]
    times, reads, largest = {}, {}, {}
    for kind, form in forms.items():
        times[kind] = []
        for whole in populations:
            given, read = form({name: whole[name] for name in columns})
            largest[kind] = partial(run, given, whole)
            times[kind].append(seconds(largest[kind]))
        reads[kind] = seconds(read)
        if options.verbose:
            figures = map(page.duration, [*times[kind], reads[kind]])
            print(f"  {kind}:", *figures, sep="  ", file=sys.stderr)
    best = min(times, key=lambda kind: times[kind][-1])
    # What a kind takes, over what it would if it cost only one more reading than the best.
    lags = {kind: times[kind][-1] / (times[best][-1] + reads[kind]) for kind in times}
    worst = max(lags, key=lags.get)
    with busy_core():
        busy = seconds(largest[best])
    cells = [
        title,
        best,
        *map(page.duration, times[best]),
        page.duration(first_call(title, best, options.sizes[-1], options.seed)),
        f"{times[best][-1] / reads[best]:.1f}",
        f"{busy / times[best][-1]:.1f}",
        f"{worst} {lags[worst]:.1f}" if lags[worst] > 1 else "none",
    ]
    return f"| {' | '.join(cells)} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("titles", nargs="*", default=[""], help="parts of titles, such as reweight")
    parser.add_argument("--sizes", type=int, nargs=3, default=SIZES)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--verbose", action="store_true", help="show each kind, and its reading")
    parser.add_argument("--record", action="store_true", help="update docs/performance.md")
    options = parser.parse_args()

    lines = [f"{name},{level},{own[level]}" for name, own in MARGINS.items() for level in own]
    (FOLDER / "targets.csv").write_text("\n".join(["variable,level,target", *lines]))
    populations = [population(rows, options.seed) for rows in options.sizes]
    failures = 0
    for title in CALLS:
        if any(fnmatch(title, f"*{part}*") for part in options.titles):
            try:
                print(line := row(title, populations, options), flush=True)
            except Exception as error:
                failures += 1
                print(f"{title} failed: {error!r} {getattr(error, 'stderr', '')}", file=sys.stderr)
                continue
            if options.record:
                page.record("sweep", line)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
