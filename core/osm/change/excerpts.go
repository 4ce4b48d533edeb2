package change

import (
	"slices"
	"sync"

	"freshet/core/osm"
)

// generationBytes is half of what Excerpts holds at most.
const generationBytes = 16 << 20

// blockKey tells a block by its content, so it holds in every version that shares the block.
type blockKey struct {
	kind        osm.Kind
	first, last int64
	size        int32
	checksum    uint32
}

// excerpt is what a block has of the ids that were asked of it.
type excerpt struct {
	asked   []int64 // sorted
	objects *osm.Block
}

// Excerpts remembers the few objects of each block that comparisons have needed. Spans overlap, so
// the next one mostly needs the same, and decodes only the blocks that are new. The zero value is
// ready, and safe for concurrent use.
type Excerpts struct {
	mu           sync.Mutex
	young, older map[blockKey]excerpt // what is not asked for during a generation is forgotten
	bytes        int                  // of young
}

// of returns objects of a block, among them all that it has of the sorted ids. They must not be changed.
func (x *Excerpts) of(key blockKey, ids []int64, decode func() (*osm.Block, error)) (*osm.Block, error) {
	x.mu.Lock()
	known, isYoung := x.young[key]
	if !isYoung {
		known = x.older[key]
	}
	x.mu.Unlock()
	if slices.ContainsFunc(ids, func(id int64) bool { return !has(known.asked, id) }) {
		block, err := decode()
		if err != nil {
			return nil, err
		}
		known.asked = osm.Distinct(known.asked, ids)
		known.objects = pick(block, known.asked).Gather(key.kind)
	} else if isYoung {
		return known.objects, nil
	}
	x.remember(key, known)
	return known.objects, nil
}

func (x *Excerpts) remember(key blockKey, e excerpt) {
	const entryBytes = 500 // of the map's entry and an empty block
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.young == nil || x.bytes > generationBytes {
		x.young, x.older, x.bytes = map[blockKey]excerpt{}, x.young, 0
	}
	x.young[key], x.bytes = e, x.bytes+entryBytes+8*len(e.asked)+e.objects.Footprint()
}
