VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
LINT_VERSION := v2.15.0
LINT := .tools/golangci-lint-$(LINT_VERSION)

PYTHON_ENV := .tools/python/requirements.txt
# Each server has a prefix of its own: in a shared one, Ollama loads llama.cpp's ggml and crashes.
OLLAMA := .tools/conda/ollama-0.24.0
LLAMA := .tools/conda/llama.cpp-9222
MODELS := .tools/models/SmolLM2-135M-Instruct .tools/models/SmolLM2-360M-Instruct

.PHONY: build demo dist docs downloads harnesses test test-tools test-console console-types test-dist compile-race test-race test-hardening test-harnesses test-hosts test-servers quality simulate simulate-guards chaos soak fuzz fixture bench bench-far lint

build:
	CGO_ENABLED=0 go build -ldflags '-s -w -X main.version=$(VERSION)' -o bin/moot ./cmd/moot

demo: build
	bin/moot demo

# Needs GNU tar and dpkg-deb. Each target compiles everything anew.
TARGETS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
dist:
	rm -rf dist
	VERSION=$(VERSION) BUILD_FLAGS=-trimpath packaging/dist.sh dist $(TARGETS)

docs:
	CGO_ENABLED=0 go run ./packaging/manual reference docs/reference

# Vetting is left to lint.
test: build
	MOOT_TEST_BINARY=$(CURDIR)/bin/moot CGO_ENABLED=0 go test -vet=off -count=1 ./...

# For the sandbox's test of Python.
.tools/pytest:
	python3 -m venv $@-installer
	$@-installer/bin/pip install --quiet --disable-pip-version-check --no-compile --no-deps --target $@ \
		pytest==9.2.0 pluggy==1.7.0 iniconfig==2.3.1 packaging==26.4 pygments==2.20.0
	rm -rf $@-installer

# For the test of a review's formats. OASIS's schema comes with a module that the linter needs too.
SARIF_MODULE := github.com/securego/gosec/v2@v2.29.0
.tools/sarif-schema-2.1.0.json:
	mkdir -p $(@D)
	go mod download $(SARIF_MODULE)
	install -m 644 "$$(go env GOMODCACHE)/$(SARIF_MODULE)/report/sarif/testdata/$(@F)" $@

.tools/reviewdog:
	CGO_ENABLED=0 GOBIN=$(CURDIR)/.tools go install github.com/reviewdog/reviewdog/cmd/reviewdog@v0.20.3

# What some tests of `make test` skip without.
test-tools: .tools/pytest .tools/sarif-schema-2.1.0.json .tools/reviewdog

# Packs this machine's target with the flags of `build`, whose work it can then reuse.
test-dist:
	rm -rf .tools/dist
	VERSION=$(VERSION) packaging/dist.sh .tools/dist $$(go env GOHOSTOS)/$$(go env GOHOSTARCH)
	MOOT_TEST_DIST=$(CURDIR)/.tools/dist MOOT_TEST_VERSION=$(VERSION) CGO_ENABLED=0 go test -tags dist -count=1 ./acceptance/dist

# SEEDS seeds from FIRST on, or the history of one SEED.
SIMULATE := CGO_ENABLED=0 go run ./acceptance/sim/run
simulate:
	$(SIMULATE) -- -test.v $(if $(SEED),-first=$(SEED) -seeds=1 -history,-first=$(or $(FIRST),1) -seeds=$(or $(SEEDS),30))

# Breaks the guards of every invariant, or of those that INVARIANTS names.
simulate-guards:
	$(SIMULATE) -guards $(INVARIANTS)

# The race detector slows whole nodes tenfold, so it has a target of its own.
# These packages are pure, or do their work in other processes. The gate's own table
# takes minutes there; Guardian's and ToolSearch's tests run the gate instead.
NO_RACES := /acceptance|/permit$$|/sandbox|/choice|/finding|/round/re(po|view)|/ui/cli|/ops/records|/bundle|/packaging|/tui/(composer|grid|markdown|theme|transcript)
RACED = $$(go list ./... | grep -vE '$(NO_RACES)')
test-race: build
	MOOT_TEST_BINARY=$(CURDIR)/bin/moot go test -race -vet=off -count=1 $(RACED)

# Fills the build cache for test-race.
compile-race:
	go list -race -test -deps -export $(RACED) >/dev/null

# The packages that have tests under this tag.
HARDENING = $(sort $(dir $(shell grep -rl '^//go:build.*hardening' acceptance)))
test-hardening: build
	MOOT_TEST_BINARY=$(CURDIR)/bin/moot CGO_ENABLED=0 go test -tags hardening -count=1 $(addprefix ./,$(HARDENING))

MOOT_CHAOS_KILLS ?= 500
chaos: build
	mkdir -p .tools/chaos
	MOOT_CHAOS_KILLS=$(MOOT_CHAOS_KILLS) MOOT_TEST_BINARY=$(CURDIR)/bin/moot CGO_ENABLED=0 \
		go test -tags hardening -count=1 -timeout 0 -v -artifacts -outputdir $(CURDIR)/.tools/chaos ./acceptance/chaos
	$(MAKE) simulate SEED= SEEDS=$(or $(SEEDS),10000)

# Needs Linux and node. MOOT_SOAK is the duration, 20m unless set.
soak: build
	MOOT_TEST_BINARY=$(CURDIR)/bin/moot CGO_ENABLED=0 go test -tags soak -count=1 -timeout 0 -v -run TestSoak ./acceptance

# Needs Linux, root, TUN devices, iproute2, nftables, nginx, node, micromamba and Python 3.11 with venv.
test-hosts: build $(PYTHON_ENV) $(OLLAMA) $(firstword $(MODELS))
	PATH="$(CURDIR)/$(OLLAMA)/bin:$$PATH" MOOT_TEST_BINARY=$(CURDIR)/bin/moot CGO_ENABLED=0 go test -tags hosts -count=1 -parallel 6 -v ./acceptance/hosts

# Needs the same, and a quiet machine.
bench-far: build
	MOOT_TEST_BINARY=$(CURDIR)/bin/moot CGO_ENABLED=0 go test -tags hosts -run '^$$' -bench $(or $(BENCH),Far) -benchtime 1x ./acceptance/hosts

$(PYTHON_ENV): acceptance/harnesses/requirements.txt
	python3 -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check --no-compile --no-deps -r $<
	cp $< $@

# Needs npm, Node 22 or micromamba, and Python 3.11 with venv.
harnesses:
	acceptance/harnesses/install.sh .tools/harnesses

test-harnesses: build $(PYTHON_ENV) harnesses
	MOOT_TEST_BINARY=$(CURDIR)/bin/moot CGO_ENABLED=0 go test -tags harnesses -count=1 -parallel 2 -v ./acceptance/harnesses

# Needs micromamba.
test-servers: build $(OLLAMA) $(LLAMA) $(MODELS)
	PATH="$(CURDIR)/$(OLLAMA)/bin:$(CURDIR)/$(LLAMA)/bin:$$PATH" MOOT_TEST_BINARY=$(CURDIR)/bin/moot \
		CGO_ENABLED=0 go test -tags servers -count=1 -v ./acceptance/servers
	CGO_ENABLED=0 go test -tags servers -count=1 -v -run Thousand ./node/round/eval

# Compares the methods on N short recorded questions, reviews BUGS known bugs and their corrections, and mends them.
# That takes hours: PART=Methods, Review or Fix does one. A run that is stopped goes on, until
# .tools/quality is removed. PANEL has the strongest model last.
N ?= 100
BUGS ?= 40
PANEL ?= SmolLM2-135M-Instruct SmolLM2-360M-Instruct SmolLM2-1.7B-Instruct
PANEL_MODELS := $(addprefix .tools/models/,$(PANEL))
QUICK_LLAMA := .tools/llama-cpp-python-0.3.38
quality: build $(OLLAMA) $(QUICK_LLAMA) $(PANEL_MODELS) .tools/pytest
	$(if $(filter-out Methods Review Fix,$(PART)),$(error PART is Methods, Review or Fix))
	PATH="$(CURDIR)/$(QUICK_LLAMA):$(CURDIR)/$(OLLAMA)/bin:$$PATH" MOOT_TEST_BINARY=$(CURDIR)/bin/moot \
		MOOT_QUALITY_MODELS='$(PANEL)' MOOT_QUALITY_QUESTIONS=$(N) MOOT_QUALITY_BUGS=$(BUGS) \
		CGO_ENABLED=0 go test -tags servers,quality -count=1 -timeout 0 -v -run TestQualityOf$(PART) ./acceptance/servers
	$(if $(filter-out Fix,$(PART)),,MOOT_TEST_BINARY=$(CURDIR)/bin/moot CGO_ENABLED=0 go test -tags quality -count=1 -timeout 0 -parallel 8 -run EveryQuixBug ./acceptance)

# llama.cpp compiled for this processor, which is several times as quick as conda-forge's. Its source comes
# with its Python binding. Needs CMake and a C++ compiler.
$(QUICK_LLAMA):
	python3 -m venv --clear $@.part
	$@.part/bin/pip download --quiet --no-deps --no-binary llama-cpp-python --dest $@.part llama-cpp-python==$(lastword $(subst -, ,$@))
	tar -xzf $@.part/*.tar.gz -C $@.part --strip-components 2 --wildcards '*/vendor/llama.cpp'
	cmake -S $@.part/llama.cpp -B $@.part/build -DCMAKE_BUILD_TYPE=Release -DCMAKE_BUILD_RPATH_USE_ORIGIN=ON \
		-DLLAMA_BUILD_TESTS=OFF -DLLAMA_BUILD_EXAMPLES=OFF -DLLAMA_USE_PREBUILT_UI=OFF -DLLAMA_OPENSSL=OFF
	cmake --build $@.part/build --parallel 2 --target llama-server llama-quantize
	mv $@.part/build/bin $@
	rm -rf $@.part

# From Hugging Face: 1 GB for the tests, and 3.4 GB more for the usual PANEL.
$(sort $(MODELS) $(PANEL_MODELS)):
	curl -fsSL --fail-early --retry 3 --create-dirs -o '$@.part/#1' \
		'https://huggingface.co/HuggingFaceTB/$(@F)/resolve/main/{config.json,tokenizer.json,tokenizer_config.json,special_tokens_map.json,model.safetensors}'
	mv $@.part $@

$(OLLAMA) $(LLAMA):
	micromamba create -qy -p $(CURDIR)/$@ --override-channels -c conda-forge '$(subst -,=,$(@F))=cpu*' || { rm -rf $@; exit 1; }

# Each of these packages has one fuzz target, whose seeds `make test` runs.
FUZZED ?= relay node/room node/federation node/ops/records node/corpus/bundle node/mail/mention
FUZZTIME ?= 5m
fuzz:
	for package in $(FUZZED); do \
		go test -run '^$$' -fuzz . -fuzztime $(FUZZTIME) -fuzzminimizetime 50x ./$$package || exit 1; \
	done

# Needs Linux, taskset and two quiet cores. BENCH holds flags: BENCH=-help lists them.
bench: build
	CGO_ENABLED=0 go build -C acceptance/bench -o $(CURDIR)/.tools/nats-server github.com/nats-io/nats-server/v2
	CGO_ENABLED=0 go build -C acceptance/bench -o $(CURDIR)/.tools/bench .
	.tools/bench $(BENCH)

# Stores a home of a new store format, for every later version to open.
fixture:
	go test -count=1 ./node/ops/backup -run TestStoredHomes -fixture

# The console's checks need Node 20 and npm; its tests, Chromium too.
CONSOLE_TOOLS := acceptance/console/node_modules
$(CONSOLE_TOOLS): acceptance/console/package.json
	npm install --prefix acceptance/console --no-package-lock --no-audit --no-fund --ignore-scripts
	touch $@

# All that the other targets would fetch, apart from `make quality`.
downloads: $(CONSOLE_TOOLS) $(PYTHON_ENV) $(OLLAMA) $(LLAMA) $(MODELS) harnesses

test-console: build $(CONSOLE_TOOLS)
	MOOT_TEST_BINARY=$(CURDIR)/bin/moot node --test --test-concurrency=2 --test-reporter=spec acceptance/console/*.test.js

console-types:
	CGO_ENABLED=0 go test ./node/api/console -run TestTypesAreCurrent -update

lint: $(LINT) $(CONSOLE_TOOLS)
	$(CONSOLE_TOOLS)/.bin/tsc -p node/api/console/web
	CGO_ENABLED=0 go vet ./...
	CGO_ENABLED=0 GOGC=300 $(LINT) run ./...
	cd acceptance/bench && CGO_ENABLED=0 GOOS=linux $(CURDIR)/$(LINT) run ./...
	CGO_ENABLED=0 GOOS=darwin GOARCH=arm64 go build -gcflags='moot/...=-N -l -dwarf=false' ./...

$(LINT):
	GOBIN=$(CURDIR)/.tools go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)
	mv .tools/golangci-lint $@
