package feed

import (
	"encoding/binary"
	"io"
	"slices"

	"freshet/core/osm"
	"freshet/core/osm/osc"
)

// readBatch is how many objects of a diff are in memory at once.
const readBatch = 256

// Deletes lists the deletes of one diff, at a few bytes each, since a change of
// area can make millions.
type Deletes []deleteRun

// deleteRun is some deletes of one kind, by rising id.
type deleteRun struct {
	kind        osm.Kind
	first, last int64
	packed      []byte // varints: id, version and time, each less the one before
}

// ReadDeletes reads a diff that Diff wrote.
func ReadDeletes(diff io.Reader) (deletes Deletes, err error) {
	err = osc.Read(diff, readBatch, func(batch osm.Batch) error {
		for _, block := range batch {
			if run := packDeletes(block); run.packed != nil {
				deletes = append(deletes, run)
			}
		}
		return nil
	})
	return deletes, err
}

func packDeletes(b *osm.Block) deleteRun {
	run := deleteRun{kind: b.Kind}
	var previous [3]int64
	for i, id := range b.IDs {
		if !b.Deleted[i] {
			continue
		}
		if run.packed == nil {
			run.first = id
		}
		values := [3]int64{id, int64(b.Versions[i]), b.Times[i]}
		for n, value := range values {
			run.packed = binary.AppendVarint(run.packed, value-previous[n])
		}
		run.last, previous = id, values
	}
	return run
}

func (r deleteRun) each(visit func(id int64, s rank)) {
	var values [3]int64
	for rest := r.packed; len(rest) > 0; {
		for n := range values {
			delta, size := binary.Varint(rest)
			values[n], rest = values[n]+delta, rest[size:]
		}
		visit(values[0], rank{int32(values[1]), values[2]})
	}
}

// lastDeletes returns the latest delete of each of the sorted ids.
func lastDeletes(diffs []Deletes, kind osm.Kind, ids []int64) []rank {
	if len(ids) == 0 {
		return nil
	}
	last := make([]rank, len(ids))
	for _, deletes := range diffs {
		for _, run := range deletes {
			if run.kind != kind {
				continue
			}
			if from, _ := slices.BinarySearch(ids, run.first); from == len(ids) || ids[from] > run.last {
				continue
			}
			run.each(func(id int64, s rank) {
				if i, found := slices.BinarySearch(ids, id); found {
					last[i] = later(last[i], s)
				}
			})
		}
	}
	return last
}
