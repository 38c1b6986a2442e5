# make fuzz ARGS='--duration 10m' passes flags on.
ARGS ?=
export PATH := $(CURDIR)/bin/go/bin:$(PATH)

.PHONY: fuzz test drills build setup lint consts release

fuzz: build
	bin/longtail fuzz $(ARGS)

# Guests are timed by the clock. These packages keep all cores busy, so they take turns rather than starve each other's.
BUSY = ./internal/campaign ./internal/cli ./internal/exec/native ./internal/guests
# These share state between goroutines. Their tests that need no guest run under the race detector too.
CONCURRENT = $(addprefix ./internal/,aim campaign corpus exec exec/flatrpc fleet fuzz/... hub repro/queue seed/intake web)

test: build
	@scripts/setup.sh chromium curl e2fsprogs gdb git jq lcov busybox-static dropbear-bin
	bin/longtail kernel build
	bin/longtail kernel build --planted-bugs
	bin/longtail kernel build --fragment internal/testenv/debug.config
	env go test $$(go list ./... | grep -vxF "$$(go list $(BUSY))")
	env go test -race -short $(CONCURRENT)
	env go test -p 1 -timeout 30m $(BUSY)

# The fleet's drill makes network namespaces, which takes root.
drills: build
	@scripts/setup.sh busybox-static dpkg gdb git iproute2 jq
	LONGTAIL_DRILLS=1 go test -v -timeout 3h -run TestDrill ./internal/cli

release: setup
	scripts/release.sh

build: setup
	env go build -o bin/longtail ./cmd/longtail

setup:
	@scripts/setup.sh

lint: setup
	test -z "$$(gofmt -l bench cmd descriptions executor internal | tee /dev/stderr)"
	env golangci-lint run
	shellcheck .ci/run scripts/*.sh bench/*.sh examples/*.sh
	env go test -run TestExecutorCompilesWithoutWarnings ./internal/exec/native
	env go vet ./...

consts: build
	@scripts/setup.sh gcc-aarch64-linux-gnu
	bin/longtail desc extract descriptions/linux --arch arm64
	bin/longtail desc extract descriptions/linux --arch 386
	bin/longtail desc extract descriptions/linux
