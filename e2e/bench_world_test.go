package e2e

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"testing"

	"freshet/core/testenv"
)

// benchTiles is how many copies of Andorra lie along each side of a world that is built here.
func benchTiles(b *testing.B) int {
	tiles, err := strconv.Atoi(cmp.Or(os.Getenv("FRESHET_BENCH_TILES"), "12"))
	check(b, err)
	return tiles
}

func benchWorld(b *testing.B) *world { return givenOrBuiltWorld(b, "WORLD", benchTiles(b)) }

func smallerBenchWorld(b *testing.B) *world {
	return givenOrBuiltWorld(b, "SMALLER_WORLD", max(1, benchTiles(b)/3))
}

// givenOrBuiltWorld opens the world that a variable of the Makefile names, or else one in
// the user's cache folder, which it builds the first time. It also gives osmium all CPUs.
func givenOrBuiltWorld(b *testing.B, variable string, tiles int) *world {
	b.Helper()
	b.Setenv("OSMIUM_POOL_THREADS", strconv.Itoa(runtime.NumCPU()))
	if dir := os.Getenv("FRESHET_BENCH_" + variable); dir != "" {
		return openWorld(b, dir)
	}
	cache, err := os.UserCacheDir()
	check(b, err)
	dir := filepath.Join(cache, "freshet", fmt.Sprint("world-", tiles))
	if _, err := os.Stat(filepath.Join(dir, "world.json")); err != nil { // the builder writes this last
		b.Logf("%s=FOLDER is not given, so a world must be built in %s; see docs/performance.md", variable, dir)
		builder, history := testenv.Shared(b, "tools/osmworld.py"), testenv.Shared(b, "data/osm/history/andorra.osh.pbf")
		testenv.Program(b, "osmium")
		check(b, os.RemoveAll(dir))
		testenv.Run(b, "python3", builder, "build", history, dir, "--at", "2016-12-01", "--hours", "1", "--diffs", "30", "--tiles", strconv.Itoa(tiles))
	}
	return openWorld(b, dir)
}
