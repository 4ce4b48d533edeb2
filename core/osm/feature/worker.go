package feature

import (
	"cmp"
	"context"

	"freshet/core/fault"
	"freshet/core/osm"
	"freshet/core/osm/pbf"
)

// flushPoints bounds what a sink holds, since one block of boundaries can have millions of points.
const flushPoints = 1 << 18

// worker makes the features of one block at a time. It may change its scan only while it has the turn.
type worker struct {
	scan           *scan
	sink           Sink
	turn, nextTurn chan struct{}
	hasTurn        bool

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

func (w *worker) process(ctx context.Context, kind osm.Kind, frame pbf.Frame) (err error) {
	defer fault.Recover(&err)
	if err := w.scan.source.Read(kind, frame, pbf.Shape|pbf.Tags, &w.block); err != nil {
		return err
	}
	store := w.scan.mustStore(kind)
	if store {
		w.encoder.encode(&w.block)
	}
	if err := w.build(ctx); err != nil {
		return err
	}
	if store {
		if err := w.scan.stores[kind].add(w.encoder.pages, w.encoder.data); err != nil {
			return err
		}
	}
	w.scan.advance(frame)
	w.hasTurn = false
	w.nextTurn <- struct{}{}
	return nil
}

// build makes and flushes the block's features. If it succeeds, the worker has the turn.
func (w *worker) build(ctx context.Context) error {
	matches, emit := func(int) bool { return true }, w.emit
	if w.scan.Filter != nil {
		matches = w.scan.Filter.For(&w.block).Matches
	}
	for i, id := range w.block.IDs {
		if len(w.block.TagsOf(i)) == 0 || !matches(i) {
			continue
		}
		if err := w.builder.Build(&w.block, i, emit); err != nil {
			w.report.add(Report{Unassembled: 1, Problems: []Problem{{w.block.Kind, id, err.Error()}}})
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
	if !w.hasTurn {
		select {
		case <-w.turn:
			w.hasTurn = true
		case <-ctx.Done():
		}
	}
	if err := cmp.Or(context.Cause(ctx), w.members.nodes.err, w.members.ways.err); err != nil {
		return err
	}
	w.scan.report.add(w.report)
	w.report, w.points = Report{}, 0
	return w.sink.Flush()
}
