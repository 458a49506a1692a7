# Short names for CMake's commands, and the set-up that they need on a fresh machine.
#
#   make             build the libraries, the command, the Python package and the examples into build/
#   make demo        answer five questions about New York's flights, and run attention on WordNet
#   make test        install what the tests need, PyTorch included, and run them
#   make test-large  run the tests past 2^31 elements, which need many GB of memory
#   make test-layers run all of PyG's layers, and many random programs, under the backend
#   make test-versions  run the Python tests on older releases of PyTorch and JAX
#   make arm64       cross-build the library into build/arm64/, and test it under qemu
#   make sanitize    run the runtime's tests under AddressSanitizer and UBSan
#   make fuzz        run each fuzz target for FUZZ_SECONDS
#   make gpu-check   pack build/gpu-check/, to copy to a machine with a GPU
#   make bench       race hand-written code and other libraries; ROWS='...' chooses rows
#   make bench-sweep race 300 random calls, and list the worst; SWEEP='--seed 5' or '--cliffs'
#   make wheel       build the Python wheel into dist/
#   make package     pack a relocatable installation as build/segfold-VERSION-Linux.tar.gz
#   make tune        propose new defaults for the kernel table, from this machine
#   make format      format the sources
#   make lint        check format, clang-tidy, ruff and mypy

PYTHON ?= python3
JOBS ?= $(shell nproc)
FUZZ_SECONDS ?= 600
# PyTorch's and JAX's: the oldest, and one between those and the newest.
VERSIONS ?= 2.6.0-0.6.0 2.9.1-0.8.0

# Debian's and Ubuntu's names. The first list builds Segfold and its tests; the others add to it.
PACKAGES := libcli11-dev libfmt-dev libgmock-dev libgtest-dev libopenmpi-dev \
            ocl-icd-opencl-dev oclgrind openmpi-bin pkg-config pocl-opencl-icd python3-dev \
            python3-venv
TEST_PACKAGES := g++-aarch64-linux-gnu qemu-user wordnet-base
FUZZ_PACKAGES := clang libclang-rt-dev

BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)
BUILD := $(BIN)/cmake --build build --parallel $(JOBS)
CTEST := $(BIN)/ctest --parallel $(JOBS) --output-on-failure --no-tests=error

sources = $(wildcard $(shell git ls-files --cached --others --exclude-standard $(1)))
RELEASED := ':!tests/install/released/named' ':!tests/install/released/include'
CXX_SOURCES = $(call sources,'*.c' '*.h' '*.cpp' '*.hpp' '*.cu' $(RELEASED))
# These include the headers of named kernels, which configuring does not make.
NEEDS_KERNELS := ':!tests/gpu/ptx/named_test.cpp' ':!examples/named' ':!examples/wordnet' \
                 ':!tools/kernel_build/bench' ':!tools/bench/by_hand' $(RELEASED)
# Sources that are compiled together are checked together.
UNITS = $(shell sed -n '/nanobind-static/d; s/.*"file": "\(.*_cxx[.]cxx\)".*/\1/p' build/compile_commands.json)
IN_UNITS = $(patsubst $(CURDIR)/%,%,$(abspath $(shell sed -n 's/.include "\(.*\)"/\1/p' $(UNITS))))

.PHONY: all demo test test-large test-layers test-versions arm64 sanitize fuzz gpu-check bench bench-sweep wheel \
        package format lint tune configure kernels packages test-packages
# The targets share build folders, and Ninja does the work in parallel.
.NOTPARALLEL:

all: configure
	$(BUILD) --target runtime/all runtime/python/all tools/all examples/all

demo: configure
	@cmake/install-packages.sh wordnet-base
	$(BUILD) --target demo

# PyTorch is downloaded while the compiler works.
test: configure
	@cmake/install-packages.sh $(TEST_PACKAGES)
	$(MAKE) --no-print-directory test-packages & $(BUILD); built=$$?; wait $$! && exit $$built
	$(CTEST) --test-dir build --label-exclude large

test-large: configure
	$(BUILD)
	$(CTEST) --test-dir build --label-regex large --parallel 1

test-layers: all test-packages
	PYTEST_ADDOPTS=--all $(CTEST) --test-dir build --tests-regex python.backend --timeout 0

# Python reads the .pth file as it starts, and so finds the older packages first.
test-versions: configure test-packages $(VERSIONS:%=build/versions/%)
	$(BUILD)
	echo 'import os, sys; sys.path[:0] = filter(None, [os.getenv("OLDER_PACKAGES")])' \
	    >$(wildcard .venv/lib/python*/site-packages)/older.pth
	failed=0; for versions in $(VERSIONS); do \
	    OLDER_PACKAGES=$(CURDIR)/build/versions/$$versions $(CTEST) --test-dir build \
	    --label-regex python --exclude-regex 'wheel|tutorial' || failed=1; done; exit $$failed

build/versions/%: | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile --no-warn-conflicts --target $@ \
	    torch==$(firstword $(subst -, ,$*)) jax==$(lastword $(subst -, ,$*)) \
	    $(shell grep -E '^(numpy|scipy)=' requirements.txt)

arm64: configure
	@cmake/install-packages.sh $(TEST_PACKAGES)
	$(BUILD) --target segfold-kernels
	$(BIN)/cmake --preset arm64
	$(BIN)/cmake --build build/arm64 --parallel $(JOBS)
	$(CTEST) --test-dir build/arm64

sanitize: kernels
	$(BIN)/cmake --preset sanitize
	$(BIN)/cmake --build build/sanitize --parallel $(JOBS) --target segfold_contract_test \
	    segfold_cpp_header_test tuning_file_test tuning_search_test fuzz_call fuzz_formula fuzz_npy
	$(CTEST) --test-dir build/sanitize --label-regex cpu --label-exclude large

fuzz: kernels
	@cmake/install-packages.sh $(FUZZ_PACKAGES)
	CC=clang CXX=clang++ $(BIN)/cmake --preset sanitize -B build/fuzz \
	    -DSEGFOLD_FUZZ_SECONDS=$(FUZZ_SECONDS)
	$(BIN)/cmake --build build/fuzz --parallel $(JOBS) --target fuzz

gpu-check: test-packages configure
	$(BUILD) --target gpu-check

bench: all build/peers/installed
	@cmake/install-packages.sh wordnet-base
	$(BUILD) --target by-hand
	PYTHONPATH=build/python build/peers/bin/python tools/bench/compare/main.py $(ROWS)

bench-sweep: all build/peers/installed
	PYTHONPATH=build/python build/peers/bin/python tools/bench/compare/sweep.py $(SWEEP)

build/peers/installed: tools/bench/compare/requirements.txt
	$(BIN)/python -m venv build/peers
	build/peers/bin/pip install --disable-pip-version-check --requirement $<
	@touch $@

# Halide stays in its own wheel.
wheel: packages .venv/requirements.installed
	rm -rf build/wheel
	$(BIN)/pip wheel --no-deps --wheel-dir build/wheel . \
	    --config-settings cmake.define.SEGFOLD_KERNEL_STORE=$(CURDIR)/build/kernel-store
	$(BIN)/auditwheel repair --exclude 'libHalide.so*' --wheel-dir dist build/wheel/*.whl

package: all
	$(BUILD) --target package

tune: all
	$(BIN)/python tools/tune/propose.py build/bin/segfold $(TUNE_FLAGS)

format: .venv/requirements-lint.installed
	@$(BIN)/clang-format -i $(CXX_SOURCES)
	$(BIN)/ruff format

lint: configure .venv/requirements-lint.installed
	@$(BIN)/clang-format --dry-run --Werror $(CXX_SOURCES)
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy $(call sources,'*.py' ':!tests')
	@printf '%s\n' $(UNITS) $(filter-out $(IN_UNITS),$(call sources,'*.cpp' $(NEEDS_KERNELS))) | \
	    xargs -n 1 -P $(JOBS) $(BIN)/clang-tidy --quiet -p build --extra-arg=-I$(CURDIR)/generators/include

# Set-up. Each step does nothing when it has been done.

configure: packages .venv/requirements.installed build/build.ninja

build/build.ninja:
	$(BIN)/cmake --preset default

kernels: configure
	$(BUILD) --target segfold_testing_registry

packages:
	@cmake/install-packages.sh $(PACKAGES)

test-packages: packages .venv/requirements-test.installed
	@cmake/install-packages.sh $(TEST_PACKAGES)

$(BIN)/pip: | packages
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
	    { echo 'Building needs Python 3.11 or later: make PYTHON=python3.11' >&2; exit 1; }
	$(PYTHON) -m venv .venv

# Python compiles a module when it is first imported, and most never are.
.venv/%.installed: %.txt $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --no-deps --no-compile --requirement $<
	@touch $@
