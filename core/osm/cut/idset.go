package cut

import (
	"iter"
	"maps"
	"math/bits"
	"slices"

	"freshet/core/osm/pbf"
)

// idSet keeps 64 neighbouring ids in a word. An area's ids come in runs, so it
// takes a few bytes an id however high they are.
type idSet map[int64]uint64

const wordShift = 6

func bit(id int64) uint64 { return 1 << (id & 63) }

func (s idSet) has(id int64) bool { return s[id>>wordShift]&bit(id) != 0 }

func (s idSet) clone() idSet { return maps.Clone(s) }

// set adds or removes an id, and reports whether that changed the set.
func (s idSet) set(id int64, present bool) bool {
	if s.has(id) == present {
		return false
	}
	word := s[id>>wordShift] ^ bit(id)
	setOrDelete(s, id>>wordShift, word, word != 0)
	return true
}

func (s idSet) merge(list idList) {
	for _, word := range list {
		s[word.key] |= word.bits
	}
}

func addKeys[V any](s idSet, m map[int64]V) {
	for id := range m {
		s[id>>wordShift] |= bit(id)
	}
}

// idList gathers rising ids for merging into a set.
type idList []word

type word struct {
	key  int64
	bits uint64
}

func (l *idList) add(id int64) {
	if n := len(*l); n > 0 && (*l)[n-1].key == id>>wordShift {
		(*l)[n-1].bits |= bit(id)
	} else {
		*l = append(*l, word{id >> wordShift, bit(id)})
	}
}

// mask has a bit for each selection of a pass.
type mask uint64

func (m mask) each() iter.Seq[int] {
	return func(yield func(int) bool) {
		for m != 0 && yield(bits.TrailingZeros64(uint64(m))) {
			m &= m - 1
		}
	}
}

// census answers, with one lookup, which of up to 64 sets hold an id.
type census struct {
	heads   map[int64]int32 // by key of a word: the first of its entries
	entries []entry         // entry 0 ends every chain
}

type entry struct {
	bits uint64
	next int32
	set  uint8
}

func newCensus(sets []idSet) *census {
	size := 0
	for _, set := range sets {
		size = max(size, len(set))
	}
	c := &census{heads: make(map[int64]int32, size), entries: make([]entry, 1, size+1)}
	for n, set := range sets {
		for key, bits := range set {
			c.entries = append(c.entries, entry{bits, c.heads[key], uint8(n)})
			c.heads[key] = int32(len(c.entries) - 1)
		}
	}
	return c
}

// want lets a scan skip the blocks that hold no id of any set.
func (c *census) want() pbf.Want {
	keys := slices.Sorted(maps.Keys(c.heads))
	return func(first, last int64) bool {
		i, _ := slices.BinarySearch(keys, first>>wordShift)
		return i < len(keys) && keys[i] <= last>>wordShift
	}
}

// probe asks a census, and saves the lookup when an id is near the last one.
type probe struct {
	census *census
	key    int64
	head   int32
}

func (c *census) probe() probe { return probe{c, 0, c.heads[0]} }

func (p *probe) holders(id int64) (holders mask) {
	if id>>wordShift != p.key {
		p.key, p.head = id>>wordShift, p.census.heads[id>>wordShift]
	}
	for n := p.head; n != 0; {
		e := &p.census.entries[n]
		holders, n = holders|mask(e.bits>>(id&63)&1)<<(e.set&63), e.next
	}
	return holders
}
