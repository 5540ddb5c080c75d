export CGO_ENABLED := 0
# Tests run programs that they build themselves, which Go's test cache cannot see.
TEST := go test -count=1 -timeout 40m
ISOLATED := $(TEST) -tags grpcnotrace,real -exec $(CURDIR)/testenv/loopback-only.sh
SEEDS := 2000
SCENARIOS := all
# go.work joins the two modules, and a pattern still stops at the edge of one.
ALL := ./... ./report/...

.PHONY: build demo test race simulate test-released test-real test-kube compat drill soak bench fuzz lint check check-types check-generated check-api check-library generate docs dist real-things

build:
	scripts/build.sh cmd/clawguest bin/clawguest
	scripts/build.sh cmd/clawguest-hub bin/clawguest-hub

demo: build
	@scripts/demo.sh

# Most tests of the built programs wait, so more of them run at once than there are cores.
test:
	$(TEST) -parallel 6 -tags grpcnotrace $(ALL)

race:
	scripts/race.sh

simulate:
	$(TEST) -tags grpcnotrace -run '^TestSimulation$$' ./test/simulation -seeds $(SEEDS)

test-released:
	scripts/test-released.sh

# What cannot be installed makes its tests skip, with the reason. In CI that fails them.
real-things:
	-go run ./testenv/gateway/install
	-go run ./testenv/cli/install
	-go run ./testenv/vm/install
	-go run ./testenv/kube/install node

test-real: real-things
	$(ISOLATED) -p 2 -run "$$(scripts/tests-tagged.sh real)" $(ALL)

# The node has one emulated processor, which only a few pods can share. SCENARIOS=main runs those of CI.
test-kube: real-things
	$(ISOLATED) -tags grpcnotrace,kube -v -parallel 3 ./test/kube -scenarios $(SCENARIOS)

# Installs several releases of each agent, and takes about an hour.
compat: real-things
	go run ./testenv/gateway/install compat
	go run ./testenv/cli/install all
	$(ISOLATED) -tags grpcnotrace,real,compat -timeout 3h -p 1 -v -run "$$(scripts/tests-tagged.sh 'real && compat')" $(ALL)

drill: real-things
	$(ISOLATED) -v -run '^TestDrill$$' ./test/drill

soak: real-things
	$(ISOLATED) -v -run '^TestSoak$$' ./test/drill -rounds 20

bench: real-things
	$(ISOLATED) -timeout 2h -run '^$$' -bench . -benchtime 1x ./test/bench

fuzz:
	scripts/fuzz.sh

# A cache that is shared with another checkout holds that one's paths, and then no nolint comment is found.
lint:
	GOLANGCI_LINT_CACHE=$(CURDIR)/.tools/lint-cache golangci-lint run $(ALL)
	go vet -tags grpcnotrace,real,compat,released,vm,kube $(ALL)
	shellcheck .ci/run examples/centaur/harness-server examples/agent-sdk/claude $$(git ls-files '*.sh' ':!*/testdata/*')

check: check-types check-generated check-api check-library

check-types check-generated check-api check-library:
	scripts/$@.sh

generate:
	buf=$$(scripts/tool.sh buf) && PATH=$$buf/bin:$$PATH proto/generate.sh

docs:
	$(TEST) -tags grpcnotrace ./test/docs -update

dist:
	rm -rf dist
	scripts/dist.sh dist
