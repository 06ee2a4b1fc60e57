VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
LINT_VERSION := v2.15.0
LINT := .tools/golangci-lint-$(LINT_VERSION)

.PHONY: build demo test test-harnesses test-hosts test-servers lint

build:
	CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X main.version=$(VERSION)' -o bin/moot ./cmd/moot

demo: build
	bin/moot demo

test:
	go test -race ./...

# Needs Linux, root, iproute2, nftables, nginx and node.
test-hosts: build
	MOOT_TEST_BINARY=$(CURDIR)/bin/moot go test -tags hosts -count=1 -parallel 4 -v ./acceptance/hosts

# Needs npm, and Node 22 or micromamba.
test-harnesses: build
	acceptance/harnesses/install.sh .tools/harnesses
	MOOT_TEST_BINARY=$(CURDIR)/bin/moot go test -tags harnesses -count=1 -parallel 2 -v ./acceptance/harnesses

# Needs micromamba. Each server has a prefix of its own: in a shared one, Ollama
# loads llama.cpp's ggml and crashes.
OLLAMA := .tools/conda/ollama-0.24.0
LLAMA := .tools/conda/llama.cpp-9222
test-servers: build $(OLLAMA) $(LLAMA)
	PATH="$(CURDIR)/$(OLLAMA)/bin:$(CURDIR)/$(LLAMA)/bin:$$PATH" MOOT_TEST_BINARY=$(CURDIR)/bin/moot \
		go test -tags servers -count=1 -v ./acceptance/servers

$(OLLAMA) $(LLAMA):
	micromamba create -qy -p $(CURDIR)/$@ --override-channels -c conda-forge '$(subst -,=,$(@F))=cpu*' || { rm -rf $@; exit 1; }

lint: $(LINT)
	go vet ./...
	$(LINT) run ./...
	CGO_ENABLED=0 GOOS=darwin GOARCH=arm64 go build ./...

$(LINT):
	GOBIN=$(CURDIR)/.tools go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)
	mv .tools/golangci-lint $@
