package cut

import "maps"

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
