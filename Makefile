# `make build`, `make test` and `make demo` need only Go, make and bash.
SHELL := bash
# The binary is static. Tests, checks and users' jobs are built that way too, so those three share what Go has compiled.
GO := CGO_ENABLED=0 go
# What `shuffled version` prints. Outside a Git checkout, give it by hand.
VERSION ?= $(shell git describe --tags --long --always --dirty --abbrev=12 2>/dev/null)
STAMP := -X github.com/shuffled/shuffled/internal/cli.builtFrom=$(VERSION)
.PHONY: build install dist record test test-system test-python test-arm64 test-install race lint demo bench profile chaos hadoop-differential duckdb-differential

build:
	$(GO) build -buildvcs=false -ldflags '$(STAMP)' -o bin/shuffled ./cmd/shuffled

install:
	$(GO) install -buildvcs=false -ldflags '$(STAMP)' ./cmd/shuffled

PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
dist:
	$(GO) run ./scripts/dist -version '$(VERSION)' -time $$(git log -1 --format=%ct 2>/dev/null || date +%s) $(DISTFLAGS) $(PLATFORMS)

# Adds what is new to the recorded promises, and writes docs/reference.md.
record:
	$(GO) test -count=1 ./test/compat -update

# Many tests run the binary, which Go's test cache knows nothing of. They often wait, so one more package runs at a time than there
# are cores. `make lint` does the vetting. With cmd/shuffled/default.pgo, Go would compile every package a second time.
GOTEST = $(GO) test -count=1 -vet=off -pgo=off -p $$(($$(getconf _NPROCESSORS_ONLN) + 1)) $(TESTFLAGS)
# The suites that run hundreds of whole jobs, the longest first.
SYSTEM := faults e2e cache twin compat corpus browser chaos

test:
	$(GOTEST) $(shell go list ./... | grep -v $(SYSTEM:%=-e /test/%$$))
	@scripts/skipped.sh

test-system:
	$(GOTEST) $(SYSTEM:%=./test/%)
	@scripts/skipped.sh

# Needs the packages of .ci/requirements.txt.
test-python: build
	SHUFFLED_BINARY=$(CURDIR)/bin/shuffled pytest -q python/tests

# Tests, under qemu, the packages that have assembly for amd64. On arm64 they use their plain Go twins.
test-arm64:
	GOARCH=arm64 $(GO) test -count=1 -vet=off -exec qemu-aarch64 $(TESTFLAGS) $$(find . -name '*_amd64.s' -printf '%h\n')

# Installs the last commit in each way, outside the checkout, and checks the code for the other platforms.
# It also gives the files in deploy/ to systemd-analyze and docker-compose.
test-install:
	$(GO) test -count=1 $(TESTFLAGS) ./test/install -install
	$(GO) test -count=1 $(TESTFLAGS) ./test/deploy -run Accepts -checkers

PACKAGES ?= ./...
race:
	go test -count=1 -race -pgo=off -timeout 20m $(TESTFLAGS) $(PACKAGES)

# Each checkout gets its own cache. In a shared one, golangci-lint 2.12 judges a finding by the nolint
# comments of whichever checkout met it first, and so invents some findings and hides others.
lint:
	$(GO) vet -pgo=off ./...
	CGO_ENABLED=0 GOLANGCI_LINT_CACHE="$${XDG_CACHE_HOME:-$$HOME/.cache}/shuffled-lint$$PWD" golangci-lint run ./...
	ruff check .
	mypy --strict --ignore-missing-imports --scripts-are-modules --explicit-package-bases $$(git ls-files '*.py')

demo: build
	scripts/demo.sh

# BENCH picks benchmarks by name. Nothing else may run meanwhile. Without -v, one that skips would say nothing.
BENCH ?= .
bench: build
	scripts/need-programs.sh javac:openjdk-17-jdk-headless openssl:openssl xz:xz-utils zstd:zstd ip:iproute2 chromium:chromium \
		vde_switch:vde-switch wirefilter:vde-wirefilter
	test/bench/peers/setup
	CLUSTERTEST_BINARY=$(CURDIR)/bin/shuffled $(GO) test -v -p 1 ./test/bench ./test/faults ./test/browser ./internal/sched/simulation -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 0

profile:
	test/bench/peers/setup
	scripts/profile.sh

chaos:
	$(GO) test ./internal/sched/simulation -run Seeds -seeds 100000 -timeout 0
	$(GO) test ./test/chaos -v -run Chaos -jobs 500 -timeout 0
	$(GO) test ./test/faults -v -run Long -long -timeout 0

hadoop-differential: build
	scripts/hadoop-differential.sh

# Gives 2,000 random queries, or SHUFFLED_TEST_SEEDS, to the table jobs and to DuckDB, which test/bench/peers/setup installs.
duckdb-differential:
	cd test/twin && $(GO) test -count=1 -run DuckDB -duckdb -timeout 0
