package feature

import (
	"cmp"
	"context"
	"runtime"

	"golang.org/x/sync/errgroup"

	"freshet/core/osm"
	"freshet/core/osm/filter"
	"freshet/core/osm/pbf"
)

// Options tunes a Scan. The zero value is good.
type Options struct {
	Filter   *filter.Filter         // only matching objects become features; nil for all
	TempDir  string                 // for the members that do not fit in memory
	Workers  int                    // 0 for one on each CPU
	Progress func(fraction float64) // is called by one goroutine at a time, with rising values
}

// Sink takes the features that one worker makes.
type Sink interface {
	// Add takes a feature, which is valid only during the call. Other sinks run meanwhile.
	Add(*Feature)
	// Flush passes on what was added. It runs alone, and in the order of the file.
	Flush() error
}

const (
	// memberMemory is the bytes of nodes, and again of ways, that a Scan keeps in memory.
	memberMemory = 192 << 20
	// maxWorkers bounds memory. More would only wait for their turns to flush.
	maxWorkers = 8
)

// Scan makes the features of a whole file, in the order of its objects. It reads each
// block once, and stores the nodes and ways for the objects that follow.
func Scan(ctx context.Context, source *pbf.File, options Options, newSink func() Sink) (Report, error) {
	return scanWithin(ctx, source, options, newSink, memberMemory)
}

type scan struct {
	Options
	source      *pbf.File
	stores      [osm.Relation]pageStore
	report      Report
	done, total int64 // bytes of blocks
}

func scanWithin(ctx context.Context, source *pbf.File, options Options, newSink func() Sink, memory int) (Report, error) {
	if err := source.Survey(ctx); err != nil {
		return Report{}, err
	}
	s := &scan{Options: options, source: source}
	for kind := range s.stores {
		s.stores[kind] = pageStore{dir: options.TempDir, room: memory}
		defer s.stores[kind].close()
	}
	workers := make([]*worker, min(cmp.Or(options.Workers, runtime.GOMAXPROCS(0)), maxWorkers))
	for i := range workers {
		workers[i] = newWorker(s, newSink())
	}
	for _, kind := range osm.Kinds {
		for _, extent := range s.extents(kind) {
			s.total += int64(extent.Size)
		}
	}
	for _, kind := range osm.Kinds {
		if err := s.run(ctx, kind, workers); err != nil {
			return Report{}, err
		}
	}
	return s.report, nil
}

// run deals the blocks of a kind out to the workers, who pass the turn to flush round in a circle.
func (s *scan) run(ctx context.Context, kind osm.Kind, workers []*worker) error {
	turns := make([]chan struct{}, len(workers))
	for i := range turns {
		turns[i] = make(chan struct{}, 1)
	}
	turns[0] <- struct{}{}
	group, ctx := errgroup.WithContext(ctx)
	extents := s.extents(kind)
	for i, w := range workers {
		w.turn, w.nextTurn = turns[i], turns[(i+1)%len(turns)]
		group.Go(func() (err error) {
			for n := i; n < len(extents) && err == nil; n += len(workers) {
				err = w.process(ctx, kind, extents[n].Frame)
			}
			return err
		})
	}
	return group.Wait()
}

// extents returns the blocks of a kind that must be read.
func (s *scan) extents(kind osm.Kind) []pbf.Extent {
	if !s.canMatch(kind) && !s.mustStore(kind) {
		return nil
	}
	return s.source.Layout()[kind]
}

func (s *scan) canMatch(kind osm.Kind) bool { return s.Filter == nil || s.Filter.CanMatch(kind) }

// mustStore reports whether objects of a kind can be members of a feature.
func (s *scan) mustStore(kind osm.Kind) bool {
	return kind != osm.Relation && (s.canMatch(kind+1) || s.mustStore(kind+1))
}

func (s *scan) advance(frame pbf.Frame) {
	s.done += int64(frame.Size)
	if s.Progress != nil {
		s.Progress(float64(s.done) / float64(s.total))
	}
}
