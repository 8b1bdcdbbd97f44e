BIN := .venv/bin
OLDEST := .venv-oldest
NEWEST := .venv-newest
IS_RECENT := -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null
# On macOS python3 is often the system's old one, with a newer one beside it.
PYTHON ?= $(shell for name in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$name $(IS_RECENT) && echo $$name && exit; done; echo python3)
# PYTHON if the user sets it, and else the newest on the PATH.
NEWEST_PYTHON = $(if $(filter file,$(origin PYTHON)),$(shell \
	for name in python3.15 python3.14 python3.13; do \
	$$name -c '' 2>/dev/null && echo $$name && exit; done; echo python3),$(PYTHON))

.PHONY: run test test-quick test-newest test-oldest lint benchmark calibrate evidence leakage tuning \
	environment newest-environment chromium

run: .venv/.run
	$(BIN)/streamlit run app.py $(OPTIONS)

test: lint chromium
	$(BIN)/pytest -q -n 2

# Without the tests that need Chromium or install the package.
test-quick: .venv/.dev
	$(BIN)/pytest -q -m "not browser" --ignore=tests/test_installed.py $(or $(OPTIONS),-n 2)

test-newest: newest-environment chromium
	$(NEWEST)/bin/pytest -q $(or $(OPTIONS),-n 2)

test-oldest: $(OLDEST)/.test chromium
	$(OLDEST)/bin/pytest -q $(or $(OPTIONS),-n 2)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

benchmark: .venv/.dev chromium
	$(BIN)/python -m benchmarks.speed $(OPTIONS)

calibrate: .venv/.dev
	$(BIN)/python -m benchmarks.calibration $(OPTIONS)

# Measures the public tables into data/evidence.csv. An interrupted run resumes.
evidence: .venv/.dev
	nice $(BIN)/python -m benchmarks.evidence

# Measures the leakage audit as a detector. An interrupted run resumes; OPTIONS=--fresh restarts.
leakage: .venv/.dev
	nice $(BIN)/python -m benchmarks.leakage $(OPTIONS)

# Measures what tuning on a part of the splits costs the final model. An interrupted run resumes.
tuning: .venv/.dev
	nice $(BIN)/python -m benchmarks.tuning

# Recreates .venv if its Python is too old or missing.
environment:
	@$(BIN)/python $(IS_RECENT) || { \
	  "$(PYTHON)" $(IS_RECENT) || { echo "Splitlab needs Python 3.11 or later, and $(PYTHON)" \
	    "is older or missing. Install one, or name it: make run PYTHON=/path/to/python" >&2; exit 1; }; \
	  "$(PYTHON)" -m venv --clear .venv; }
	@test -x $(BIN)/pip || $(BIN)/python -m ensurepip --default-pip

.venv/pyvenv.cfg: environment ;

.venv/.run: requirements.txt .venv/pyvenv.cfg
	$(BIN)/pip install -q -r requirements.txt
	touch $@

.venv/.dev: .venv/.run pyproject.toml
	$(BIN)/pip install -q -e ".[dev]"
	touch $@

# Every declared lower bound becomes an exact version. Those have wheels for Python 3.11.
$(OLDEST)/.test: requirements.txt pyproject.toml
	python3.11 -m venv --clear $(OLDEST)
	sed -nE -e 's/^([a-z0-9-]+)>=([0-9.]+).*/\1==\2/p' -e 's/^dask = .*>=([0-9.]+).*/dask==\1/p' \
	  $^ > $(OLDEST)/bounds.txt
	$(OLDEST)/bin/pip install -q -c $(OLDEST)/bounds.txt -e ".[test]"
	touch $@

# Upgrades on every run, since new releases change no file here.
newest-environment:
	@"$(NEWEST_PYTHON)" -c 'import sys; sys.exit(sys.version_info < (3, 13))' 2>/dev/null || { \
	  echo "test-newest needs Python 3.13 or later, and $(NEWEST_PYTHON) is older or missing." \
	    "Install one, or name it: make test-newest PYTHON=/path/to/python" >&2; exit 1; }
	@test "$$($(NEWEST)/bin/python -V 2>/dev/null)" = "$$("$(NEWEST_PYTHON)" -V)" \
	|| "$(NEWEST_PYTHON)" -m venv --clear $(NEWEST)
	$(NEWEST)/bin/pip install -q --upgrade --upgrade-strategy eager -e ".[test]"

# The browser tests need Chromium: on the PATH, named by CHROMIUM, or else installed from Debian.
chromium:
	@command -v "$${CHROMIUM:-chromium}" >/dev/null || command -v chromium-browser >/dev/null \
	|| command -v google-chrome >/dev/null \
	|| { sudo=$$([ "$$(id -u)" = 0 ] || echo sudo); command -v apt-get >/dev/null \
	     && $$sudo apt-get update -qq && $$sudo apt-get install -y -qq chromium; } \
	|| { echo "Install Chromium or Chrome, or set CHROMIUM to its path."; exit 1; }
