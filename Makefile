# Each target installs what it needs. CONTRIBUTING.md describes them.

JOBS ?= $(shell nproc)
PYTHON ?= python3
# Warnings are errors with the compiler that the tests use, so that `make` and `make test` share one build.
WERROR ?= $(if $(filter-out 12,$(shell $(CXX) -dumpversion 2>/dev/null)),OFF,ON)
FUZZ_SECONDS ?= 60

VENV := .venv/bin
BENCH_ENV := .cache/bench-env
CXX_FILES = $(shell find bench include python src tests examples -name '*.c' -o -name '*.cc' -o -name '*.h')
PYTHON_SOURCE = $(wildcard bench examples python scripts)
THREADED_TESTS = $(notdir $(wildcard tests/runtime/session tests/runtime/plan tests/runtime/backends/cpu))
TARGETS ?= aarch64 armv7 riscv64 windows wasm macos manylinux-x86_64 manylinux-aarch64
PRESETS = $(filter-out manylinux-%,$(TARGETS))
WHEEL_PYTHON := .cache/toolchains/manylinux/bin/python
PAGE ?= build-wasm/page
WITH_PYTHON = -DPLUMB_PYTHON=ON -DPython_EXECUTABLE=$(CURDIR)/$(VENV)/python
TYPESCRIPT = tsc --strict --target es2022 --module es2022
# The fuzzers share this build, which also keeps the code compiling with clang.
ASAN_FLAGS = -DCMAKE_CXX_COMPILER=clang++ -DPLUMB_SANITIZE=fuzzer-no-link,address,undefined \
             -DCMAKE_EXE_LINKER_FLAGS=-fuse-ld=lld -DCMAKE_SHARED_LINKER_FLAGS=-fuse-ld=lld
# The tests build wheels in other folders, and this lets ccache give them the objects of build/.
export CCACHE_BASEDIR := $(CURDIR)

configure = cmake -S . -B $(1) -G Ninja --log-level=WARNING
build = cmake --build $(1) --parallel $(JOBS)
ctest = ctest --test-dir $(1) --parallel $(JOBS) --output-on-failure --no-tests=error --timeout 3600

.NOTPARALLEL:
.PHONY: all demo bench bench-arm test test-full test-slow test-asan test-tsan test-fuzz test-arm lint format clean \
        test-build test-packages full-packages test-targets target-packages web web-example bench-web bench-language dist \
        gpu-kit

all:
	@scripts/install_packages.sh build
	$(call configure,build) -DPLUMB_WERROR=$(WERROR)
	$(call build,build) --target plumb plumb_libraries

demo: all
	@examples/fashion/demo.sh build/plumb build/demo

bench: all
	@scripts/install_packages.sh bench
	bench/setup.sh $(BENCH_ENV)
	$(BENCH_ENV)/bin/python bench/export_zoo.py
	$(BENCH_ENV)/bin/python bench/run.py $(BENCH_FLAGS)
	$(BENCH_ENV)/bin/python bench/gpu.py $(GPU_BENCH_FLAGS)
	$(BENCH_ENV)/bin/python bench/int8.py $(INT8_BENCH_FLAGS)
	$(BENCH_ENV)/bin/python bench/int8_trained.py $(TRAINED_BENCH_FLAGS)
	@$(MAKE) --no-print-directory -o all bench-language

bench-language: all .venv/test.installed
	@scripts/install_packages.sh bench
	bench/setup.sh $(BENCH_ENV)
	$(call configure,build) $(WITH_PYTHON)
	$(call build,build) --target plumb_python
	PYTHONPATH=build/python $(BENCH_ENV)/bin/python bench/run_language.py $(LANGUAGE_BENCH_FLAGS)

bench-arm: all
	@scripts/install_packages.sh bench arm
	bench/setup.sh $(BENCH_ENV)
	bench/arm/setup.sh
	bench/arm/setup_peers.sh $(BENCH_ENV)/bin/python
	$(BENCH_ENV)/bin/python bench/export_zoo.py
	cmake --preset aarch64 --log-level=WARNING -DPLUMB_TESTS=ON
	$(call build,build-aarch64) --target bench_arm bench_arm_decode
	$(BENCH_ENV)/bin/python bench/run_arm.py $(ARM_BENCH_FLAGS)
	$(BENCH_ENV)/bin/python bench/run_arm_decode.py $(ARM_DECODE_FLAGS)

gpu-kit: all
	@scripts/install_packages.sh bench test
	bench/setup.sh $(BENCH_ENV)
	$(call build,build) --target test_gpu
	$(BENCH_ENV)/bin/python bench/gpu_kit.py

bench-web: all web
	@scripts/install_packages.sh bench
	bench/setup.sh $(BENCH_ENV)
	$(BENCH_ENV)/bin/python bench/export_zoo.py --groups zoo --no-peers
	$(BENCH_ENV)/bin/python bench/web.py

preset-%:
	cmake --preset $* --log-level=WARNING $(PRESET_FLAGS)
	$(call build,build-$*)

web:
	@scripts/install_packages.sh build web
	scripts/install_toolchain.sh emscripten
	@$(MAKE) --no-print-directory preset-wasm

web-example: all web
	$(if $(MODEL),,$(error name UltraFace's version-RFB-320.onnx: make web-example MODEL=FILE))
	cmake --install build-wasm --prefix "$(PAGE)"
	tsc --project examples/web
	cp examples/web/index.html build-wasm/example/examples/web/faces.js "$(PAGE)"
	build/plumb compile "$(MODEL)" -o "$(PAGE)/faces.plumb"

dist: web
	@scripts/install_packages.sh build cross
	scripts/install_toolchain.sh manylinux
	@$(MAKE) --no-print-directory preset-aarch64 preset-armv7 preset-riscv64 preset-windows
	$(WHEEL_PYTHON) -m pip install --quiet --disable-pip-version-check --requirement requirements/dist.txt
	$(WHEEL_PYTHON) scripts/dist.py

test: test-build .venv/test.installed
	$(call ctest,build)
	$(VENV)/pytest -m "not slow"
	@$(MAKE) --no-print-directory -o test-build lint

lint: test-build .venv/test.installed
	@echo clang-format && clang-format --dry-run --Werror $(CXX_FILES)
	$(VENV)/ruff check
	$(VENV)/ruff format --check
	$(VENV)/mypy $(PYTHON_SOURCE)
	$(TYPESCRIPT) --noEmit $(shell find bench src -name '*.ts')
	tsc --noEmit --project examples/web
	$(VENV)/python scripts/tidy.py --jobs $(JOBS) build

format: .venv/test.installed
	@echo clang-format && clang-format -i $(CXX_FILES)
	$(VENV)/ruff check --fix-only
	$(VENV)/ruff format

test-full: test test-slow test-asan test-tsan test-fuzz test-targets test-arm

test-slow: full-packages test-build .venv/test.installed $(if $(wildcard requirements/test-full.txt),.venv/test-full.installed)
	$(VENV)/pytest -m "slow and not target"

# lavapipe loses a table each time that it is unloaded, so it is kept loaded. PoCL's compiler leaks, so a first run
# fills its cache: suppressing its leaks would also hide any OpenCL object that Plumb fails to release. rusticl leaks on
# loading, so it is left out.
test-asan: export OCL_ICD_VENDORS = /etc/OpenCL/vendors/pocl.icd
test-asan: full-packages
	$(call configure,build-asan) $(ASAN_FLAGS)
	$(call build,build-asan)
	ASAN_OPTIONS=allocator_may_return_null=1:detect_leaks=0 $(call ctest,build-asan) -R '^(gpu|session|verify)$$'
	LD_PRELOAD=libvulkan_lvp.so ASAN_OPTIONS=allocator_may_return_null=1 UBSAN_OPTIONS=print_stacktrace=1 \
	  $(call ctest,build-asan)

test-tsan: full-packages
	$(call configure,build-tsan) -DPLUMB_SANITIZE=thread -DPLUMB_COMPILER=OFF -DPLUMB_GPU=OFF
	$(call build,build-tsan) --target $(THREADED_TESTS:%=test_%)
	TSAN_OPTIONS=allocator_may_return_null=1 $(call ctest,build-tsan) -R '^(session|plan|cpu)$$'

test-fuzz: all full-packages
	$(call configure,build-asan) $(ASAN_FLAGS)
	$(call build,build-asan) --target fuzzers
	scripts/fuzz.sh build/plumb build-asan $(FUZZ_SECONDS)

test-targets: all target-packages .venv/test.installed
	@$(MAKE) --no-print-directory $(PRESETS:%=preset-%) $(if $(filter manylinux-%,$(TARGETS)),dist) \
	  PRESET_FLAGS="-DPLUMB_TESTS=ON -DPLUMB_WERROR=ON"
	for preset in $(filter-out macos,$(PRESETS)); do \
	  $(call build,build-$$preset) --target test_cpu test_ops && \
	  WINEDEBUG=-all WINEPREFIX=$(CURDIR)/.cache/wine $(call ctest,build-$$preset) -R '^(cpu|ops)$$' || exit; \
	done
	$(if $(filter wasm,$(TARGETS)),$(call build,build-wasm) --target test_relaxed && $(call ctest,build-wasm) -R relaxed)
	$(if $(filter aarch64,$(TARGETS)),$(call build,build-aarch64) --target plumb_cpu_only)
	PLUMB_TARGETS="$(TARGETS)" $(VENV)/pytest -m target

test-arm:
	@$(MAKE) --no-print-directory test-targets TARGETS=aarch64
	$(call build,build-aarch64) --target tests/all
	$(call ctest,build-aarch64) -E '^(cpu|ops)$$'
	PLUMB_RUNNER="qemu-aarch64 -L /usr/aarch64-linux-gnu $(CURDIR)/build-aarch64/tests/run_artifact" \
	  $(VENV)/pytest tests/libraries/test_deployment.py tests/runtime/backends/cpu/test_disassembly.py

clean:
	rm -rf build build-*/ dist

test-build: test-packages .venv/test.installed
	$(call configure,build) -DPLUMB_WERROR=ON $(WITH_PYTHON)
	$(call build,build)

test-packages:
	@scripts/install_packages.sh build test

full-packages:
	@scripts/install_packages.sh build test full

target-packages:
	@scripts/install_packages.sh build test full cross web targets
	scripts/install_toolchain.sh $(if $(filter wasm,$(TARGETS)),emscripten) $(if $(filter macos,$(TARGETS)),zig)

$(VENV)/pip: | test-packages
	$(PYTHON) -m venv .venv

.venv/%.installed: requirements/%.txt | $(VENV)/pip
	$(VENV)/pip install --quiet --disable-pip-version-check --requirement $<
	@touch $@
