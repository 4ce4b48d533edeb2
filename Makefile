GO ?= go

# libdeflate inflates PBF blocks about twice as fast. TAGS= builds without it.
TAGS := $(shell echo 'int main(void) { return !libdeflate_alloc_decompressor(); }' | \
	$(CC) $(CGO_CPPFLAGS) $(CGO_CFLAGS) -include libdeflate.h -x c - $(CGO_LDFLAGS) -ldeflate -o /dev/null 2>/dev/null && echo libdeflate)

BENCH ?= .
GO_TEST = $(GO) test -race $(TESTFLAGS)

# The packages with tests that need programs, servers or real data.
INTEGRATION = $(shell $(GO) list -f '{{.ImportPath}} {{.TestImports}} {{.XTestImports}}' ./... | \
	grep -E '\[.*freshet/core/(testenv|db/dbtest)' | cut -d' ' -f1)

.PHONY: build run test test-unit test-integration lint generate bench

build:
	$(GO) build -tags '$(TAGS)' -o bin/freshet .

run: build
	bin/freshet serve

# $(call run-tests,FLAGS,PACKAGES) also tests the zlib that libdeflate replaces.
define run-tests
$(GO_TEST) $(1) -tags '$(TAGS)' $(2)
$(if $(TAGS),$(GO_TEST) $(1) ./core/osm/pbf)
endef

test:
	$(call run-tests,,./...)

test-unit:
	$(call run-tests,-short,./...)

test-integration:
	$(call run-tests,,$(INTEGRATION))

lint:
	$(GO) vet ./...
	golangci-lint run ./...
ifneq ($(TAGS),)
	$(GO) vet -tags '$(TAGS)' ./...
	golangci-lint run --build-tags '$(TAGS)' ./...
endif

generate:
	$(GO) tool templ generate

# make bench WORLD=FOLDER [SMALLER_WORLD=FOLDER] [BENCH=PATTERN]
# Paths are made absolute because go test runs in the package's folder.
absolute = $(if $(filter /%,$(firstword $(1))),,$(CURDIR)/)$(1)

bench:
	$(if $(WORLD),FRESHET_BENCH_WORLD='$(call absolute,$(WORLD))') \
	$(if $(SMALLER_WORLD),FRESHET_BENCH_SMALLER_WORLD='$(call absolute,$(SMALLER_WORLD))') \
	$(GO) test -tags '$(TAGS)' ./e2e -run '^$$' -bench '$(value BENCH)' -benchtime 1x -timeout 0
