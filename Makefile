PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

# Box2D is compiled, and its build does not ask for SWIG, which it needs.
define with_box2d
$(1)/bin/pip install --quiet setuptools swig
PATH="$(CURDIR)/$(1)/bin:$$PATH" pip install --quiet --no-build-isolation --constraint constraints.txt 'gymnasium[box2d]'
endef

.PHONY: setup train test lint notebooks wheel bench

train: $(READY)
	$(BIN)/python -m src.train agent=dqn $(ARGS)

test: $(READY)
	$(BIN)/pytest -n 2 --dist worksteal $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

notebooks: $(READY)
	$(BIN)/python notebooks/execute.py

wheel: $(READY)
	.ci/wheel

bench: $(READY) .venv-peers/.ready
	$(BIN)/python -m benchmarks.peers $(ARGS)

setup: $(READY)

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

.venv-peers/.ready: benchmarks/peers/requirements.txt constraints.txt $(READY)
	$(call with_box2d,.venv)
	$(PYTHON) -m venv .venv-peers
	$(call with_box2d,.venv-peers)
	.venv-peers/bin/pip install --quiet --requirement $<
	touch $@
