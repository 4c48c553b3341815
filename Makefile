# `make build`, `make test` and `make demo` need only Go, make and bash.
SHELL := bash
# The binary is static. Tests, checks and users' jobs are built the same way, so they all share one build cache.
GO := CGO_ENABLED=0 go
# What `shuffled version` prints. Outside a Git checkout, give it by hand.
VERSION ?= $(shell git describe --tags --long --always --dirty --abbrev=12 2>/dev/null)
STAMP := -X github.com/shuffled/shuffled/internal/cli.commit=$(VERSION)
.PHONY: build install test race lint demo bench chaos hadoop-differential

build:
	$(GO) build -buildvcs=false -ldflags '$(STAMP)' -o bin/shuffled ./cmd/shuffled

install:
	$(GO) install -buildvcs=false -ldflags '$(STAMP)' ./cmd/shuffled

# Many tests run the binary, which Go's test cache knows nothing of.
test:
	$(GO) test -count=1 $(TESTFLAGS) ./...
	@scripts/skipped.sh

race:
	go test -count=1 -race -timeout 20m $(TESTFLAGS) ./...

lint:
	$(GO) vet ./...
	CGO_ENABLED=0 golangci-lint run ./...
	ruff check .
	mypy --strict --ignore-missing-imports --scripts-are-modules --explicit-package-bases $$(git ls-files '*.py')

demo: build
	scripts/demo.sh

# BENCH picks benchmarks by name. Nothing else may run meanwhile.
BENCH ?= .
bench: build
	test/bench/peers/setup
	CLUSTERTEST_BINARY=$(CURDIR)/bin/shuffled $(GO) test -p 1 ./test/bench ./test/faults ./test/browser ./node/internal/simulation -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 0

chaos:
	$(GO) test ./node/internal/simulation -run Seeds -seeds 10000 -timeout 0
	$(GO) test ./test/chaos -v -run Chaos -jobs 200 -timeout 0
	$(GO) test ./test/faults -v -run Long -long -timeout 0

hadoop-differential: build
	scripts/hadoop-differential.sh
