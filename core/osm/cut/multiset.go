package cut

import (
	"cmp"
	"iter"
	"math"
	"math/bits"
	"slices"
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

// multiSet answers, with one lookup, which of up to 64 sets hold an id. Lookups
// mostly come in order or near each other, so sorted words under a small
// directory stay in the CPU's cache where a hash table does not.
type multiSet struct {
	entries []entry // by key
	starts  []int32 // for each stretch of keys, its first entry
	shift   uint    // turns a key into a stretch
}

// entry is one set's word.
type entry struct {
	word
	set uint8
}

func newMultiSet(sets []idSet) *multiSet {
	words := 0
	for _, set := range sets {
		words += set.size()
	}
	c := &multiSet{entries: make([]entry, 0, words)}
	for n, set := range sets {
		for w := range set.all() {
			c.entries = append(c.entries, entry{w, uint8(n)})
		}
	}
	words = len(c.entries)
	slices.SortFunc(c.entries, func(a, b entry) int { return cmp.Compare(a.key, b.key) })
	if words > 0 {
		c.shift = uint(bits.Len64(uint64(max(0, c.entries[words-1].key)) / uint64(words+1024)))
	}
	for i, e := range c.entries {
		for len(c.starts) <= c.stretch(e.key) {
			c.starts = append(c.starts, int32(i))
		}
	}
	c.starts = append(c.starts, int32(words))
	return c
}

func (c *multiSet) stretch(key int64) int { return int(max(0, key) >> (c.shift & 63)) }

// from returns the entries whose keys are not below the given one.
func (c *multiSet) from(key int64) []entry {
	stretch := c.stretch(key)
	if stretch >= len(c.starts)-1 {
		return nil
	}
	low, high := c.starts[stretch], c.starts[stretch+1]
	for low < high { // by hand, to spare a call for each step
		if middle := low + (high-low)/2; c.entries[middle].key < key {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return c.entries[low:]
}

// wants is the pbf.Want that skips what no set holds.
func (c *multiSet) wants(first, last int64) bool {
	rest := c.from(first >> wordShift)
	return len(rest) > 0 && rest[0].key <= last>>wordShift
}

// probe asks a multiSet, and saves the lookup when an id is near the last one.
type probe struct {
	sets  *multiSet
	key   int64
	words []entry // with that key
}

func (c *multiSet) probe() probe { return probe{sets: c, key: math.MinInt64} }

// of returns a test for one of the sets, for use by one goroutine.
func (c *multiSet) of(set int) func(id int64) bool {
	p := c.probe()
	return func(id int64) bool { return p.holders(id)>>set&1 != 0 }
}

func (p *probe) holders(id int64) (holders mask) {
	if id>>wordShift != p.key {
		p.seek(id >> wordShift)
	}
	for i := range p.words {
		holders |= mask(p.words[i].bits>>(id&63)&1) << (p.words[i].set & 63)
	}
	return holders
}

func (p *probe) seek(key int64) {
	rest, n := p.sets.from(key), 0
	for n < len(rest) && rest[n].key == key {
		n++
	}
	p.key, p.words = key, rest[:n]
}
