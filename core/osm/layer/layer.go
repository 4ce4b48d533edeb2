// Package layer reads a stack of sorted PBF files as if it were one: a source
// at the bottom, and batches of later changes above it.
//
// Of several versions of an object the highest wins, and of equal ones that in
// the upper layer. An object whose winning version is a tombstone is absent. A file
// marked as a patch first changes the one below it, and hides nothing in any other.
//
// An index beside each file finds the blocks that hold an object or name it as
// a member, and in a file of small blocks those with nodes at a place. It is a cache:
// one that is missing, damaged or stale is rebuilt.
package layer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"freshet/core/osm"
	"freshet/core/osm/pbf"
)

// Layer is a file that does not change, safe for concurrent use. One that is
// never closed is released by the collector, so a view may outlive its owner.
type Layer struct {
	File *pbf.File
	Summary

	indexPath  string
	index      atomic.Pointer[index]
	rebuilding sync.Mutex
}

// Summary is what indexing learns about a file.
type Summary struct {
	Objects int64
	Bounds  osm.Box   // of the nodes
	Newest  time.Time // of the objects, but for those dated in the future; zero if they have no times
}

// Open opens a PBF file with the index at indexPath, which it builds if need be.
func Open(ctx context.Context, path, indexPath string) (*Layer, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	file, err := pbf.Open(path)
	if err != nil {
		return nil, err
	}
	index, err := openIndex(ctx, file, fileIdentity{indexVersion, info.Size(), info.ModTime().UnixNano()}, indexPath)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("index a file: %w", err), file.Close())
	}
	file.SetLayout(index.Layout)
	l := &Layer{File: file, Summary: index.Summary, indexPath: indexPath}
	l.index.Store(index)
	return l, nil
}

// blocks asks the index. Damage to its entries shows only when they are read, so
// this is where such an index is rebuilt.
func (l *Layer) blocks(ctx context.Context, r role, ids []int64) ([]int, error) {
	if r < nodeInWay && l.HasSmallBlocks() {
		return blocksHolding(l.File.Layout()[r], ids), nil
	}
	x := l.index.Load()
	numbers, err := x.blocks(r, ids)
	if err == nil {
		return numbers, nil
	}
	l.rebuilding.Lock()
	defer l.rebuilding.Unlock()
	if l.index.Load() == x {
		sound, err := buildIndex(ctx, l.File, x.Stamp, l.indexPath)
		if err != nil {
			return nil, fmt.Errorf("rebuild a damaged index: %w", err)
		}
		l.index.Store(sound)
	}
	return l.index.Load().blocks(r, ids)
}

// HasSmallBlocks reports whether the file is made for reading a small part of it.
func (l *Layer) HasSmallBlocks() bool { return l.File.Header.BlockObjects > 0 }

// blocksHolding returns the numbers of the blocks whose ranges hold any of the sorted ids.
func blocksHolding(extents []pbf.Extent, ids []int64) (numbers []int) {
	for n := 0; len(ids) > 0; n++ {
		skipped, _ := slices.BinarySearchFunc(extents[n:], ids[0], func(e pbf.Extent, id int64) int { return cmp.Compare(e.Last, id) })
		if n += skipped; n == len(extents) {
			break
		}
		before, _ := slices.BinarySearch(ids, extents[n].First)
		if ids = ids[before:]; len(ids) > 0 && ids[0] <= extents[n].Last {
			numbers = append(numbers, n)
		}
	}
	return numbers
}

// Close releases the file and its index.
func (l *Layer) Close() error { return errors.Join(l.File.Close(), l.index.Load().close()) }

// Objects returns how many objects the layers hold, counting every version.
func Objects(layers []*Layer) (objects int64) {
	for _, layer := range layers {
		objects += layer.Objects
	}
	return objects
}
