// Package changes says what differs between an extract's versions: object by object on
// demand, and as totals by theme that are stored for each version.
//
// Both come from the current file and the records since, and need no source.
package changes

import (
	"context"
	"errors"
	"math"

	"github.com/dustin/go-humanize"

	"freshet/core/extract/internal/artifact"
	"freshet/core/fault"
	"freshet/core/osm/change"
)

// Reader compares versions. It is safe for concurrent use.
type Reader struct {
	Files    *artifact.Store
	excerpts change.Excerpts
}

// Pause is called between small pieces of work, which ends if it fails.
type Pause = func(context.Context) error

// Compare lists the changes from one version to a later one.
func (r *Reader) Compare(ctx context.Context, id, from, to int64, pause Pause) (*change.List, error) {
	versions, err := r.Files.Between(ctx, id, from, to, math.MaxInt32)
	if err != nil {
		return nil, err
	}
	step, err := r.step(ctx, id, versions, pause)
	if err != nil {
		return nil, err
	}
	state, file, err := r.open(ctx, id, to, pause)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return state.Compare(ctx, step)
}

func (r *Reader) step(ctx context.Context, id int64, versions []artifact.Version, pause Pause) (change.Step, error) {
	if touched := objectsIn(versions); touched > change.MaxObjects {
		return change.Step{}, fault.New(fault.TooLarge, "%s objects were changed in between, and at most %s can be listed; choose versions that are closer",
			humanize.Comma(touched), humanize.Comma(change.MaxObjects))
	}
	return r.Files.ReadStep(ctx, id, versions, pause)
}

func objectsIn(versions []artifact.Version) (objects int64) {
	for _, v := range versions {
		objects += v.Changes()
	}
	return objects
}

// open returns the objects of a version, and the file to close afterwards. That is the current
// one with the records since undone in memory, unless those are too many.
func (r *Reader) open(ctx context.Context, id, number int64, pause Pause) (*change.State, *artifact.File, error) {
	file, err := r.Files.OpenObjects(ctx, id, 0)
	if err != nil {
		return nil, nil, err
	}
	later, err := r.Files.Between(ctx, id, number, file.Version.Number, math.MaxInt32)
	if err == nil && objectsIn(later) > change.MaxObjects {
		_ = file.Close() // only read from
		if file, err = r.Files.OpenObjects(ctx, id, number); err != nil {
			return nil, nil, err
		}
		later = nil
	}
	undo, undoErr := r.Files.ReadStep(ctx, id, later, pause)
	data, dataErr := file.Comparable(ctx)
	if err = errors.Join(err, undoErr, dataErr); err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	state := change.NewState(data, &r.excerpts, pause)
	state.Undo(undo)
	return state, file, nil
}
