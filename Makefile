# Everyday tasks. "make help" lists them; .ci/run installs their tools and runs the checks for a commit.

GOLANGCI_LINT ?= golangci-lint
RUFF ?= ruff
MYPY ?= mypy
QEMU_ARM64 ?= qemu-aarch64
QEMU_AMD64 ?= qemu-x86_64
FUZZTIME ?= 30s
PREFIX ?= /usr/local
VERSION ?= $(patsubst v%,%,$(shell git describe --tags --match 'v[0-9]*' --dirty 2>/dev/null || \
	echo 0.0.0-$$(git describe --always --dirty 2>/dev/null || echo unknown)))
DIST_PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
ENGINE ?= . $(patsubst %,./internal/%/...,tensor cpu kernel ops compile exec session model grad eager)

MODULES := $(patsubst %/go.mod,%,$(shell find . -name go.mod -not -path '*/testdata/*'))
CONCURRENT := . ./internal/eager/... ./internal/cpu/... ./internal/exec/... ./internal/session/... ./internal/model/... \
	./cmd/runnel ./internal/format/bundle ./internal/ops/lookup ./internal/ops/queue ./internal/ops/variable \
	./extend ./cluster ./internal/cluster/... ./internal/rendezvous ./internal/rpc ./internal/serving/...
TOO_LARGE_TO_RACE := LargeBatch|GemmWithLargeWeights|^TestMatMul$$|MemoryLimitCoversTheWholeRun|StayFlat|NoMissingField
PLATFORMS := linux/arm64 darwin/arm64 windows/amd64 freebsd/amd64 wasip1/wasm
WAZERO := github.com/tetratelabs/wazero/cmd/wazero@v1.12.0

comma := ,
in_modules = for module in $(MODULES); do (cd $$module && $(1)) || exit; done
checksums = git ls-files -z --cached --others --exclude-standard | xargs -0 cksum

TF_VERSION := 2.19.1
LIB_LDFLAGS := -Wl,-soname,libtensorflow.so.2 -Wl,--version-script=$(CURDIR)/cmd/libtensorflow/exports.map
# Packed relocations take 3 MB less to read at start. The loader knows them from glibc 2.36.
LIB_LDFLAGS += $(shell getconf GNU_LIBC_VERSION 2>/dev/null | awk -F '[ .]' '$$2 > 2 || $$3 >= 36 { print "-Wl,-z,pack-relative-relocs" }')
HEADERS := $(shell find include -name '*.h')

# Go's build cache does not see headers outside a package, so their checksum goes into its flags.
lib_cflags = -O2 -DRUNNEL_HEADERS=$(firstword $(shell cat $(sort $(HEADERS)) | cksum))

# finish_lib(folder, prefix, include folder) adds the library's other names and its pkg-config file.
define finish_lib
	cd "$(1)" && for name in libtensorflow libtensorflow_framework; do \
		ln -sf libtensorflow.so.$(TF_VERSION) $$name.so.2 && ln -sf $$name.so.2 $$name.so || exit; \
	done
	mkdir -p "$(1)/pkgconfig"
	sed -e 's|@PREFIX@|$(2)|' -e 's|@INCLUDEDIR@|$(3)|' -e 's|@VERSION@|$(TF_VERSION)|' \
		cmd/libtensorflow/tensorflow.pc.in >"$(1)/pkgconfig/tensorflow.pc"
endef

.PHONY: help build lib install dist test test-lib test-dist test-consumer test-install race test-arm64 \
	test-platforms engine-arm64 engine-no-avx engine-no-fma model-wasm \
	fuzz cross lint lint-go lint-python format generate check-generated clean

build: ## Build the command line as build/runnel
	CGO_ENABLED=0 go build -o build/runnel ./cmd/runnel

lib: ## Build the C library into build/lib; it needs a C compiler
	CGO_ENABLED=1 CGO_CFLAGS='$(lib_cflags)' go build -buildmode=c-shared -ldflags '-s -w -extldflags "$(LIB_LDFLAGS)"' \
		-o build/cgo/libtensorflow.so ./cmd/libtensorflow
	install -D build/cgo/libtensorflow.so build/lib/libtensorflow.so.$(TF_VERSION)
	$(call finish_lib,build/lib,$(CURDIR)/build,$(CURDIR)/include)

install: lib ## Install the C library and its headers under PREFIX
	install -D build/cgo/libtensorflow.so "$(DESTDIR)$(PREFIX)/lib/libtensorflow.so.$(TF_VERSION)"
	for header in $(HEADERS); do install -D -m 644 $$header "$(DESTDIR)$(PREFIX)/$$header" || exit; done
	$(call finish_lib,$(DESTDIR)$(PREFIX)/lib,$(PREFIX),$(PREFIX)/include)

dist: ## Write the archives of a release into dist; VERSION and DIST_PLATFORMS choose which
	rm -rf build/stage dist
	$(MAKE) install DESTDIR=build/stage PREFIX=
	sed -i -e 's|^prefix=|&$${pcfiledir}/../..|' -e 's|^includedir=|&$${prefix}|' build/stage/lib/pkgconfig/tensorflow.pc
	go build -C tools -o ../build/tools/dist ./dist
	build/tools/dist -version '$(VERSION)' -date "$$(git log -1 --format=%ct 2>/dev/null || date +%s)" \
		-library build/stage $(DIST_PLATFORMS)

test: ## Run the tests; RUNNEL_CORPUS, RUNNEL_ZOO, RUNNEL_TF_PYTHON and RUNNEL_SLOW_TESTS add more
	go test ./...

test-lib: lib ## Run the C library's tests and example; they need a C and a C++ compiler
	RUNNEL_LIB=$(CURDIR)/build/lib CGO_ENABLED=1 go test -count=1 ./cmd/libtensorflow

test-dist: ## Unpack what "make dist" wrote for this machine, and run the examples on it
	go test -C tools ./dist
	scripts/check_install.sh archives

test-consumer: ## Build a program of another module for every platform
	RUNNEL_SLOW_TESTS=1 RUNNEL_PLATFORMS='$(PLATFORMS)' go test -v -timeout 1h -run InAnotherModule .

test-install: ## Run the examples after "go install" and "go get" of the last commit
	scripts/check_install.sh module

race: ## Run the concurrent packages' quick tests under the race detector
	go test -race -short -skip '$(TOO_LARGE_TO_RACE)' $(CONCURRENT)

test-arm64: ## Test the arm64 kernels under qemu-user
	CGO_ENABLED=0 GOARCH=arm64 go test -short -exec $(QEMU_ARM64) ./internal/cpu/...

test-platforms: engine-arm64 engine-no-avx engine-no-fma model-wasm ## Run the next four

# emulated(architecture, emulator) runs the quick tests of the packages in ENGINE.
emulated = CGO_ENABLED=0 GOARCH=$(1) go test -short -timeout 1h -exec '$(2)' $(ENGINE)

engine-arm64: ## Test the engine on arm64, under qemu-user
	$(call emulated,arm64,$(QEMU_ARM64))

engine-no-avx: ## Test the engine on an amd64 processor with no AVX, under qemu-user
	$(call emulated,amd64,$(QEMU_AMD64) -cpu Nehalem)

engine-no-fma: ## Test the engine on one with AVX2 but no FMA
	$(call emulated,amd64,$(QEMU_AMD64) -cpu max$(comma)-fma)

model-wasm: ## Run the root package's examples as WebAssembly, under wazero
	GOBIN='$(CURDIR)/build/tools' go install $(WAZERO)
	GOOS=wasip1 GOARCH=wasm go test -c -o build/wasm/examples.wasm .
	build/tools/wazero run -mount .:/:ro -mount build/wasm:/tmp \
		build/wasm/examples.wasm -test.v -test.run '^Example'

fuzz: ## Run every fuzz target for FUZZTIME
	@git grep -o '^func Fuzz[A-Za-z0-9_]*' -- '*_test.go' | while IFS=': ' read -r file _ target; do \
		go test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) "./$$(dirname "$$file")" || exit; \
	done

cross: ## Type-check the packages and the command line for other platforms
	go build -C tools -o ../build/tools/typecheck ./typecheck
	build/tools/typecheck -platforms '$(PLATFORMS)' . ./cmd/runnel

lint: lint-go lint-python ## Run every linter

lint-go:
	$(call in_modules,go vet ./... && $(GOLANGCI_LINT) run ./...)

lint-python:
	$(RUFF) check .
	$(RUFF) format --check .
	$(MYPY) .

format: ## Format the Go and Python sources
	gofmt -w .
	$(RUFF) format .

generate: ## Rewrite the generated code and docs
	$(call in_modules,go generate ./...)

check-generated: ## Fail if a generated file or a go.mod is out of date
	$(call in_modules,go mod tidy -diff)
	@mkdir -p build && $(checksums) >build/checksums
	$(MAKE) generate
	@$(checksums) | diff build/checksums - || { echo 'Those files were out of date: commit them.'; exit 1; }

clean: ## Remove what was built
	rm -rf build dist

help: ## List the tasks
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "%-16s %s\n", $$1, $$2 }' Makefile
