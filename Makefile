# `make build`, `make test` and `make demo` need only Go, make and bash.
SHELL := bash
.PHONY: build install test race lint demo bench chaos hadoop-differential

build:
	CGO_ENABLED=0 go build -trimpath -o bin/shuffled ./cmd/shuffled

install:
	CGO_ENABLED=0 go install -trimpath ./cmd/shuffled

# Many tests run the binary, which Go's test cache knows nothing of.
test:
	go test -count=1 $(TESTFLAGS) ./...

race:
	$(MAKE) test TESTFLAGS='-race -timeout 20m'

lint:
	go vet ./...
	golangci-lint run ./...
	ruff check .
	mypy --strict --ignore-missing-imports --scripts-are-modules --explicit-package-bases $$(git ls-files '*.py')

demo: build
	scripts/demo.sh

# BENCH picks benchmarks by name. Nothing else may run meanwhile.
BENCH ?= .
bench: build
	test/bench/peers/setup
	CLUSTERTEST_BINARY=$(CURDIR)/bin/shuffled go test ./test/bench -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 0

chaos:
	go test ./node/internal/simulation -run Seeds -seeds 10000 -timeout 0
	go test ./test/chaos -v -run Chaos -jobs 200 -timeout 0

hadoop-differential: build
	scripts/hadoop-differential.sh
