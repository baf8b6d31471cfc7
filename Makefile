GO ?= go
TESTFLAGS ?=

.DEFAULT_GOAL := help
.PHONY: help demo test verify lint generate check-generated check-changelog check-modules bench-connect bench-contrib install

help: ## Show this list
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-17s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

demo: ## Run a controller over a hub and two members, through an outage
	@$(GO) run ./test/demo

# The suites in test/ mostly wait on API servers, so more run at once than there are cores. Ginkgo refuses that flag.
test: ## Run every test with the race detector, on real API servers
	$(GO) test -race -timeout 20m $(TESTFLAGS) $$($(GO) list ./... | grep -v /skein/test/)
	$(GO) test -race -timeout 20m -p 1 -parallel 6 $(TESTFLAGS) ./test/...

verify: lint check-generated check-changelog check-modules test demo ## Run everything that CI runs

lint: ## Run go vet and golangci-lint
	$(GO) vet ./...
	$(GO) -C ci vet ./...
	ci/golangci-lint run ./...
	cd ci && ./golangci-lint run ./...

generate: ## Write all generated code and CRDs
	ci/generate

check-generated: ## Fail if generated files are out of date
	ci/generate --check

check-changelog: ## Validate changelog/
	$(GO) -C ci test ./changelog
	$(GO) -C ci run ./changelog ..

check-modules: ## Fail if a go.mod is not tidy
	$(GO) mod tidy -diff
	$(GO) -C ci mod tidy -diff

bench-connect: ## Compare the time to a new cluster's first reconcile with a bare manager's
	$(GO) test -run '^$$' -bench FirstReconcile -benchtime 30x -count 5 ./test/core

bench-contrib: ## Measure taking a snapshot, applying unchanged outputs, and generating code
	$(GO) test -run '^$$' -bench 'Snapshot|UnchangedApply' -benchtime 20x -count 3 ./test/contrib
	$(GO) test -run '^$$' -bench TwentyKinds -benchtime 3x -count 3 ./codegen

install: ## Install the skein command
	$(GO) install ./cmd/skein
