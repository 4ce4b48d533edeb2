package artifact

import (
	"context"
	"slices"

	"freshet/core/osm"
	"freshet/core/osm/pbf"
)

const (
	// A mass deletion takes at least so many objects, and so large a share of the file.
	fewestInMassDeletion, massDeletionShare = 50, 0.05

	idsPerLookup = 50_000
)

// planetEvents tells the objects that were created or deleted on the planet from those that only
// entered or left the file. Only the data that the file was cut from can, so a record keeps the result.
type planetEvents struct {
	next Next

	created, deleted osm.IDRanges
	deletions        int64

	kind       osm.Kind
	came, went []int64 // of that kind, and yet to be looked up
}

// add takes the changes in the order of a file.
func (e *planetEvents) add(ctx context.Context, c pbf.Change) error {
	block, i := c.Object()
	if block.Kind != e.kind || len(e.came)+len(e.went) >= idsPerLookup {
		if err := e.lookUp(ctx); err != nil {
			return err
		}
		e.kind = block.Kind
	}
	id, isRecent := block.IDs[i], block.Times[i] > e.next.EarlierTime.Unix()
	switch {
	case c.Action == osm.Delete:
		e.went = append(e.went, id)
	case c.Action == osm.Modify:
	case isRecent && block.Versions[i] == 1: // also if a source has taken it in since
		e.created.Add(e.kind, id)
	case isRecent || e.next.EarlierIsWhole:
		e.came = append(e.came, id)
	}
	return nil
}

func (e *planetEvents) lookUp(ctx context.Context) error {
	if len(e.came)+len(e.went) == 0 {
		return nil
	}
	existed, err := e.next.Data.LookupIn(ctx, e.next.Earlier, e.kind, e.came)
	if err != nil {
		return err
	}
	known, err := e.next.Data.LookupAll(ctx, e.kind, e.went)
	if err != nil {
		return err
	}
	for _, id := range without(e.came, existed.IDs) {
		e.created.Add(e.kind, id)
	}
	for _, id := range e.went {
		if i, isKnown := slices.BinarySearch(known.IDs, id); isKnown && known.Deleted[i] || !isKnown && !e.next.OtherSources {
			e.deleted.Add(e.kind, id)
			e.deletions++
		}
	}
	e.came, e.went = e.came[:0], e.went[:0]
	return nil
}

func without(ids, sorted []int64) []int64 {
	return slices.DeleteFunc(ids, func(id int64) bool {
		_, found := slices.BinarySearch(sorted, id)
		return found
	})
}

// massDeleted returns the deletions if they are unusually many, and else 0.
func (e *planetEvents) massDeleted() int64 {
	if e.deletions < fewestInMassDeletion || float64(e.deletions) < massDeletionShare*float64(e.next.Previous.Total()) {
		return 0
	}
	return e.deletions
}
