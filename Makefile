# Everyday tasks. "make help" lists them; .ci/run installs their tools and runs every check.

GOLANGCI_LINT ?= golangci-lint
RUFF ?= ruff
MYPY ?= mypy
QEMU_ARM64 ?= qemu-aarch64
FUZZTIME ?= 30s

MODULES := $(patsubst %/go.mod,%,$(shell find . -name go.mod -not -path '*/testdata/*'))
CONCURRENT := . ./internal/cpu/... ./internal/exec/... ./internal/session/... ./internal/model/... \
	./cmd/runnel ./internal/format/bundle ./internal/ops/lookup ./internal/ops/queue ./internal/ops/variable
PLATFORMS := linux/arm64 darwin/arm64 windows/amd64 freebsd/amd64 wasip1/wasm

in_modules = for module in $(MODULES); do (cd $$module && $(1)) || exit; done
checksums = git ls-files -z --cached --others --exclude-standard | xargs -0 cksum

.PHONY: help build test race test-arm64 fuzz cross lint lint-go lint-python format generate check-generated clean

build: ## Build the command line as build/runnel
	CGO_ENABLED=0 go build -o build/runnel ./cmd/runnel

test: ## Run the tests; RUNNEL_CORPUS, RUNNEL_ZOO, RUNNEL_TF_PYTHON and RUNNEL_SLOW_TESTS add more
	go test ./...

race: ## Run the concurrent packages' quick tests under the race detector
	go test -race -short $(CONCURRENT)

test-arm64: ## Test the arm64 kernels under qemu-user
	CGO_ENABLED=0 GOARCH=arm64 go test -short -exec $(QEMU_ARM64) ./internal/cpu/...

fuzz: ## Run every fuzz target for FUZZTIME
	@git grep -o '^func Fuzz[A-Za-z0-9_]*' -- '*_test.go' | while IFS=': ' read -r file _ target; do \
		go test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) "./$$(dirname "$$file")" || exit; \
	done

cross: ## Compile the library and the command line for other platforms
	for platform in $(PLATFORMS); do \
		CGO_ENABLED=0 GOOS=$${platform%/*} GOARCH=$${platform#*/} go build . ./cmd/runnel || exit; \
	done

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
