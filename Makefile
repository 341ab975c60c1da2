PYTHON ?= python3
DEV := .venv/bin
SOURCES := $(shell find automata neural compile toolkit -name '*.py' -o -name '*.pyi' -o -name '*.js' -o -name '*.css' -o -name '*.html')
# numba's cache misses edits to kernels called from other files, so each version gets its own.
export NUMBA_CACHE_DIR := $(CURDIR)/build/numba-$(shell cat neural/kernels/*.py automata/learning/*_kernels.py automata/learning/active/*_kernels.py automata/jit.py | cksum | cut -d' ' -f1)

.PHONY: demo test test-slow lint lint-page bench dev clean

demo: .venv-demo/installed
	.venv-demo/bin/neuromata demo

test: dev
	$(DEV)/pytest -n 2 -m "not slow"

test-slow: dev
	$(DEV)/pytest -n 2 -m slow

lint: dev
	$(DEV)/ruff check .
	$(DEV)/ruff format --check .
	$(DEV)/mypy
	cd build && ../$(DEV)/lint-imports --config ../pyproject.toml --no-cache

lint-page:
	npx --yes @biomejs/biome@2.6.11 ci --indent-style=space --line-width=100 automata/drawing/*.js automata/drawing/*.css
	npx --yes html-validate@9.7.1 automata/drawing/*.html

bench: dev
	$(DEV)/python benchmarks/run.py $(ONLY)

dev: .venv/linked

clean:
	rm -rf .venv .venv-demo build *.egg-info

.venv-demo/installed: pyproject.toml $(SOURCES)
	$(PYTHON) -m venv .venv-demo
	rm -rf build/lib
	.venv-demo/bin/pip install --quiet ".[plot]"
	touch $@

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(DEV)/pip install --quiet -e ".[dev]" --config-settings editable_mode=strict
	touch $@

# A strict editable install links file by file, so a new file needs it again.
.venv/linked: .venv/installed $(sort $(dir $(SOURCES)))
	$(DEV)/pip install --quiet --no-deps -e . --config-settings editable_mode=strict
	touch $@
