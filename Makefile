GO ?= go
TESTFLAGS ?=
BENCHFLAGS ?=
SHORT_PACKAGES ?= ./...
SOAK ?= 30m
# The chart's default tag.
TAG = $(shell sed -n 's/^appVersion: //p' deploy/chart/Chart.yaml)
ARCH = amd64,arm64

.DEFAULT_GOAL := help
.PHONY: help demo test-short test test-slow verify lint generate check-generated check-api api-base samples check-changelog check-modules check-monitoring check-release install image push-image
.PHONY: bench soak bench-broker bench-reads bench-connect bench-contrib bench-plan bench-policy bench-projection bench-providers bench-search bench-standby bench-start bench-status bench-terraform bench-translate

help: ## Show this list
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-17s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

demo: ## Run a controller over a hub and two members, through an outage
	@$(GO) run ./test/e2e/demo

# Every test in these packages is slow. In the others, a test is slow if its name starts with TestSlow.
SLOW_PACKAGES = test/conformance test/chaos test/e2e/mcs test/e2e/projection test/e2e/terraform test/release/deploy
MODULE = github.com/skein/skein
OTHER_PACKAGES = $(filter-out $(foreach p,$(SLOW_PACKAGES),$(MODULE)/$p $(MODULE)/$p/%),$(shell $(GO) list ./...))
MIXED_PACKAGES = $(filter $(patsubst ./%/,$(MODULE)/%,$(dir $(shell grep -rl --include '*_test.go' '^func TestSlow' .))),$(OTHER_PACKAGES))

# make lint runs all of go vet. The part of it that go test runs would analyse every dependency again.
GOTEST = test -vet=off -timeout 20m $(TESTFLAGS)

RACE = $(filter -race,$(GOFLAGS) $(TESTFLAGS))
# On two threads, the race detector can crash at the timers of a synctest bubble: https://go.dev/issue/78156.
ONE_THREAD = $(if $(RACE),-cpu 1)

# The servers inherit GOGC, and start in a fifth less CPU time. The race detector would sleep for a second after each package.
test-short test test-slow: export GOGC ?= 400
test-short test test-slow: export GORACE ?= atexit_sleep_ms=0
# How long a test waits for a condition. The race detector makes everything several times slower.
test test-slow: export SKEIN_TEST_TIMEOUT ?= $(if $(RACE),2m)

# No server can be found or installed in /dev/null, so a test that needs one fails.
test-short: ## Run the tests that start no server
	KUBEBUILDER_ASSETS= SKEIN_TOOL_CACHE=/dev/null $(GO) $(GOTEST) $(ONE_THREAD) -short $(SHORT_PACKAGES)
	KUBEBUILDER_ASSETS= SKEIN_TOOL_CACHE=/dev/null $(GO) -C examples/mcs $(GOTEST) -short ./...

# Tests in test/ mostly wait on API servers, so more run at once than there are cores. Ginkgo refuses that flag.
test: export SKEIN_TEST_EXCLUDE_SLOW = 1
test: ## Run all but the slow tests, on real API servers; needs only Go
	@$(GO) $(GOTEST) $(ONE_THREAD) -skip '^TestSlow' -p 3 $(filter-out $(MODULE)/test/%,$(OTHER_PACKAGES))
	@$(GO) $(GOTEST) -skip '^TestSlow' -p 2 -parallel 5 $(filter $(MODULE)/test/%,$(OTHER_PACKAGES))
	@$(GO) -C examples/mcs $(GOTEST) ./...

# The conformance suite keeps two cores busy by itself, and its probes would fail beside another.
# The search suite starts before the other mixed packages, since it takes as long as all of them.
test-slow: ## Run the tests that make test leaves out; needs micromamba
	$(GO) $(GOTEST) ./test/conformance
	$(GO) $(GOTEST) -p 2 -parallel 5 $(filter-out ./test/conformance/...,$(SLOW_PACKAGES:%=./%/...))
	$(GO) $(GOTEST) -run '^TestSlow' -p 2 -parallel 5 $(filter %/search,$(MIXED_PACKAGES)) $(filter-out %/search,$(MIXED_PACKAGES))
	$(GO) -C test/bench $(GOTEST) ./...

verify: lint check-generated check-changelog check-modules check-monitoring check-api demo ## Run everything that CI runs
	$(MAKE) test-short test test-slow TESTFLAGS='-race $(TESTFLAGS)'

# In a workspace the linter analyses the dependencies of its modules once.
lint: ## Run go vet and golangci-lint
	$(GO) vet ./...
	$(GO) -C ci vet ./...
	$(GO) -C test/bench vet ./...
	$(GO) -C examples/mcs vet ./...
	mkdir -p .cache && cd .cache && rm -f go.work && $(GO) work init .. ../test/bench ../examples/mcs
	GOWORK=$(CURDIR)/.cache/go.work ci/golangci-lint run ./... ./test/bench/... ./examples/mcs/...
	cd ci && ./golangci-lint run ./...

generate: ## Write all generated code and CRDs
	ci/generate

check-generated: ## Fail if generated files are out of date
	ci/generate --check

check-api: ## Fail if a public package would break a program written against the base commit, and the changelog does not say so
	$(GO) -C ci test ./api
	$(GO) -C ci run ./api check ..

api-base: ## Write the API listing of the commit that ci/api/base names
	$(GO) -C ci run ./api freeze ..

samples: ## Record what skein stores, as the frozen samples of VERSION
	$(GO) test -count 1 -run '^TestEveryReleaseHasTheSameFiles$$' ./test/compat -record=$(or $(VERSION),$(error set VERSION, such as v0.2.0))

check-changelog: ## Validate changelog/
	$(GO) -C ci test ./changelog
	$(GO) -C ci run ./changelog ..

check-modules: ## Fail if a go.mod is not tidy
	$(GO) mod tidy -diff
	$(GO) -C ci mod tidy -diff
	$(GO) -C test/bench mod tidy -diff
	$(GO) -C examples/mcs mod tidy -diff

check-monitoring: ## Test the alert rules and the dashboard's queries
	ci/check-monitoring

check-release: ## Build all that a release has from HEAD, run it, and test on the oldest Kubernetes; slow
	ci/check-release

soak: export SKEIN_TEST_TIMEOUT ?= 2m
soak: ## Run the chaos suite for 30 minutes, or for SOAK; SEED repeats a run
	$(GO) test -v -count 1 -timeout 0 -run '^TestChaos$$' ./test/chaos -chaos.duration=$(SOAK) $(if $(SEED),-chaos.seed=$(SEED))

bench: ## Compare skein with multicluster-runtime, and draw the chart
	$(GO) -C test/bench run . -chart ../../docs/bench.svg $(BENCHFLAGS)

bench-broker: ## Compare the broker syncer with admiral
	$(GO) -C test/bench run ./broker $(BENCHFLAGS)

bench-reads: ## Compare reads from the encoded cache with reads from the decoded one
	$(GO) test -run '^$$' -bench CachedRead -count 3 ./test/e2e/core

bench-connect: ## Compare the time to a new cluster's first reconcile with a bare manager's
	$(GO) test -run '^$$' -bench FirstReconcile -benchtime 30x -count 5 ./test/e2e/core

bench-contrib: ## Measure taking a snapshot, applying unchanged outputs, and generating code
	$(GO) test -run '^$$' -bench 'Snapshot|UnchangedApply' -benchtime 20x -count 3 ./test/e2e/contrib
	$(GO) test -run '^$$' -bench TwentyKinds -benchtime 3x -count 3 ./codegen

bench-plan: ## Compare skein plan with only decoding its input and encoding its output
	$(GO) test -run '^$$' -bench Plan -benchtime 3x -count 3 ./internal/app/policy/plan

bench-policy: ## Compare propagation to three members with a plain client's writes
	$(GO) test -run '^$$' -bench Propagation -benchtime 3x -timeout 20m ./test/e2e/policy

bench-projection: ## Compare rows of PostgreSQL with a CRD's objects, and measure a paged list's memory
	$(GO) test -run '^$$' -bench . -benchtime 7x -timeout 20m ./test/e2e/projection

bench-providers: ## Compare the start of 100 clusters from each provider, and one cluster's change among 10 and 1,000
	$(GO) test -run '^$$' -bench ProviderStart -benchtime 5x ./test/e2e/core
	$(GO) test -run '^$$' -bench ProviderChange -benchtime 5000x -count 3 ./test/e2e/core

bench-search: ## Compare search with asking each cluster, and its indexing with one request for each object
	$(GO) -C test/bench run ./search $(BENCHFLAGS)

bench-standby: ## Compare a warm standby's time from its election to its first hook with a cold one's
	$(GO) test -run '^$$' -bench Takeover -benchtime 10x ./test/e2e/core

bench-start: ## Measure how long skein --help takes
	$(GO) test -run '^$$' -bench Help -benchtime 40x -count 3 ./test/release/project

bench-status: ## Compare skein status for 100 clusters and 10,000 templates with listing their Placements
	$(GO) test -run '^$$' -bench Status -benchtime 3x -timeout 60m ./test/e2e/cli $(BENCHFLAGS)

bench-terraform: ## Compare tofu plan over 100 data sources with 100 that do nothing
	$(GO) test -run '^$$' -bench Plan -benchtime 15x ./test/e2e/terraform

bench-translate: ## Compare keyed translation with a handwritten controller and with a snapshot translation
	$(GO) -C test/bench run ./translate $(BENCHFLAGS)

install: ## Install the command and the Terraform provider
	$(GO) install ./cmd/...

image: ## Write the image into images/, as an archive for each architecture in ARCH; needs only Go
	$(GO) -C ci run ./image -arch $(ARCH) -output ../images .. skein:$(TAG)

push-image: ## Build the image and push it to REPOSITORY, with the chart's tag or with TAG
	$(GO) -C ci run ./image -arch $(ARCH) -push .. $(or $(REPOSITORY),$(error set REPOSITORY, such as images.example.com/skein)):$(TAG)
