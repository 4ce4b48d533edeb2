package cut

import (
	"iter"
	"math/bits"
	"slices"

	"freshet/core/osm/pbf"
)

// mask has a bit for each selection of a pass.
type mask uint64

func (m mask) each() iter.Seq[int] {
	return func(yield func(int) bool) {
		for m != 0 && yield(bits.TrailingZeros64(uint64(m))) {
			m &= m - 1
		}
	}
}

// census answers, with one lookup, which of up to 64 sets hold an id. It is an
// open hash table that keeps neighbouring words in one cache line, since a map
// spends a tenth of a large cut on cache misses.
type census struct {
	slots []entry // a power of two, at most half full
	more  []entry // of the further sets that share a word; entry 0 is unused
	keys  []int64
}

// entry is one set's word. An empty slot has no bits.
type entry struct {
	word
	next int32
	set  uint8
}

func newCensus(sets []idSet) *census {
	words := 0
	for _, set := range sets {
		words += len(set)
	}
	c := &census{slots: make([]entry, 8<<bits.Len(uint(words/4))), more: make([]entry, 1)}
	for n, set := range sets {
		for key, bits := range set {
			slot, next := c.slot(key), int32(0)
			if slot.bits == 0 {
				c.keys = append(c.keys, key)
			} else {
				next, c.more = int32(len(c.more)), append(c.more, *slot)
			}
			*slot = entry{word{key, bits}, next, uint8(n)}
		}
	}
	return c
}

// slot returns the place of a key, or the empty one where it would go.
func (c *census) slot(key int64) *entry {
	const golden = 0x9e3779b97f4a7c15
	for i := uint64(key>>2)*golden>>32 + uint64(key&3); ; i++ {
		if slot := &c.slots[i&uint64(len(c.slots)-1)]; slot.key == key || slot.bits == 0 {
			return slot
		}
	}
}

// want lets a scan skip the blocks that hold no id of any set.
func (c *census) want() pbf.Want {
	slices.Sort(c.keys)
	return func(first, last int64) bool {
		i, _ := slices.BinarySearch(c.keys, first>>wordShift)
		return i < len(c.keys) && c.keys[i] <= last>>wordShift
	}
}

// probe asks a census, and saves the lookup when an id is near the last one.
type probe struct {
	census *census
	key    int64
	slot   *entry
}

func (c *census) probe() probe { return probe{c, 0, c.slot(0)} }

func (p *probe) holders(id int64) (holders mask) {
	if id>>wordShift != p.key {
		p.key, p.slot = id>>wordShift, p.census.slot(id>>wordShift)
	}
	for e := p.slot; ; e = &p.census.more[e.next] {
		if holders |= mask(e.bits>>(id&63)&1) << (e.set & 63); e.next == 0 {
			return holders
		}
	}
}
