PYTHON ?= python3
# cvxpy has no build for Python 3.15, so the benchmark runs it under this one.
OLDER_PYTHON ?= python3.14
# ConIII needs SciPy from before 1.12, and so an older Python still.
OLDEST_PYTHON ?= python3.11
INSTALL = -m pip install --quiet --constraint constraints.txt

.PHONY: demo test lint docs figures catalogue dist bench

demo: .venv/.product
	.venv/bin/cumulant maxent --support 1..6 "E[x] = 4.5"
	.venv/bin/cumulant fit examples/precip.csv --column inches --family gamma
	mkdir -p build
	.venv/bin/cumulant weight examples/ces11.csv --targets examples/ces11_targets.csv --base weight --output build/weighted.csv

test: .venv/.test
	.venv/bin/pytest --quiet --numprocesses 2 --dist worksteal

lint: .venv/.lint
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/lint-imports

docs: .venv/.docs
	.venv/bin/python -m tools.site

figures: .venv/.test
	.venv/bin/python -m tools.figures $(PAGES)

catalogue: .venv/.product
	.venv/bin/python -m tools.catalogue

dist: .venv/.release
	.venv/bin/python -m tools.install $(FROM)

bench: .venv-bench/.ready .venv-cvxpy/.ready .venv-coniii/.ready
	.venv-bench/bin/python -m compileall -q src
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE .venv-bench/bin/python benchmarks/run.py --record $(JOBS)
	$(if $(JOBS),,env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE .venv-bench/bin/python benchmarks/sweep.py --record)

.venv/.product: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	.venv/bin/python $(INSTALL) --editable .
	touch $@

.venv/.test .venv/.lint .venv/.docs .venv/.release: .venv/.%: .venv/.product
	.venv/bin/python $(INSTALL) --group $*
	touch $@

.venv-bench/.ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/python $(INSTALL) --editable . --group bench
	# It declares an older Python, but is plain NumPy and SciPy.
	.venv-bench/bin/python $(INSTALL) --no-deps --ignore-requires-python entropy-pooling
	touch $@

.venv-cvxpy/.ready:
	$(OLDER_PYTHON) -m venv .venv-cvxpy
	.venv-cvxpy/bin/python -m pip install --quiet cvxpy
	touch $@

.venv-coniii/.ready:
	$(OLDEST_PYTHON) -m venv .venv-coniii
	.venv-coniii/bin/python -m pip install --quiet "scipy<1.12" dill joblib matplotlib mpmath multiprocess numba setuptools threadpoolctl wheel
	CONDA_PREFIX=.venv-coniii .venv-coniii/bin/python -m pip install --quiet --no-build-isolation --no-deps coniii
	touch $@
