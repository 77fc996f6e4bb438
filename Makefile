PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: help setup demo test quick oldest lab export benchmark

help:  ## List these targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / {printf "make %-10s %s\n", $$1, $$2}' Makefile

setup: $(INSTALLED)  ## Install everything into .venv

demo: $(INSTALLED)  ## Pretrain, compare three polyp segmenters and paint a video, all synthetic, into outputs/demo
	$(BIN)/fprl demo --out outputs/demo

test: $(INSTALLED)  ## Run every notebook, ruff, mypy, and the checks of layers, export, links and numbering
	$(BIN)/python .ci/check.py $(ONLY)

quick: $(INSTALLED)  ## In two minutes, check what differs from main, or from BASE=some-commit
	$(BIN)/python .ci/quick.py $(BASE)

oldest:  ## Install the lower bounds of settings.ini into .venv-oldest, and run the smoke presets there
	$(PYTHON) -m venv .venv-oldest
	sed -n '/^requirements/,/^$$/s/^ *\([A-Za-z0-9_-]*\)>=/\1==/p' settings.ini > .venv-oldest/bounds.txt
	.venv-oldest/bin/python -m pip install --constraint .venv-oldest/bounds.txt --editable .
	.venv-oldest/bin/python .ci/smoke.py

lab: $(INSTALLED)  ## Open the notebooks in JupyterLab. On a server, add ARGS="--no-browser --port 8890"
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/jupyter lab nbs/index.ipynb --ServerApp.root_dir=. $(ARGS)

export: $(INSTALLED)  ## Format and clean the notebooks, then rebuild fprl/ from them
	$(BIN)/ruff format --quiet nbs
	$(BIN)/nbdev_clean
	$(BIN)/nbdev_export

benchmark: $(INSTALLED)  ## Time the scan, training steps and the data path on this machine
	$(BIN)/fprl benchmark

$(INSTALLED): settings.ini constraints.txt setup.py
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "fprl needs Python 3.11 or newer. Name one: make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --constraint constraints.txt --editable ".[dev]"
	touch $@
