package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"freshet/core/osm/layer"
	"freshet/core/osm/pbf"
)

const (
	// A block of so few objects is mostly of one place, so an area reads little that it does not hold.
	preparedBlock = 256
	// The list of blocks is held in memory. Past this size of a source, the blocks and
	// their number both grow with its square root.
	smallestBlocksUpTo = 512 << 20
	// A prepared file and its index take up to this many times the bytes of the original.
	preparedGrowth = 2
)

func blockObjects(sourceSize int64) int {
	return preparedBlock * int(1+math.Sqrt(float64(sourceSize)/smallestBlocksUpTo))
}

// Prepare rewrites each source of the set in small blocks, unless that has been done. Its
// data stays the same, and extracts use the former file meanwhile.
func (m *Mover) Prepare(ctx context.Context, set Set) (err error) {
	for _, id := range set.IDs() {
		if prepareErr := m.prepareOnce(ctx, id); prepareErr != nil {
			m.files.dropDamaged(prepareErr)
			err = errors.Join(err, fmt.Errorf("prepare source %s: %w", id, prepareErr))
		}
	}
	return err
}

func (m *Mover) prepareOnce(ctx context.Context, id string) error {
	s := m.files.state(id)
	if !s.moving.TryLock() {
		return nil
	}
	defer s.moving.Unlock()
	r, ready, err := m.files.record(ctx, id)
	if !ready || s.preparing.pending(time.Time{}) != nil {
		return err
	}
	began := time.Now()
	layers, err := m.files.open(ctx, r)
	if err == nil && !layers[0].HasSmallBlocks() {
		_, err = m.prepare(ctx, r)
	}
	return s.preparing.note(ctx, began, err, time.Hour)
}

// prepare writes a source and its patches as one file of small blocks.
func (m *Mover) prepare(ctx context.Context, r record) (record, error) {
	layers, err := m.files.open(ctx, r)
	if err != nil {
		return r, err
	}
	if r.Size == 0 { // opening it has completed the row
		if r, _, err = m.files.record(ctx, r.ID); err != nil {
			return r, err
		}
	}
	if r.Generation == 0 {
		facts := r.localFacts()
		facts.Unfolded = true
		r.Facts = facts.String()
	}
	base := layers[0].File
	header := pbf.Header{Bounds: base.Header.Bounds, Time: r.Time, Sequence: r.Sequence, BlockObjects: cmp.Or(base.Header.BlockObjects, blockObjects(base.Size()))}
	err = m.installer.rewrite(ctx, &r, preparedGrowth*base.Size(), header, func(out *pbf.Writer) error {
		return layer.Files(layers).Flatten(ctx, out, false)
	})
	if err == nil {
		r, _, err = m.files.record(ctx, r.ID)
	}
	return r, err
}
