PYTHON ?= python3
BIN = .venv/bin
MODELS ?= .venv/models
INSTALL = $(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e

.PHONY: demo test lint test-runtimes bench chaos chaos-failover translations diagram

demo: .venv/run
	@$(BIN)/duduclaw demo

test: .venv/dev .venv/node
	$(BIN)/pytest -q -n 4

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

translations: .venv/dev
	$(BIN)/python -m tests.catalogues

diagram: .venv/dev
	$(BIN)/python -m tests.diagram

test-runtimes: .venv/dev $(MODELS)/installed
	MODELS=$(MODELS) $(BIN)/pytest -q -m runtimes

bench: .venv/bench
	$(BIN)/python -m tests.bench $(ARGS)

chaos: .venv/dev
	$(BIN)/python -m tests.chaos $(ARGS)

chaos-failover: .venv/dev
	$(BIN)/python -m tests.chaos.failover $(ARGS)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

# Each of these files stands for a set of packages being installed.
.venv/run: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) .
	@touch $@

.venv/dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) '.[dev]'
	@touch $@

.venv/bench: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) '.[dev,bench]'
	@touch $@

# Two small models and their servers. PyTorch is large, so it has an environment of its own.
$(MODELS)/installed: tests/workers/runtimes/real_models.txt
	$(PYTHON) -m venv $(MODELS)
	$(MODELS)/bin/pip install --quiet --disable-pip-version-check -r $<
	for model in openai/whisper-tiny HuggingFaceTB/SmolLM2-135M-Instruct; do \
		$(MODELS)/bin/hf download $$model --local-dir $(MODELS)/$$model \
			--include '*.json' --include '*.txt' --include model.safetensors || exit; done
	@touch $@

# LINE's Node.js SDK and Bottender, for the tests of a forwarded bot. Without npm they are skipped.
.venv/node: Makefile | $(BIN)/pip
	@if command -v npm >/dev/null; then npm install --silent --ignore-scripts --no-package-lock --prefix $@ \
		@line/bot-sdk@11.3.0 bottender@1.5.5 && touch $@; fi
