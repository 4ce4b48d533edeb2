GO ?= go

# libdeflate inflates PBF blocks about twice as fast. TAGS= builds without it.
TAGS := $(shell echo 'int main(void) { return !libdeflate_alloc_decompressor(); }' | \
	$(CC) $(CGO_CPPFLAGS) $(CGO_CFLAGS) -include libdeflate.h -x c - $(CGO_LDFLAGS) -ldeflate -o /dev/null 2>/dev/null && echo libdeflate)

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
PLATFORM = $(shell $(GO) env GOOS)-$(shell $(GO) env GOARCH)

BENCH ?= .
GO_TEST = $(GO) test -race -timeout 40m $(TESTFLAGS)

# The packages with tests that need programs, servers or real data.
INTEGRATION = $(shell $(GO) list -f '{{.ImportPath}} {{.TestImports}} {{.XTestImports}}' ./... | \
	grep -E '\[.*freshet/core/(testenv|db/dbtest)' | cut -d' ' -f1)

MODULES = static/node_modules
MAP_FILES = leaflet/dist/leaflet.js leaflet/dist/leaflet.css topojson-client/dist/topojson-client.min.js world-atlas/countries-50m.json \
	protomaps-leaflet/dist/protomaps-leaflet.js @geoman-io/leaflet-geoman-free/dist/leaflet-geoman.js @geoman-io/leaflet-geoman-free/dist/leaflet-geoman.css
# protomaps-leaflet bundles those that follow it.
MAP_PACKAGES = leaflet topojson-client world-atlas @geoman-io/leaflet-geoman-free \
	protomaps-leaflet @mapbox/point-geometry @mapbox/vector-tile color2k fflate pbf potpack quickselect rbush

.PHONY: build run demo map package dist test test-unit test-integration lint generate bench

build: map
	$(GO) build -tags '$(TAGS)' -o bin/freshet .

run: build
	bin/freshet serve

demo: build
	bin/freshet demo

# Without npm the pages lose only the interactive map.
map:
	@$(MAKE) --silent static/lib/leaflet.js || echo "npm is missing or failed, so this build may have no interactive map." >&2

# The browser tests and the linters run from this folder. npm writes the file last.
$(MODULES)/.package-lock.json: static/package-lock.json
	npm ci --prefix static

static/lib/leaflet.js: $(MODULES)/.package-lock.json
	$(foreach name,$(MAP_PACKAGES),cp $(MODULES)/$(name)/LICENSE* static/lib/LICENSE-$(notdir $(name)).txt &&) \
	cp $(addprefix $(MODULES)/,$(MAP_FILES)) static/lib/

# On Linux libdeflate is linked in, so that the binary needs only the C library.
package: map
	rm -rf dist/freshet && mkdir -p dist/freshet
	$(GO) build -trimpath -tags '$(TAGS) $(if $(filter linux-%,$(PLATFORM)),linked)' -ldflags '-s -X main.buildVersion=$(VERSION)' -o dist/freshet/freshet .
	deploy/notices.sh '$(TAGS)' >dist/freshet/NOTICES.txt
	cp -R README.md CHANGELOG.md docs deploy freshet.example.toml dist/freshet/

dist: package
	tar -czf dist/freshet-$(VERSION)-$(PLATFORM).tar.gz -C dist freshet

# $(call run-tests,FLAGS,PACKAGES) also tests the zlib that libdeflate replaces.
define run-tests
$(GO_TEST) $(1) -tags '$(TAGS)' $(2)
$(if $(TAGS),$(GO_TEST) $(1) ./core/osm/pbf)
endef

# e2e takes longest, so it starts first.
test: map
	$(call run-tests,,./e2e ./...)

test-unit:
	$(call run-tests,-short,./...)

test-integration: map
	$(call run-tests,,$(INTEGRATION))

lint: static/lib/leaflet.js
	$(MODULES)/.bin/eslint --config static/eslint.config.mjs static e2e
	$(MODULES)/.bin/tsc --project static
	$(GO) vet -tags '$(TAGS)' ./...
	golangci-lint run --build-tags '$(TAGS)' ./...
ifneq ($(TAGS),)
	$(GO) vet ./core/osm/pbf
	golangci-lint run ./core/osm/pbf
endif

generate:
	$(GO) tool templ generate

# make bench [BENCH=PATTERN] [WORLD=FOLDER] [SMALLER_WORLD=FOLDER]
# A world that is not given is built in the user's cache folder. With CI set, a benchmark
# that lacks something fails and names it; go test would skip it in silence.
# Paths are made absolute because go test runs in the package's folder.
absolute = $(if $(filter /%,$(firstword $(1))),,$(CURDIR)/)$(1)

bench: map
	$(if $(WORLD),FRESHET_BENCH_WORLD='$(call absolute,$(WORLD))') \
	$(if $(SMALLER_WORLD),FRESHET_BENCH_SMALLER_WORLD='$(call absolute,$(SMALLER_WORLD))') \
	CI=1 $(GO) test -tags '$(TAGS)' -p 1 ./e2e ./web -run '^$$' -bench '$(value BENCH)' -benchtime 1x -timeout 0
