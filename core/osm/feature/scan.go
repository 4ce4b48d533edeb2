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
	Progress func(fraction float64) // of a file; is called by one goroutine at a time, with rising values

	memory int // replaces memberMemory in tests
}

// Sink takes the features that one worker makes.
type Sink interface {
	// Add takes a feature, which is valid only during the call. Other sinks run meanwhile.
	Add(*Feature)
	// Flush passes on what was added. It runs alone, and in the order of the objects.
	Flush() error
}

const (
	// memberMemory is the bytes of nodes, and again of ways, that a Scan keeps in memory.
	memberMemory = 160 << 20
	// maxWorkers bounds memory. More would only wait for their turns to flush.
	maxWorkers = 8
)

// Source is objects sorted by kind and id.
type Source func(context.Context, *scan) error

// FromFile returns the objects of a file. The workers share the reading.
func FromFile(file *pbf.File) Source {
	return func(ctx context.Context, s *scan) error {
		if err := file.Survey(ctx); err != nil {
			return err
		}
		for kind, extents := range file.Layout() {
			for _, extent := range extents {
				fraction := float64(extent.Offset+int64(extent.Size)) / float64(file.Size())
				err := s.submit(ctx, task{osm.Kind(kind), fraction, func(into *osm.Block) (*osm.Block, error) {
					return into, file.Read(osm.Kind(kind), extent.Frame, pbf.Shape|pbf.Tags, into)
				}})
				if err != nil {
					return err
				}
			}
		}
		return nil
	}
}

// FromBlocks returns the objects that produce adds. A block must not change once it is added.
func FromBlocks(produce func(add func(*osm.Block) error) error) Source {
	return func(ctx context.Context, s *scan) error {
		return produce(func(block *osm.Block) error {
			return s.submit(ctx, task{block.Kind, 0, func(*osm.Block) (*osm.Block, error) { return block, nil }})
		})
	}
}

// Scan makes the features of all objects, in their order. It sees each block once, and
// stores the nodes and ways for the objects that follow.
func Scan(ctx context.Context, source Source, options Options, newSink func() Sink) (Report, error) {
	s := &scan{Options: options, flushed: make(chan struct{})}
	close(s.flushed)
	for kind := range s.stores {
		s.stores[kind] = pageStore{dir: options.TempDir, room: cmp.Or(options.memory, memberMemory)}
		defer s.stores[kind].close()
	}
	s.idle = make(chan *worker, min(cmp.Or(options.Workers, runtime.GOMAXPROCS(0)), maxWorkers))
	for range cap(s.idle) {
		s.idle <- newWorker(s, newSink())
	}
	s.group, ctx = errgroup.WithContext(ctx)
	err := source(ctx, s)
	if err = cmp.Or(s.group.Wait(), err); err != nil {
		return Report{}, err
	}
	return s.report, nil
}

type scan struct {
	Options
	stores [osm.Relation]pageStore
	report Report

	group   *errgroup.Group
	idle    chan *worker
	kind    osm.Kind      // of the last task
	flushed chan struct{} // is closed when the last task is done
}

// task is one block. Its load may fill and return the block that it is given.
type task struct {
	kind     osm.Kind
	fraction float64 // of the source that ends with it, or 0 if that is unknown
	load     func(*osm.Block) (*osm.Block, error)
}

// submit starts a task as soon as a worker is idle and all objects of earlier kinds are stored.
func (s *scan) submit(ctx context.Context, t task) error {
	if !s.canMatch(t.kind) && !s.mustStore(t.kind) {
		return nil
	}
	if t.kind != s.kind {
		if _, err := receive(ctx, s.flushed); err != nil {
			return err
		}
	}
	w, err := receive(ctx, s.idle)
	if err != nil {
		return err
	}
	done := make(chan struct{})
	w.turn, s.flushed, s.kind = s.flushed, done, t.kind
	s.group.Go(func() error {
		err := w.process(ctx, t)
		if err == nil {
			close(done)
			s.idle <- w
		}
		return err
	})
	return nil
}

func (s *scan) canMatch(kind osm.Kind) bool { return s.Filter == nil || s.Filter.CanMatch(kind) }

// mustStore reports whether objects of a kind can be members of a feature.
func (s *scan) mustStore(kind osm.Kind) bool {
	return kind != osm.Relation && (s.canMatch(kind+1) || s.mustStore(kind+1))
}

// receive waits for a channel, and fails if the context has ended.
func receive[T any](ctx context.Context, from <-chan T) (value T, err error) {
	select {
	case value = <-from:
	case <-ctx.Done():
	}
	return value, context.Cause(ctx)
}
