package overlay

import (
	"context"
	"errors"
	"slices"

	"freshet/core/disk"
	"freshet/core/osm"
	"freshet/core/osm/layer"
	"freshet/core/osm/pbf"
)

// runBytes is how much is sorted in memory. It counts bytes and not objects,
// because one way can be as large as a thousand nodes.
const runBytes = 16 << 20

// sorter puts any number of changes in order, in bounded memory.
type sorter struct {
	dir     string
	below   layer.Stack  // earlier changes, to be merged with these
	created osm.IDRanges // the objects seen at version 1, in no order

	batches []osm.Batch
	bytes   int
	drafts  []*disk.Draft
	runs    layer.Stack
}

func (s *sorter) add(batch osm.Batch) error {
	for _, block := range batch {
		for i, version := range block.Versions {
			if version == 1 {
				s.created.Add(block.Kind, block.IDs[i])
			}
		}
	}
	s.batches = append(s.batches, batch)
	s.bytes += batch.Footprint()
	if s.bytes < runBytes {
		return nil
	}
	return s.spill()
}

func (s *sorter) drain(out *pbf.Writer) error {
	merged := osm.Merge(s.batches...)
	s.batches, s.bytes = nil, 0
	return errors.Join(out.Add(merged[osm.Node]), out.Add(merged[osm.Way]), out.Add(merged[osm.Relation]))
}

func (s *sorter) spill() error {
	draft, err := disk.NewDraft(s.dir)
	if err != nil {
		return err
	}
	s.drafts = append(s.drafts, draft)
	layout, err := pbf.Write(draft, pbf.Header{Tombstones: true}, s.drain)
	if err != nil {
		return err
	}
	run, err := pbf.Open(draft.Name())
	if err != nil {
		return err
	}
	run.SetLayout(layout)
	s.runs = append(s.runs, run)
	return nil
}

func (s *sorter) finish(ctx context.Context, out *pbf.Writer) error {
	if len(s.below)+len(s.runs) == 0 {
		return s.drain(out)
	}
	if err := s.spill(); err != nil {
		return err
	}
	return slices.Concat(s.below, s.runs).Flatten(ctx, out, true)
}

func (s *sorter) discard() {
	for _, run := range s.runs {
		_ = run.Close() // only read from
	}
	for _, draft := range s.drafts {
		draft.Discard()
	}
}
