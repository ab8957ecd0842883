# Needs only Python 3.11 or later. Everything is installed into .venv.
PYTHON ?= python3
BIN := .venv/bin
# Modules compile at their first import. With this set, every Ray worker would compile them again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run install check test lint test-install test-cluster benchmark gpu

# make run             a small study on the built-in synthetic sample
# make run DATA=dir    the paper's study on real data; add FLAGS="--preset quick" and the like
run: install
	$(BIN)/a3net-pipeline reproduce $(if $(DATA),"$(DATA)",--sample) $(FLAGS)

install: .venv/.installed

# About two minutes on two cores. It starts no Ray.
check: lint
	$(BIN)/python -m pytest -n 2 --dist loadfile -m 'not (long or slow or install)' $(FLAGS)

test: .venv/.installed-dev
	$(BIN)/python -m pytest -n 2 --dist loadfile $(FLAGS)

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Installs both packages outside the checkout. Needs git, and pip's index for the small one.
test-install: .venv/.installed-dev
	$(BIN)/python -m pytest -m install tests/test_installs.py $(FLAGS)

# Needs root on Linux, for network namespaces.
test-cluster: .venv/.installed-dev
	$(BIN)/python -m pytest -m slow tests/slow tests/pipeline/cluster $(FLAGS)

# make benchmark DATA=dir    dir holds webqa-mini
benchmark: .venv/.installed-bench
	$(BIN)/python -m benchmarks "$(DATA)" $(FLAGS)

# make gpu DATA=dir    tests and times a card, and writes gpu.json. See docs/gpu.md.
# Uses $(PYTHON) as it is, since GPU machines come with their own PyTorch.
gpu:
	$(PYTHON) -m benchmarks.gpu $(if $(DATA),"$(DATA)") $(FLAGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile -c constraints.txt -e .
	touch $@

.venv/.installed-%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile -c constraints.txt -e '.[$*]'
	touch $@ .venv/.installed
