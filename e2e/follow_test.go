package e2e

import (
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"
	"testing"
	"time"

	"freshet/core/db/dbtest"
	"freshet/core/osm/replication"
	"freshet/core/testenv"
)

func TestFollowsEveryDiffExactly(t *testing.T) {
	t.Parallel()
	dbtest.EachURL(t, func(t *testing.T, databaseURL string) {
		t.Parallel()
		w := smallWorld(t)
		up := w.host(t)
		s := serve(t, up, "FRESHET_DATABASE_URL="+databaseURL)
		tasks := w.follow(t, s, up, orders, nil)

		checkFetchedOnce(t, up, ".osm.pbf", 1)
		checkFetchedOnce(t, up, ".osc.gz", w.Diffs)
		for i, o := range orders {
			checkServed(t, tasks[i], shapes[o.shape], w.times[w.lastChange(t, o)])
		}
	})
}

func TestFindsItsPlaceWithoutTheStateComment(t *testing.T) {
	t.Parallel()
	w := smallWorld(t)
	up := w.hostFeeds(t, false)
	up.addFile("/"+w.Base, w.source())
	w.follow(t, serve(t, up), up, orders[:2], nil)
	checkFetchedOnce(t, up, ".osm.pbf", 1)
	checkFetchedOnce(t, up, ".osc.gz", w.Diffs+1) // it starts one early, to be safe
}

func TestFoldsChangesIntoACopyOfALocalSource(t *testing.T) {
	t.Parallel()
	w := smallWorld(t)
	up, original := w.hostFeeds(t, true), readFile(t, w.source())
	own := tempFile(t, "own.osm.pbf", original)
	s := serve(t, up, "FRESHET_OSM_SOURCE="+own, "FRESHET_OSM_FOLD_AFTER=1000", "FRESHET_OSM_SOURCE_CHECK=1s")
	w.follow(t, s, up, orders[:2], func(n int) {
		if n == 0 || n%8 != 0 {
			return
		}
		// Any one diff is past the limit, so all must go.
		testenv.Eventually(t, func() string {
			left := s.files("nodes/*/overlay/*")
			return testenv.Unless(len(left) == 0, "the overlay still has %v", left)
		})
	})

	if copies := s.files("sources/*/*.osm.pbf"); len(copies) != 1 {
		t.Errorf("the copies of the source are %v, want one", copies)
	}
	if beside, _ := os.ReadDir(filepath.Dir(own)); len(beside) != 1 || !bytes.Equal(readFile(t, own), original) {
		t.Errorf("the operator's file or its folder has changed: %v", beside)
	}
	checkFetchedOnce(t, up, ".osm.pbf", 0)
	checkFetchedOnce(t, up, ".osc.gz", w.Diffs+1)
}

// follow adds tasks and holds them against the oracle at the start and after
// each diff. It then calls between, unless that is nil.
func (w oracle) follow(t *testing.T, s *server, up *upstream, orders []order, between func(n int)) []task {
	t.Helper()
	tasks := s.addAll(orders)
	s.settle(tasks)
	for n := range w.Diffs + 1 {
		s.update(up.planet, w.sequence(n), tasks)
		for i, o := range orders {
			s.mustServe(tasks[i], w.want(t, o, n))
			if !tasks[i].DataTimestamp.Equal(w.times[n]) {
				t.Fatalf("after diff %d the data time is %v, want %v", n, tasks[i].DataTimestamp, w.times[n])
			}
		}
		if between != nil {
			between(n)
		}
	}
	return tasks
}

// lastChange returns the last diff that changes a task's file.
func (w oracle) lastChange(t *testing.T, o order) int {
	n := w.Diffs
	for n > 0 && digest(t, w.want(t, o, n)) == digest(t, w.want(t, o, n-1)) {
		n--
	}
	return n
}

func checkFetchedOnce(t *testing.T, up *upstream, ending string, files int) {
	t.Helper()
	counts := up.fetches(ending)
	if len(counts) != files {
		t.Errorf("%d %s files were fetched, want %d: %v", len(counts), ending, files, counts)
	}
	for path, count := range counts {
		if count > 1 {
			t.Errorf("%s was fetched %d times", path, count)
		}
	}
}

const signedEdit = `<osmChange version="0.6"><create>
<node id="9000000000" version="1" timestamp="2013-05-28T19:00:00Z" uid="7" user="mapper" changeset="8" lat="42.53" lon="1.56"/>
</create></osmChange>`

// A world has no user data to begin with, but the planet has.
func TestDropsTheUserDataOfSourceAndDiffs(t *testing.T) {
	t.Parallel()
	source := testenv.Shared(t, "data/osm/extracts/andorra-2013.osm.pbf")
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, _ = packer.Write([]byte(signedEdit)) // Close reports it
	check(t, packer.Close())
	diff, info := tempFile(t, "signed.osc.gz", packed.Bytes()), inspect(t, source)
	if !info.hasUserData() || !inspect(t, diff).hasUserData() {
		t.Fatal("the inputs have no user data")
	}
	up := newUpstream(t)
	up.planet.add(replication.State{Sequence: 1, Time: info.Header.Option.Time}, "")
	up.planet.add(replication.State{Sequence: 2, Time: info.Header.Option.Time.Add(time.Minute)}, diff)
	up.planet.moveHead(1)

	s := serve(t, up, "FRESHET_OSM_SOURCE="+source)
	tasks := s.addAll(orders[:1])
	s.settle(tasks)
	s.update(up.planet, 2, tasks)
	s.mustServe(tasks[0], osmiumCut(t, osmiumApply(t, source, diff), valleys, completeWays))
	checkPublishable(t, download(t, tasks[0].URL), valleys)
	if ours := inspect(t, ownDiff(t, tasks[0], 2)); ours.Data.Count.Nodes != 1 || ours.hasUserData() {
		t.Errorf("the task's diff should have one node and no user data: %+v", ours)
	}
}
