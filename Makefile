# make fuzz ARGS='--duration 10m' passes flags on.
ARGS ?=
export PATH := $(CURDIR)/bin/go/bin:$(PATH)

.PHONY: fuzz test build setup lint consts

fuzz: build
	bin/longtail fuzz $(ARGS)

# Guests are timed by the clock, so packages take turns rather than starve each other's.
test: build
	@scripts/setup.sh chromium curl git jq lcov $(if $(SYZKALLER_DIR),busybox-static dropbear-bin e2fsprogs)
	bin/longtail kernel build
	bin/longtail kernel build --planted-bugs
	env go test -p 1 -timeout 30m ./...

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
	bin/longtail desc extract descriptions/linux
