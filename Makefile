PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Many tests start a process, which would otherwise compile covsim's source anew.
PYTEST := env -u PYTHONDONTWRITEBYTECODE $(BIN)/pytest -n auto --dist worksteal

.PHONY: demo test test-ci test-slow lint docs bench reports

demo: $(VENV)/.product
	$(BIN)/covsim run expenditure

test: $(VENV)/.dev
	$(PYTEST)

test-ci: $(VENV)/.dev
	$(PYTEST) -m ci

test-slow: $(VENV)/.dev
	$(PYTEST) -m 'slow or ci' -rP

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy covsim studies
	$(BIN)/lint-imports

docs: $(VENV)/.dev
	rm -rf build/manual
	mkdir -p build/manual
	cp -R README.md CHANGELOG.md docs reports studies build/manual
	$(BIN)/zensical build --strict --clean

# One core against one core. The two OpenBLAS settings, where a machine has them, slow NumPy down.
bench: $(VENV)/.dev
	$(BIN)/python -m compileall -q covsim
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 NUMBA_NUM_THREADS=1 \
		$(BIN)/pytest tests/benchmarks -q --benchmark-quiet $(ONLY)

STUDIES ?= $(basename $(notdir $(wildcard studies/*.yaml)))
reports: $(VENV)/.dev
	for study in $(STUDIES); do \
		$(BIN)/covsim run $$study && $(BIN)/covsim report outputs/$$study markdown=reports/$$study || exit 1; \
	done

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.product: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e .
	touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e '.[dev]'
	touch $@ $(VENV)/.product
