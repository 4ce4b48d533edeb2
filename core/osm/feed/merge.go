package feed

import (
	"cmp"
	"context"
	"errors"
	"io"
	"iter"
	"os"
	"slices"

	"freshet/core/osm"
	"freshet/core/osm/osc"
)

// fanIn is how many diffs are read at once, each with half a megabyte of buffers.
const fanIn = 16

// Opener opens a diff when its turn comes.
type Opener func() (io.ReadCloser, error)

// Merge makes one diff of several that Diff wrote, given oldest first. It has
// the last entry for each object. Memory does not grow with the diffs: many are
// merged in stages, through files in dir. These have no name, nor has the result.
func Merge(ctx context.Context, dir string, diffs []Opener) (*os.File, error) {
	var inputs []*input
	for some := range slices.Chunk(diffs, partSize(len(diffs))) {
		open := some[0]
		if len(some) > 1 {
			open = func() (io.ReadCloser, error) { return Merge(ctx, dir, some) }
		}
		file, err := open()
		if err != nil {
			return nil, err
		}
		defer file.Close()
		in := newInput(file)
		defer in.stop()
		inputs = append(inputs, in)
	}
	out, err := os.CreateTemp(dir, "*.draft")
	if err != nil {
		return nil, err
	}
	if err = os.Remove(out.Name()); err == nil {
		err = mergeInputs(ctx, out, inputs)
	}
	if err == nil {
		_, err = out.Seek(0, io.SeekStart)
	}
	if err != nil {
		return nil, errors.Join(err, out.Close())
	}
	return out, nil
}

// partSize returns the least power of fanIn that divides n diffs into fanIn parts or fewer.
func partSize(n int) int {
	size := 1
	for size*fanIn < n {
		size *= fanIn
	}
	return size
}

func mergeInputs(ctx context.Context, file io.Writer, inputs []*input) error {
	out := osc.NewWriter(file)
	for ctx.Err() == nil {
		var winner *input
		for _, in := range inputs {
			if !in.fill() {
				if in.err != nil {
					return in.err
				}
				continue
			}
			switch order := in.compare(winner); {
			case order == 0:
				winner.i++
				winner = in
			case order < 0:
				winner = in
			}
		}
		if winner == nil {
			return out.Close()
		}
		// As on the planet, only a first version is a create. The writer knows a delete.
		action := osm.Modify
		if winner.block.Versions[winner.i] == 1 {
			action = osm.Create
		}
		if err := out.Write(action, winner.block, winner.i); err != nil {
			return err
		}
		winner.i++
	}
	return ctx.Err()
}

// input is a place in a sorted diff.
type input struct {
	block *osm.Block
	i     int
	err   error

	next func() (*osm.Block, bool)
	stop func()
}

func newInput(diff io.Reader) *input {
	in := &input{block: new(osm.Block)}
	in.next, in.stop = iter.Pull(func(yield func(*osm.Block) bool) {
		in.err = osc.Read(diff, readBatch, func(batch osm.Batch) error {
			for _, block := range batch {
				if !yield(block) {
					return context.Canceled
				}
			}
			return nil
		})
	})
	return in
}

// fill reports whether an entry is left.
func (in *input) fill() bool {
	for in.i == in.block.Len() {
		block, ok := in.next()
		if !ok {
			return false
		}
		in.block, in.i = block, 0
	}
	return true
}

// compare orders two inputs by their next objects. Nil comes last.
func (in *input) compare(other *input) int {
	if other == nil {
		return -1
	}
	return cmp.Or(cmp.Compare(in.block.Kind, other.block.Kind), cmp.Compare(in.block.IDs[in.i], other.block.IDs[other.i]))
}
