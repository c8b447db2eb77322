# `make run` and `make test` set up whatever is missing, in .venv. Pass flags with ARGS, as in
# `make run ARGS="--port 9000"` or `make test ARGS="tests/core"`.
PYTHON ?= python3
BIN := .venv/bin
# uv doesn't read pip's settings.
INSTALL := $(BIN)/uv pip install --python .venv --constraint constraints.txt $(addprefix --find-links=,$(PIP_FIND_LINKS))
# Many images set this, and uv compiles nothing, so each process would compile torch and the rest all over again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test lint format constraints

run: .venv/.local
	$(BIN)/sayable serve $(ARGS)

test: lint .venv/.parser
	$(BIN)/python -m tests.support.environments vllm frameworks
	$(BIN)/pytest $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

format: .venv/.dev
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

# Pins what is installed now. Upgrade in .venv first, and test.
constraints:
	$(BIN)/uv pip compile pyproject.toml --extra dev --quiet --no-header --no-annotate --python .venv \
		--constraint <($(BIN)/uv pip freeze --quiet --exclude-editable --python .venv | grep ==) \
		$(addprefix --find-links=,$(PIP_FIND_LINKS)) | sed 's/+cpu$$//' > constraints.new
	mv constraints.new constraints.txt
constraints: SHELL := bash

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Sayable needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt uv

# uv picks the build of torch that fits the machine, unless a folder of wheels is given.
.venv/.local .venv/.dev: .venv/.%: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) $(if $(PIP_FIND_LINKS),,--torch-backend=auto) --editable '.[$*]'
	touch $@

.venv/.parser: .venv/.dev
	$(BIN)/python -m tests.support.parser_model
	touch $@
