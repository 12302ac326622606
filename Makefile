# Needs Python 3.11 or later, Rust and make. Everything else goes into .venv.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
CORE := python/fins_rs/_core.abi3.so
BERKELEY := examples/berkeley.csv --group sex --counts applied --selected-counts admitted
# These pin OpenBLAS to an older CPU on some machines, which would slow the peers.
BENCH := env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benches

export VIRTUAL_ENV := $(CURDIR)/.venv
export PYO3_PYTHON := $(BIN)/python

.PHONY: demo test lint bench bench-full build wheel

demo: build
	$(BIN)/fins audit $(BERKELEY)
	$(BIN)/fins impact $(BERKELEY) --strata department

test: build $(if $(shell command -v java),.venv/spark.installed)
	cargo test --quiet
	$(BIN)/pytest -q

lint: build
	cargo fmt --check
	cargo clippy --quiet --all-targets --all-features -- -D warnings
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy

bench: build .venv/bench.installed
	$(BENCH)

bench-full: build .venv/bench.installed .venv/spark.installed
	$(BENCH) headline packages memory grid libraries scale

wheel: .venv/dev.installed
	$(BIN)/maturin build --release --out dist

build: $(CORE)

$(CORE): .venv/dev.installed Cargo.toml Cargo.lock $(shell find src -name '*.rs')
	$(BIN)/maturin develop --release --extras all
	touch $@

.venv/%.installed: pyproject.toml | .venv/pyvenv.cfg
	$(BIN)/pip install --quiet --group $*
	touch $@

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet "pip>=25.1"
