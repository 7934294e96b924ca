PYTHON_VERSION = $(shell cat .python-version)
PYTHON ?= python$(PYTHON_VERSION)
VENV ?= .venv
BIN = $(VENV)/bin
READY = $(VENV)/.installed

.PHONY: run install test test-gpu test-slow durations bench lint pin

# make run [PROFILE=physionet] [JOB=pretrain]
run: $(READY)
	$(BIN)/brainpro run $(JOB) $(if $(PROFILE),--profile $(PROFILE))

install: $(READY)

test: $(READY)
	$(BIN)/pytest -m "not slow" -n 2

# Without an installation, it takes the machine's own python3, which needs torch, Triton and pytest.
test-gpu:
	PYTHONPATH=.:pipelines:$$PYTHONPATH $(if $(wildcard $(READY)),$(BIN)/python,python3) -m pytest --confcutdir=tests/gpu tests/gpu

# Three at a time suit two cores, since many of these wait for Slurm or for Dagster's daemon.
test-slow: $(READY)
	$(BIN)/pytest -m slow -n 3

# Refresh tests/durations.json, by which the longest files start first.
durations:
	PYTEST_ADDOPTS=--record-durations $(MAKE) test test-slow

# make bench [BENCH="steps decoding loader speed memory files upkeep overlaps"].
# Run nothing else beside it.
BENCH ?= steps decoding loader speed memory files upkeep overlaps
PREPARATION = $(filter-out steps loops decoding loader upkeep overlaps,$(BENCH))
bench: $(READY)
	$(if $(filter steps,$(BENCH)),$(BIN)/brainpro bench && $(BIN)/python benchmarks/steps.py)
	$(if $(filter loops,$(BENCH)),$(BIN)/python benchmarks/loops.py)
	$(if $(filter decoding,$(BENCH)),$(BIN)/python benchmarks/decoding.py)
	$(if $(filter loader,$(BENCH)),$(BIN)/python benchmarks/loader.py)
	$(if $(PREPARATION),$(BIN)/python benchmarks/preparation.py $(PREPARATION))
	$(if $(filter upkeep,$(BENCH)),$(BIN)/python benchmarks/upkeep.py)
	$(if $(filter overlaps,$(BENCH)),$(BIN)/python benchmarks/overlaps.py)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Pin the versions that are in the environment now.
pin:
	{ echo '# The versions that `make` installs. Written by `make pin`.'; \
	  $(BIN)/pip freeze --exclude-editable | sed 's/+.*//'; } > constraints.txt

$(READY): pyproject.toml constraints.txt
	@$(PYTHON) -V 2>&1 | grep -qF 'Python $(PYTHON_VERSION).' || { echo "Python $(PYTHON_VERSION) is needed. Install it, or name it: make PYTHON=/path/to/python"; exit 1; }
	@echo "Installing into $(VENV), which takes a few minutes the first time."
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@# Builds the CPU kernels if there is a C compiler, so that no run waits for it.
	@$(BIN)/python -c 'from brainpro_core.kernels.cpu.library import library; library()'
	touch $@
