PYTHON ?= python3
BIN := .venv/bin
# pip writes no bytecode for an editable install, and Python may be told to write none.
COMPILE := $(BIN)/python -m compileall -q coop_envs training analysis

.PHONY: demo quick test lint docs bench

demo: .venv/installed-train
	$(BIN)/coop train nose-poke --out runs/demo-$$(date +%Y%m%d-%H%M%S)

# The tests of the two packages that may not import Ray, less those that are marked slow.
quick: .venv/installed
	$(BIN)/pytest --numprocesses 2 --dist worksteal -m 'not slow' tests/envs tests/analysis

test: .venv/installed
	$(MAKE) --jobs 2 --no-print-directory --old-file .venv/installed lint docs
	$(BIN)/pytest --numprocesses 2 --dist worksteal

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The manual as a site. Only a full build repeats the warnings, which are errors here.
docs: .venv/installed
	$(BIN)/sphinx-build --fail-on-warning --fresh-env --quiet --jobs 2 --doctree-dir docs/_build/doctrees docs docs/_build/html
	@echo "Open docs/_build/html/index.html"

# ONLY picks benchmarks by name, as in: make bench ONLY=nose_poke
bench: .venv/installed
	$(BIN)/python -m tests.benchmarks $(ONLY)

.venv/installed-train: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[train]'
	$(COMPILE)
	touch $@

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[train,pose,docs,dev]'
	$(COMPILE)
	touch $@ .venv/installed-train
