package change

import (
	"slices"
	"sync"

	"freshet/core/osm"
	"freshet/core/osm/feature"
)

const (
	// Ids that differ only in so many low bits share a bucket. They were mostly uploaded together.
	bucketShift = 6
	// generationBuckets is 64 MB. References holds two generations at most.
	generationBuckets = 16 << 20
)

// shapeMembers returns what an object's geometry is made of: a way's nodes, or an area's ways.
func shapeMembers(block *osm.Block, i int) (ids []int64) {
	if block.Kind == osm.Way {
		return block.RefsOf(i)
	} else if block.Kind == osm.Node || !feature.IsArea(block, i) {
		return nil
	}
	members, kinds, _ := block.MembersOf(i)
	for n, id := range members {
		if kinds[n] == osm.Way {
			ids = append(ids, id)
		}
	}
	return ids
}

// buckets is a sorted set that stands for some ids, and for a few others.
type buckets []uint32

func bucketsOf(ids []int64) (set buckets) {
	for _, id := range ids {
		if bucket := uint32(id >> bucketShift); len(set) == 0 || set[len(set)-1] != bucket {
			set = append(set, bucket)
		}
	}
	return slices.Clone(osm.Distinct(set))
}

func (b buckets) meets(other buckets) bool {
	if len(b) > len(other) {
		b, other = other, b
	}
	return slices.ContainsFunc(b, func(bucket uint32) bool {
		_, found := slices.BinarySearch(other, bucket)
		return found
	})
}

// blockKey tells a block by its content, so it holds in every version that shares the block.
type blockKey struct {
	kind        osm.Kind
	first, last int64
	size        int32
	checksum    uint32
}

// References remembers which members each block names, so that finding the ways of a moved
// node reads only the blocks that are new or may hold one. The zero value is ready, and safe
// for concurrent use.
type References struct {
	mu           sync.Mutex
	young, older map[blockKey]buckets // what is not asked for during a generation is forgotten
	size         int                  // of young
}

func (r *References) of(key blockKey, read func() (*osm.Block, error)) (buckets, error) {
	r.mu.Lock()
	set, isYoung := r.young[key]
	older, isOlder := r.older[key]
	r.mu.Unlock()
	switch {
	case isYoung:
		return set, nil
	case isOlder:
		set = older
	default:
		block, err := read()
		if err != nil {
			return nil, err
		}
		var ids []int64
		for i := range block.IDs {
			ids = append(ids, shapeMembers(block, i)...)
		}
		set = bucketsOf(ids)
	}
	r.remember(key, set)
	return set, nil
}

func (r *References) remember(key blockKey, set buckets) {
	const entry = 20 // the map's own memory, counted in buckets
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.young == nil || r.size > generationBuckets {
		r.young, r.older, r.size = map[blockKey]buckets{}, r.young, 0
	}
	r.young[key], r.size = set, r.size+len(set)+entry
}
