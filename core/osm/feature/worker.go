package feature

import (
	"cmp"
	"context"

	"freshet/core/fault"
	"freshet/core/osm"
)

// flushPoints bounds what a sink holds, since one block of boundaries can have millions of points.
const flushPoints = 1 << 18

// worker makes the features of one block at a time. It may change its scan only in its turn.
type worker struct {
	scan *scan
	sink Sink
	turn <-chan struct{} // is closed when all earlier blocks are done

	block   osm.Block
	encoder pageEncoder
	members storedMembers
	builder Builder

	// These count what has not been flushed.
	report Report
	points int
}

func newWorker(s *scan, sink Sink) *worker {
	w := &worker{scan: s, sink: sink}
	w.members.nodes.store, w.members.ways.store = &s.stores[osm.Node], &s.stores[osm.Way]
	w.builder.Members = &w.members
	return w
}

func (w *worker) process(ctx context.Context, t task) (err error) {
	defer fault.Recover(&err)
	block, err := t.load(&w.block)
	if err != nil {
		return err
	}
	store := w.scan.mustStore(t.kind)
	if store {
		w.encoder.encode(block)
	}
	if err := w.build(ctx, block); err != nil {
		return err
	}
	if w.scan.Progress != nil && t.fraction > 0 {
		w.scan.Progress(t.fraction)
	}
	if store {
		return w.scan.stores[t.kind].add(w.encoder.pages, w.encoder.data)
	}
	return nil
}

// build makes and flushes a block's features. If it succeeds, it is the worker's turn.
func (w *worker) build(ctx context.Context, block *osm.Block) error {
	matches, emit := func(int) bool { return true }, w.emit
	if w.scan.Filter != nil {
		matches = w.scan.Filter.For(block).Matches
	}
	for i, id := range block.IDs {
		if len(block.TagsOf(i)) == 0 || !matches(i) {
			continue
		}
		if err := w.builder.Build(block, i, emit); err != nil {
			w.report.add(Report{Unassembled: 1, Problems: []Problem{{block.Kind, id, err.Error()}}})
		}
		if w.points >= flushPoints {
			if err := w.flush(ctx); err != nil {
				return err
			}
		}
	}
	return w.flush(ctx)
}

func (w *worker) emit(f *Feature) {
	w.report.Features++
	w.points += len(f.Points)
	w.sink.Add(f)
}

func (w *worker) flush(ctx context.Context) error {
	_, err := receive(ctx, w.turn)
	if err = cmp.Or(err, w.members.nodes.err, w.members.ways.err); err != nil {
		return err
	}
	w.scan.report.add(w.report)
	w.report, w.points = Report{}, 0
	return w.sink.Flush()
}
