PYTHON ?= python3
PEER_PYTHON ?= python3.14

.PHONY: demo test lint bench sweep

demo: .venv-demo/ready
	.venv-demo/bin/python examples/demo.py

test: .venv-test/ready
	.venv-test/bin/python -m pytest -n auto

lint: .venv-lint/ready
	.venv-lint/bin/ruff check .
	.venv-lint/bin/ruff format --check .
	.venv-lint/bin/mypy

bench: .venv-bench/ready
	.venv-bench/bin/python -m bench.race $(JOB)

sweep: .venv-bench/ready
	.venv-bench/bin/python -m bench.sweep 9000 150 --write

# Each command has an environment of its own, with the extra of the same name.
.PRECIOUS: .venv-%/ready
.venv-%/ready: pyproject.toml
	$(PYTHON) -m venv .venv-$*
	.venv-$*/bin/python -m pip install --quiet --editable ".$(if $(filter demo,$*),,[$*])"
	touch $@

# Peers for `make bench` whose requirements clash with ours.
.venv-adelie .venv-pyfixest:
	$(PEER_PYTHON) -m venv $@
	$@/bin/python -m pip install --quiet $(subst .venv-,,$@)

# Its L-BFGS passes an argument that SciPy 1.18 refuses.
.venv-glum:
	$(PEER_PYTHON) -m venv $@
	$@/bin/python -m pip install --quiet glum "scipy<1.18" polars psutil pyarrow

.venv-polars_ols:
	$(PEER_PYTHON) -m venv $@
	$@/bin/python -m pip install --quiet polars-ols "polars<1.20" scipy
