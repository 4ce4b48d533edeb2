// Package layer reads a stack of sorted PBF files as if it were one: a source
// at the bottom, and batches of later changes above it.
//
// Of several versions of an object the highest wins, and of equal ones that in
// the upper layer. An object whose winning version is a tombstone is absent.
//
// An index beside each file finds the blocks that hold an object or name it as
// a member. It is a cache: one that is missing, damaged or stale is rebuilt.
package layer

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"freshet/core/osm"
	"freshet/core/osm/pbf"
)

// Layer is a file that does not change, safe for concurrent use. One that is
// never closed is released by the collector, so a view may outlive its owner.
type Layer struct {
	File *pbf.File
	Summary

	index *index
}

// Summary is what indexing learns about a file.
type Summary struct {
	Objects int64
	Bounds  osm.Box   // of the nodes
	Newest  time.Time // of the objects; zero if they have no times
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
	index, err := openIndex(ctx, file, stamp{indexVersion, info.Size(), info.ModTime().UnixNano()}, indexPath)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("index a file: %w", err), file.Close())
	}
	file.SetLayout(index.Layout)
	return &Layer{File: file, Summary: index.Summary, index: index}, nil
}

// Close releases the file and its index.
func (l *Layer) Close() error { return errors.Join(l.File.Close(), l.index.close()) }

// Objects returns how many objects the layers hold, counting every version.
func Objects(layers []*Layer) (objects int64) {
	for _, layer := range layers {
		objects += layer.Objects
	}
	return objects
}
