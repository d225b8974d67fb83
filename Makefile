PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: demo test lint

demo: $(READY)
	$(BIN)/shiftrec run demo --out results/demo

test: $(READY)
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal

# mypy finds the folders under their installed names through this link.
lint: $(READY)
	mkdir -p build/typing && ln -sfn ../.. build/typing/shiftrec
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(READY): pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -c constraints.txt -e ".[dev]"
	touch $@
