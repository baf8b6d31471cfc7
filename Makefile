GO ?= go
TESTFLAGS ?=
BENCHFLAGS ?=
SOAK ?= 30m

.DEFAULT_GOAL := help
.PHONY: help demo test verify lint generate check-generated check-changelog check-modules check-monitoring bench soak bench-broker bench-reads bench-connect bench-contrib bench-plan bench-policy bench-search install

help: ## Show this list
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-17s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

demo: ## Run a controller over a hub and two members, through an outage
	@$(GO) run ./test/demo

# The suites in test/ mostly wait on API servers, so more run at once than there are cores. Ginkgo refuses that flag.
test: ## Run every test with the race detector, on real API servers
	$(GO) test -race -timeout 20m $(TESTFLAGS) $$($(GO) list ./... | grep -v /skein/test/)
	$(GO) test -race -timeout 20m -p 1 -parallel 6 $(TESTFLAGS) ./test/...
	$(GO) -C test/bench test -race $(TESTFLAGS) ./...

verify: lint check-generated check-changelog check-modules check-monitoring test demo ## Run everything that CI runs

lint: ## Run go vet and golangci-lint
	$(GO) vet ./...
	$(GO) -C ci vet ./...
	$(GO) -C test/bench vet ./...
	ci/golangci-lint run ./...
	cd test/bench && ../../ci/golangci-lint run ./...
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
	$(GO) -C test/bench mod tidy -diff

check-monitoring: ## Test the alert rules and the dashboard's queries
	ci/check-monitoring

soak: ## Run the chaos suite for 30 minutes, or for SOAK; SEED repeats a run
	$(GO) test -v -count 1 -timeout 0 -run '^TestChaos$$' ./test/chaos -chaos.duration=$(SOAK) $(if $(SEED),-chaos.seed=$(SEED))

bench: ## Compare skein with multicluster-runtime, and draw the chart
	$(GO) -C test/bench run . -chart ../../docs/bench.svg $(BENCHFLAGS)

bench-broker: ## Compare the broker syncer with admiral
	$(GO) -C test/bench run ./broker $(BENCHFLAGS)

bench-reads: ## Compare reads from the encoded cache with reads from the decoded one
	$(GO) test -run '^$$' -bench CachedRead -count 3 ./test/core

bench-connect: ## Compare the time to a new cluster's first reconcile with a bare manager's
	$(GO) test -run '^$$' -bench FirstReconcile -benchtime 30x -count 5 ./test/core

bench-contrib: ## Measure taking a snapshot, applying unchanged outputs, and generating code
	$(GO) test -run '^$$' -bench 'Snapshot|UnchangedApply' -benchtime 20x -count 3 ./test/contrib
	$(GO) test -run '^$$' -bench TwentyKinds -benchtime 3x -count 3 ./codegen

bench-plan: ## Compare skein plan with only decoding its input and encoding its output
	$(GO) test -run '^$$' -bench Plan -benchtime 3x -count 3 ./internal/app/policy/plan

bench-policy: ## Compare propagation to three members with a plain client's writes
	$(GO) test -run '^$$' -bench Propagation -benchtime 3x -timeout 20m ./test/policy

bench-search: ## Compare search with asking each cluster, and its indexing with one request for each object
	$(GO) -C test/bench run ./search $(BENCHFLAGS)

install: ## Install the skein command
	$(GO) install ./cmd/skein
