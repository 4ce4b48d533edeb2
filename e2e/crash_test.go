package e2e

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"freshet/core/db/dbtest"
	"freshet/core/testenv"
)

func TestSurvivesKillAtAnyMoment(t *testing.T) {
	t.Parallel()
	dbtest.EachURL(t, func(t *testing.T, databaseURL string) {
		t.Parallel()
		w, orders := smallWorld(t), orders[:3]
		up := w.hostFeeds(t, true)
		c := &crasher{random: rand.New(rand.NewPCG(9, uint64(len(t.Name()))))}
		stalled := c.stallDownloads(up, "/"+w.Base, readFile(t, w.source()))
		c.server = serve(t, up, "FRESHET_DATABASE_URL="+databaseURL)
		tasks := c.addAll(orders)
		stopWatching := watch(t, tasks)

		for range stalls {
			testenv.Eventually(t, func() string { return testenv.Unless(len(stalled) > 0, "the download does not start") })
			<-stalled
			c.crashWithin(20 * time.Millisecond)
		}
		for range 2 {
			c.crashWithin(150 * time.Millisecond) // the rest of the download, and its index
		}
		c.crashAtDraft(tasks[0], func(t task) bool { return t.Version > 0 })
		c.crashWithin(150 * time.Millisecond)
		c.settle(tasks)
		var first []string
		for _, task := range tasks {
			first = append(first, download(t, task.URL))
		}

		for n := 1; n <= w.Diffs; n++ {
			c.crashInUpdate(up.planet, w.sequence(n), tasks)
			for i, o := range orders {
				c.mustServe(tasks[i], w.want(t, o, n))
			}
		}
		t.Logf("%d of %d kills left drafts behind", c.amidWrites, c.kills)

		for i, seen := range stopWatching() {
			w.checkVersions(t, orders[i], seen)
			mustMatch(t, "the first version", first[i], w.want(t, orders[i], 0))
			mustHoldTheSame(t, "the first version plus the task's diffs", replay(t, first[i], tasks[i]), w.want(t, orders[i], w.Diffs))
		}
		c.checkNothingLeft(tasks)
		for i, task := range tasks {
			if !bytes.Equal(get(t, task.URL+"?at="+w.times[0].Format(time.RFC3339)), readFile(t, first[i])) {
				t.Errorf("the first version of %s has other bytes than it had", task.Name)
			}
		}
	})
}

// crasher kills a server at seeded moments, and starts it again.
type crasher struct {
	*server
	random            *rand.Rand
	kills, amidWrites int
}

func (s *server) drafts() []string {
	return s.files("*/*/*.draft", "nodes/*/*/*.draft", "nodes/*/*/*/*.draft")
}

func (c *crasher) crashWithin(most time.Duration) {
	c.tb.Helper()
	time.Sleep(time.Duration(c.random.Int64N(int64(most))))
	c.kill()
	c.kills, c.amidWrites = c.kills+1, c.amidWrites+min(1, len(c.drafts()))
	c.start()
}

// crashAtDraft strikes while an extract is being written, on a machine of any
// speed, unless the task is done before that is seen.
func (c *crasher) crashAtDraft(t task, done func(task) bool) {
	c.tb.Helper()
	c.await(t, "a draft", func(t task) bool { return done(t) || len(c.files("nodes/*/drafts/*")) > 0 })
	c.crashWithin(10 * time.Millisecond)
}

// crashInUpdate does not ask again: a request that was answered must outlast the kill.
func (c *crasher) crashInUpdate(planet *feed, sequence int64, tasks []task) {
	c.tb.Helper()
	planet.moveHead(sequence)
	c.ask(tasks...)
	if c.random.IntN(2) == 0 {
		c.crashAtDraft(tasks[len(tasks)-1], func(t task) bool { return t.Sequence == sequence })
	} else {
		c.crashWithin(100 * time.Millisecond)
	}
	if c.random.IntN(4) == 0 {
		c.crashWithin(100 * time.Millisecond) // while it recovers
	}
	c.reach(sequence, tasks)
}

func (c *crasher) checkNothingLeft(tasks []task) {
	c.tb.Helper()
	testenv.Eventually(c.tb, func() string {
		var stated int64
		for _, t := range tasks {
			stated += t.DiskBytes
		}
		held := c.diskSize("extracts/*/*")
		return testenv.Unless(len(c.drafts()) == 0 && held == stated, "want no drafts and %d bytes; have %v, and %d in %v", stated, c.drafts(), held, c.files("extracts/*/*"))
	})
}

const stalls = 3

// stallDownloads serves a file whose first few transfers hang part-way, each
// further on, until their client dies. It reports each that does.
func (c *crasher) stallDownloads(up *upstream, route string, data []byte) <-chan struct{} {
	limits, stalled := make(chan int64, stalls), make(chan struct{}, stalls)
	for n, part := int64(0), int64(len(data)/(stalls+1)); n < stalls; n++ {
		limits <- n*part + 1 + c.random.Int64N(part)
	}
	close(limits)
	up.HandleFunc(route, func(w http.ResponseWriter, r *http.Request) {
		var content io.ReadSeeker = bytes.NewReader(data)
		if r.Method == http.MethodGet {
			if limit, ok := <-limits; ok {
				content = io.NewSectionReader(stalling{data[:limit], func() {
					w.(http.Flusher).Flush()
					stalled <- struct{}{}
					<-r.Context().Done()
				}}, 0, int64(len(data)))
			}
		}
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set("ETag", `"source"`)
		http.ServeContent(w, r, "", time.Time{}, content)
	})
	return stalled
}

type stalling struct {
	data  []byte
	stall func()
}

func (s stalling) ReadAt(into []byte, offset int64) (int, error) {
	if offset < int64(len(s.data)) {
		return copy(into, s.data[offset:]), nil
	}
	s.stall()
	return 0, io.ErrUnexpectedEOF
}

// watch downloads the tasks' files over and over. The function that it returns
// stops it, and gives the different files that each task served, by ETag.
func watch(t *testing.T, tasks []task) func() []map[string][]byte {
	ctx, cancel := context.WithCancel(t.Context())
	var watchers sync.WaitGroup
	t.Cleanup(watchers.Wait)
	seen := make([]map[string][]byte, len(tasks))
	for i, task := range tasks {
		seen[i] = map[string][]byte{}
		watchers.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
				if complaint := look(ctx, task.URL, seen[i]); complaint != "" {
					t.Errorf("%s: %s", task.URL, complaint)
					return
				}
			}
		})
	}
	return func() []map[string][]byte {
		cancel()
		watchers.Wait()
		return seen
	}
}

func look(ctx context.Context, address string, seen map[string][]byte) (complaint string) {
	r, err := send(ctx, http.MethodGet, address, nil)
	switch etag := r.header.Get("ETag"); {
	case err != nil: // the server is down, or died as it sent, which a client notices
	case r.status == http.StatusNotFound && len(seen) == 0:
	case r.status != http.StatusOK:
		return fmt.Sprintf("%d %s", r.status, r.body)
	case seen[etag] == nil:
		seen[etag] = r.body
	case !bytes.Equal(seen[etag], r.body):
		return "two files have the ETag " + etag
	}
	return ""
}

// checkVersions holds each file against the oracle at the time in its header.
func (w oracle) checkVersions(t *testing.T, o order, files map[string][]byte) {
	t.Helper()
	if len(files) < 2 {
		t.Errorf("only %d versions of %s were seen", len(files), o.name())
	}
	numbers := map[int64]bool{}
	for etag, data := range files {
		path := tempFile(t, "seen.osm.pbf", data)
		header := inspect(t, path).Header.Option
		n := slices.IndexFunc(w.times, header.Time.Equal)
		if n < 0 || numbers[header.Sequence] {
			t.Fatalf("the file %s has the time of no diff, or the number of another file: %+v", etag, header)
		}
		numbers[header.Sequence] = true
		mustMatch(t, "the file "+etag, path, w.want(t, o, n))
	}
}
