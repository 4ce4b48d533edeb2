// Package overlay keeps the planet's recent changes on disk, fetched once for
// all extracts and never filtered by place: a node made far away today may join
// a way of any area tomorrow.
//
// The changes lie in segments, each a sorted PBF file with the newest version or
// tombstone of all that a run of diffs touched. Segments follow one another
// without a gap, and their names are the only record of them. All can be fetched
// again, so whatever does not fit at start is dropped.
package overlay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"freshet/core/disk"
	"freshet/core/fetch"
	"freshet/core/osm"
	"freshet/core/osm/layer"
	"freshet/core/osm/replication"
)

const (
	segmentName   = "%d-%d.pbf"
	indexSuffix   = ".index"
	summarySuffix = ".summary"
)

// Overlay is safe for concurrent use. Going forwards, going backwards and
// merging do not wait for one another.
type Overlay struct {
	dir, feedURL string
	feed         *replication.Feed

	forwards, backwards *semaphore.Weighted
	lastPoll            poll         // guarded by forwards
	noShortcutUntil     atomic.Int64 // Unix seconds

	mu      sync.Mutex
	current Snapshot
}

// Snapshot is the overlay at one moment. It stays readable for good.
type Snapshot struct {
	Head replication.State // zero until the overlay has been given a start

	start    int64
	segments []segment
}

// segment holds the diffs after from, up to and including to.
type segment struct {
	from  int64
	to    replication.State
	layer *layer.Layer
	// created has the objects that these diffs created. The layer cannot tell, as
	// it holds only the newest version of each.
	created osm.IDRanges
}

func (s segment) name() string { return fmt.Sprintf(segmentName, s.from, s.to.Sequence) }

func (s segment) files() []string {
	return []string{s.name() + summarySuffix, s.name() + indexSuffix, s.name()}
}

func (o *Overlay) path(s segment) string { return filepath.Join(o.dir, s.name()) }

// Covers reports whether no diff after the sequence is missing before the head.
func (s Snapshot) Covers(sequence int64) bool { return s.started() && s.start <= sequence }

func (s Snapshot) started() bool { return !s.Head.Time.IsZero() }

// Changes is a run of segments.
type Changes struct {
	Layers  []*layer.Layer // oldest first
	Created []osm.IDRanges // by layer
	Start   int64          // the sequence after which they start
}

// After returns the changes that data at a state lacks. They may start earlier.
// The state's own diff is among them if it has been published again since.
func (s Snapshot) After(state replication.State) Changes {
	c := Changes{Start: state.Sequence}
	for _, segment := range s.segments {
		if to := segment.to; to.Sequence > state.Sequence || to.Sequence == state.Sequence && to.Time.After(state.Time) {
			c.Layers, c.Created, c.Start = append(c.Layers, segment.layer), append(c.Created, segment.created), min(c.Start, segment.from)
		}
	}
	return c
}

// Open takes up the segments in dir that came from the feed.
func Open(ctx context.Context, dir string, client *fetch.Client, feedURL string) (*Overlay, error) {
	o := &Overlay{
		dir: dir, feedURL: feedURL, feed: replication.NewFeed(client, feedURL),
		forwards: semaphore.NewWeighted(1), backwards: semaphore.NewWeighted(1),
	}
	if err := disk.MakeDir(dir); err != nil {
		return nil, err
	}
	found, err := listSegments(dir)
	if err != nil {
		return nil, err
	}
	o.set(o.chain(ctx, found))
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return o, disk.Sweep(dir, func(name string) bool {
		return slices.ContainsFunc(o.current.segments, func(s segment) bool { return slices.Contains(s.files(), name) })
	})
}

// listSegments puts a merged segment before the parts that a crash left behind.
func listSegments(dir string) ([]segment, error) {
	entries, err := os.ReadDir(dir)
	var found []segment
	for _, entry := range entries {
		var s segment
		if _, err := fmt.Sscanf(entry.Name(), segmentName, &s.from, &s.to.Sequence); err == nil && s.name() == entry.Name() {
			found = append(found, s)
		}
	}
	slices.SortFunc(found, func(a, b segment) int {
		return cmp.Or(cmp.Compare(a.from, b.from), cmp.Compare(b.to.Sequence, a.to.Sequence))
	})
	return found, err
}

// chain opens the newest unbroken run of readable segments.
func (o *Overlay) chain(ctx context.Context, found []segment) (chain []segment) {
	var head int64
	for _, s := range found {
		if s.to.Sequence <= head || o.open(ctx, &s) != nil {
			continue
		}
		if s.from != head {
			chain = nil
		}
		chain, head = append(chain, s), s.to.Sequence
	}
	return chain
}

func (o *Overlay) open(ctx context.Context, s *segment) (err error) {
	path := o.path(*s)
	if s.layer, err = layer.Open(ctx, path, path+indexSuffix); err != nil {
		return err
	}
	header := s.layer.File.Header
	if s.to.Time = header.Time; header.FeedURL != o.feedURL {
		err = errors.New("the segment is from another feed")
	} else {
		err = readSummary(ctx, path, s)
	}
	if err != nil {
		return errors.Join(err, s.layer.Close())
	}
	return nil
}

// set replaces the segments. The caller holds mu.
func (o *Overlay) set(segments []segment) {
	// A state that is dated in the future takes the latest time that is known to be true.
	known := cmp.Or(o.current.Head.Time, time.Unix(0, 0))
	for i, s := range segments {
		if osm.InFuture(s.to.Time) {
			segments[i].to.Time = slices.MaxFunc([]time.Time{known, s.layer.Newest}, time.Time.Compare)
		}
		known = segments[i].to.Time
	}
	o.current = Snapshot{segments: segments}
	if n := len(segments); n > 0 {
		o.current.start, o.current.Head = segments[0].from, segments[n-1].to
	}
}

// Snapshot returns the overlay as it now stands.
func (o *Overlay) Snapshot() Snapshot {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.current
}

// Feed returns the feed that the overlay follows.
func (o *Overlay) Feed() *replication.Feed { return o.feed }

// install puts a new segment at either end, or in the place of those that it
// was merged from. If the overlay has shrunk away from it, it is dropped.
func (o *Overlay) install(s segment) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	old := o.current.segments
	first := slices.IndexFunc(old, func(other segment) bool { return other.from == s.from })
	last := slices.IndexFunc(old, func(other segment) bool { return other.to.Sequence == s.to.Sequence })
	switch {
	case first >= 0 && first == last: // it has overwritten the files of the one that it replaces
		o.set(slices.Concat(old[:first], []segment{s}, old[last+1:]))
	case first >= 0 && last >= 0:
		o.set(slices.Concat(old[:first], []segment{s}, old[last+1:]))
		return o.remove(old[first : last+1]...)
	case o.current.started() && s.from == o.current.Head.Sequence:
		o.set(slices.Concat(old, []segment{s}))
	case o.current.started() && s.to.Sequence == o.current.start:
		o.set(slices.Concat([]segment{s}, old))
	default:
		return o.remove(s)
	}
	return nil
}

// remove deletes files that snapshots may still hold open.
func (o *Overlay) remove(segments ...segment) (err error) {
	for _, s := range segments {
		for _, name := range s.files() {
			err = errors.Join(err, os.RemoveAll(filepath.Join(o.dir, name)))
		}
	}
	return err
}
