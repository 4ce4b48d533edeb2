package e2e

import (
	"fmt"
	"path/filepath"
	"sync"
	"testing"

	"freshet/core/testenv"
)

// The edges run through Andorra la Vella, Escaldes, Ordino and Sant Julià.
var (
	valleys = shape{{{1.521, 42.490}, {1.610, 42.505}, {1.600, 42.567}, {1.533, 42.556}, {1.500, 42.540}, {1.5215, 42.512}}}
	holed   = shape{
		{{1.440, 42.467}, {1.560, 42.466}, {1.570, 42.545}, {1.450, 42.546}},
		{{1.520, 42.500}, {1.540, 42.503}, {1.538, 42.514}, {1.522, 42.511}},
	}
	capital = shape{wavy(box{1.512, 42.502, 1.536, 42.512}, 0.9, 0)}
	shapes  = []shape{valleys, holed, capital}
)

// order is a task's area, by its place in shapes, and its strategy.
type order struct {
	shape    int
	strategy string
}

var orders = []order{{0, completeWays}, {1, smart}, {2, completeWays}, {0, smart}}

func (o order) name() string { return fmt.Sprint(o.strategy, "_", o.shape) }

func (s *server) addAll(orders []order) (tasks []task) {
	s.tb.Helper()
	for _, o := range orders {
		tasks = append(tasks, s.add(o.name(), shapes[o.shape].poly(), o.strategy))
	}
	return tasks
}

// oracle is the small world, 24 months of Andorra's edits, with what osmium
// makes of it.
type oracle struct{ *world }

var (
	sharedOracle shared[oracle]
	oracleFiles  sync.Map // a *shared[string] by name
)

func smallWorld(t *testing.T) oracle {
	t.Helper()
	return sharedOracle.get(func() oracle {
		testenv.Program(t, "osmium")
		dir := filepath.Join(scratch, "small")
		osmworld(t, "build", testenv.Shared(t, "data/osm/history/andorra.osh.pbf"), dir)
		return oracle{openWorld(t, dir)}
	})
}

func osmworld(t *testing.T, args ...string) {
	t.Helper()
	testenv.Run(t, "python3", append([]string{testenv.Shared(t, "tools/osmworld.py")}, args...)...)
}

// want returns what a task must hold after n diffs.
func (w oracle) want(tb testing.TB, o order, n int) string {
	tb.Helper()
	return oracleFile(tb, fmt.Sprint(o.name(), "-", n), func() []string {
		return []string{"extract", w.after(tb, n), "-s", o.strategy, "-p", shapes[o.shape].file(tb)}
	})
}

func (w oracle) after(tb testing.TB, n int) string {
	tb.Helper()
	if n == 0 {
		return w.source()
	}
	return oracleFile(tb, fmt.Sprint("world-", n), func() []string { return []string{"apply-changes", w.after(tb, n-1), w.diff(n)} })
}

// oracleFile runs osmium once for all tests, since it takes longer than they do.
func oracleFile(tb testing.TB, name string, command func() []string) string {
	tb.Helper()
	file, _ := oracleFiles.LoadOrStore(name, new(shared[string]))
	return file.(*shared[string]).get(func() string {
		path := filepath.Join(scratch, name+".osm.pbf")
		osmium(tb, append(command(), "--overwrite", "-o", path)...)
		return path
	})
}

// The oracle takes the diffs one by one, and osmworld.py takes them all at once.
func TestOracleAgreesWithOsmworld(t *testing.T) {
	t.Parallel()
	w := smallWorld(t)
	for _, o := range orders[:2] {
		expected := outFile(t)
		osmworld(t, "expect", w.dir, fmt.Sprint(w.Diffs), shapes[o.shape].file(t), expected, "--strategy", o.strategy)
		mustMatch(t, "the oracle's "+o.name(), w.want(t, o, w.Diffs), expected)
	}
}

func TestOracleTellsStepsAndStrategiesApart(t *testing.T) {
	t.Parallel()
	w := smallWorld(t)
	distinct := map[string]bool{}
	for _, o := range orders {
		for n := range w.Diffs + 1 {
			distinct[digest(t, w.want(t, o, n))] = true
		}
	}
	if all := len(orders) * (w.Diffs + 1); len(distinct) < all*3/4 {
		t.Errorf("only %d of %d expected files differ, so the areas test little", len(distinct), all)
	}
}
