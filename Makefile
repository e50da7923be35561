# Every target sets up the environment it needs, in .venv, from the versions in requirements.lock.
VENV ?= .venv
BIN := $(VENV)/bin
ARGS ?=
SWEEP ?=

# The Python of .python-version, or else a later one.
VERSION := $(shell cat .python-version)
COMMA := ,
PYTHON ?= $(shell for python in python$(VERSION) python3 python; do \
	$$python -c 'import sys; sys.exit(sys.version_info < ($(subst .,$(COMMA),$(VERSION))))' 2>/dev/null \
	&& echo $$python && break; done)
# What a first sweep would otherwise wait for: MLflow's empty database and matplotlib's font list.
WARM = $(BIN)/python -c "import matplotlib.figure; \
	from pipeline.tracking.stores.database import cached_template; cached_template()"
LESSONS := $(filter-out overview,$(basename $(notdir $(wildcard conf/experiment/*.yaml))))

.PHONY: help sweep ui report rerun resume extend list lessons test test-quick test-lowest lint bench lock

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## \(.*\)/\1|\2/p' Makefile | awk -F'|' '{printf "  make %-11s %s\n", $$1, $$2}'

sweep: $(VENV)/.base ## Run a sweep: the overview, or ARGS="data.path=FILE data.target=COLUMN"
	@$(BIN)/etasweep run $(or $(ARGS),experiment=overview)

ui: $(VENV)/.base ## Open the newest sweep, or SWEEP=NAME, in the MLflow UI
	@$(BIN)/etasweep ui $(SWEEP) $(ARGS)

report: $(VENV)/.base ## Build the report again; SWEEP="A B" compares sweeps
	@$(BIN)/etasweep report $(SWEEP) $(ARGS)

rerun: $(VENV)/.base ## Replay the newest sweep, or SWEEP=NAME, and compare
	@$(BIN)/etasweep rerun $(SWEEP) $(ARGS)

resume: $(VENV)/.base ## Finish an interrupted sweep
	@$(BIN)/etasweep resume $(SWEEP) $(ARGS)

extend: $(VENV)/.base ## Add values to the newest sweep, or SWEEP=NAME: ARGS="lambda=0.02..0.05:10"
	@$(BIN)/etasweep extend $(SWEEP) $(ARGS)

list: $(VENV)/.base ## List the sweeps so far
	@$(BIN)/etasweep list $(ARGS)

lessons: $(VENV)/.base ## Run every lesson
	@for lesson in $(LESSONS); do echo "== $$lesson"; \
		$(BIN)/etasweep run experiment=$$lesson $(ARGS) || exit; done

test: $(VENV)/.with-test ## Run the tests
	$(BIN)/pytest --numprocesses=2 --dist=loadfile $(ARGS)

test-quick: $(VENV)/.with-test ## Run the tests that are not marked slow
	$(BIN)/pytest --numprocesses=2 --dist=loadfile -m "not slow" $(ARGS)

test-lowest: ## Run the tests on the oldest versions that pyproject.toml allows (needs uv)
	uv venv --quiet --clear --seed --python $(PYTHON) $(VENV)-lowest
	uv pip install --quiet --python $(VENV)-lowest --resolution lowest-direct --editable '.[test]'
	$(VENV)-lowest/bin/pytest --numprocesses=2 --dist=loadfile $(ARGS)

lint: $(VENV)/.with-lint ## Check style, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.with-bench ## Measure speed beside the peers; ARGS names some of the jobs
	$(BIN)/python -m benchmarks $(ARGS)

lock: ## Pin the newest versions that pyproject.toml allows (needs uv)
	uv pip compile pyproject.toml --all-extras --universal --python-version $(VERSION) --upgrade \
		--quiet --no-header --no-annotate --output-file requirements.lock

$(BIN)/pip:
	@test -n "$(PYTHON)" || { echo "Found no Python $(VERSION) or later. Name one with PYTHON=PATH."; exit 2; }
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml requirements.lock pipeline/config/plugin.py | $(BIN)/pip
	@echo "Installing etasweep and its libraries into $(VENV). This happens once."
	@$(BIN)/pip install --quiet --constraint requirements.lock --editable .
	@$(WARM)
	@touch $@

$(VENV)/.with-%: pyproject.toml requirements.lock pipeline/config/plugin.py | $(BIN)/pip
	@echo "Installing the '$*' extra into $(VENV). This happens once."
	@$(BIN)/pip install --quiet --constraint requirements.lock --editable '.[$*]'
	@$(WARM)
	@touch $@ $(VENV)/.base
