package e2e

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"freshet/core/osm/replication"
)

// world is a folder made by osmworld.py, which is only ever read.
type world struct {
	Region, Base  string
	FirstSequence int64
	Diffs         int
	TileBoxes     []box
	EditedTiles   []int

	dir   string
	times []time.Time // of the data after so many diffs
}

func openWorld(tb testing.TB, dir string) *world {
	tb.Helper()
	w := decode[*world](tb, readFile(tb, filepath.Join(dir, "world.json")))
	w.dir = dir
	for n := range w.Diffs + 1 {
		w.times = append(w.times, readState(tb, w.feedFile(n, ".state.txt")).Time)
	}
	return w
}

func readState(tb testing.TB, path string) replication.State {
	tb.Helper()
	state, err := replication.ParseState(readFile(tb, path))
	check(tb, err)
	return state
}

func (w *world) source() string { return filepath.Join(w.dir, w.Base) }

// sequence returns the planet's number for the world's nth diff.
func (w *world) sequence(n int) int64 { return w.FirstSequence + int64(n) }

func (w *world) feedFile(n int, suffix string) string {
	return filepath.Join(w.dir, planetPath, replication.Path(w.sequence(n))+suffix)
}

func (w *world) diff(n int) string { return w.feedFile(n, ".osc.gz") }

// diffs returns the first n diffs.
func (w *world) diffs(n int) (files []string) {
	for i := range n {
		files = append(files, w.diff(i+1))
	}
	return files
}

// host serves the world with its feed's head at the source.
func (w *world) host(tb testing.TB) *upstream {
	tb.Helper()
	up := w.hostFeeds(tb, true)
	up.addFile("/"+w.Base, w.source())
	return up
}

// hostFeeds serves all but the source. With comment, the region's state file
// names the planet sequence at which that was cut.
func (w *world) hostFeeds(tb testing.TB, comment bool) *upstream {
	tb.Helper()
	up := newUpstream(tb)
	up.addText(indexPath, strings.ReplaceAll(string(readFile(tb, filepath.Join(w.dir, indexPath))), "ORIGIN", up.URL))
	up.addFile("/"+w.Base+".md5", w.source()+".md5")

	route := "/europe/" + w.Region + "-updates"
	up.dailies = up.addFeed(route)
	state := readState(tb, filepath.Join(w.dir, route, "state.txt"))
	if !comment {
		state.Planet = 0
	}
	up.dailies.add(state, "")
	up.dailies.moveHead(state.Sequence)

	w.publishFromSource(tb, up.planet)
	return up
}

// publishFromSource fills a feed whose head is at the source.
func (w *world) publishFromSource(tb testing.TB, planet *feed) {
	tb.Helper()
	planet.add(readState(tb, w.feedFile(-1, ".state.txt")), "")
	planet.add(replication.State{Sequence: w.FirstSequence, Time: w.times[0]}, w.diff(0))
	w.publish(planet, w.FirstSequence)
	planet.moveHead(w.FirstSequence)
}

// publish puts the world's diffs in a feed, after the given sequence.
func (w *world) publish(planet *feed, after int64) {
	for n := 1; n <= w.Diffs; n++ {
		planet.add(replication.State{Sequence: after + int64(n), Time: w.times[n]}, w.diff(n))
	}
}
