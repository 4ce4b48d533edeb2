package layer

import (
	"context"
	"math"
	"slices"

	"freshet/core/osm"
	"freshet/core/osm/pbf"
)

const (
	cellShift = 17      // a cell's side is 0.013 degrees, about a kilometre
	maxCells  = 4 << 20 // for more, reading everything costs about the same
)

func cellOf(coordinate int32) int64 { return (int64(coordinate) - math.MinInt32) >> cellShift }

// cellID gives each cell a bucket of its own in the index.
func cellID(column, row int64) int64 { return (row<<(32-cellShift) | column) << bucketShift }

// Finder narrows the scans of a stack whose sources have small blocks. What it
// returns wants every id of which any version matches, so that a scan sees the winner.
type Finder struct{ layers []*Layer }

// NewFinder returns nil unless every layer has small blocks or holds only changes.
func NewFinder(layers []*Layer) *Finder {
	if slices.ContainsFunc(layers, func(l *Layer) bool { return !l.HasSmallBlocks() && !l.File.Header.Tombstones }) {
		return nil
	}
	return &Finder{layers}
}

// Match tests an object of a block with its Shape. It is called from several goroutines.
type Match func(block *osm.Block, i int) bool

// Nodes finds those that match, all of which lie in the boxes.
func (f *Finder) Nodes(ctx context.Context, boxes []osm.Box, match Match) (pbf.Want, error) {
	var cells []int64
	for _, box := range boxes {
		for row := cellOf(box.Min.Lat); row <= cellOf(box.Max.Lat); row++ {
			for column := cellOf(box.Min.Lon); column <= cellOf(box.Max.Lon); column++ {
				cells = append(cells, cellID(column, row))
			}
			if len(cells) > maxCells {
				return nil, nil
			}
		}
	}
	return f.find(ctx, osm.Node, match, func(l *Layer) ([]int, error) {
		if l.HasSmallBlocks() {
			return l.blocks(ctx, nodeInCell, cells)
		}
		all := make([]int, len(l.File.Layout()[osm.Node]))
		for n := range all {
			all[n] = n
		}
		return all, nil
	})
}

// Parents finds the ways or relations that match, all of which name one of the members.
// Of ids that differ only in their last six bits, one is enough.
func (f *Finder) Parents(ctx context.Context, of osm.Kind, members osm.IDs, match Match) (pbf.Want, error) {
	return f.find(ctx, of, match, func(l *Layer) (all []int, err error) {
		for kind, ids := range members {
			numbers, err := l.blocks(ctx, member(of, osm.Kind(kind)), ids)
			if err != nil {
				return nil, err
			}
			all = append(all, numbers...)
		}
		return distinct(all), nil
	})
}

// find wants a small block whole. A large one spans many small ones, so it is searched.
func (f *Finder) find(ctx context.Context, kind osm.Kind, match Match, candidates func(*Layer) ([]int, error)) (pbf.Want, error) {
	var found osm.IDRanges
	for _, l := range f.layers {
		numbers, err := candidates(l)
		if err != nil {
			return nil, err
		}
		var blocks osm.IDRanges
		for _, n := range numbers {
			extent := l.File.Layout()[kind][n]
			blocks[kind] = append(blocks[kind], osm.IDRange{First: extent.First, Last: extent.Last})
		}
		if !l.HasSmallBlocks() {
			if blocks, err = search(ctx, l.File, kind, wantOf(blocks, kind), match); err != nil {
				return nil, err
			}
		}
		found = found.Union(blocks)
	}
	return wantOf(found, kind), nil
}

func search(ctx context.Context, file *pbf.File, kind osm.Kind, want pbf.Want, match Match) (found osm.IDRanges, err error) {
	err = file.Scan(ctx, kind, pbf.Shape, want, func(block *osm.Block) func() error {
		var ids osm.IDRanges
		for i, id := range block.IDs {
			if match(block, i) {
				ids.Add(kind, id)
			}
		}
		return func() error { found[kind] = append(found[kind], ids[kind]...); return nil }
	})
	return found, err
}

func wantOf(ids osm.IDRanges, kind osm.Kind) pbf.Want {
	return func(first, last int64) bool { return ids.HasAny(kind, first, last) }
}
