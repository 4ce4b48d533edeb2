package cut

import (
	"cmp"
	"iter"
	"maps"
	"slices"
)

// idSet keeps 64 neighbouring ids in a word. An area's ids come in runs, so it
// takes a few bytes an id however high they are. The zero value is empty.
type idSet struct {
	words  []word           // by key; some may have become empty
	recent map[int64]uint64 // words that are yet to be sorted in, since that moves all the others
}

const wordShift = 6

func bit(id int64) uint64 { return 1 << (id & 63) }

// search is written out because it is the inner loop of an update.
func (s *idSet) search(key int64) (i int, found bool) {
	for high := len(s.words); i < high; {
		if middle := int(uint(i+high) >> 1); s.words[middle].key < key {
			i = middle + 1
		} else {
			high = middle
		}
	}
	return i, i < len(s.words) && s.words[i].key == key
}

func (s *idSet) word(key int64) uint64 {
	if i, found := s.search(key); found {
		return s.words[i].bits
	}
	return s.recent[key]
}

func (s *idSet) setWord(key int64, bits uint64) {
	switch i, found := s.search(key); {
	case found:
		s.words[i].bits = bits
	case i == len(s.words) && s.recent == nil:
		s.words = append(s.words, word{key, bits})
	case s.recent == nil:
		s.recent = map[int64]uint64{key: bits}
	default:
		s.recent[key] = bits
		if len(s.recent) > 64+len(s.words)/8 {
			*s = s.clone()
		}
	}
}

func (s *idSet) has(id int64) bool { return s.word(id>>wordShift)&bit(id) != 0 }

// all yields the words that are not empty, by key.
func (s *idSet) all() iter.Seq[word] {
	return func(yield func(word) bool) {
		words, recent := s.words, slices.Sorted(maps.Keys(s.recent))
		for len(words)+len(recent) > 0 {
			var next word
			if len(recent) == 0 || len(words) > 0 && words[0].key < recent[0] {
				next, words = words[0], words[1:]
			} else {
				next, recent = word{recent[0], s.recent[recent[0]]}, recent[1:]
			}
			if next.bits != 0 && !yield(next) {
				return
			}
		}
	}
}

// size is at least the number of words.
func (s *idSet) size() int { return len(s.words) + len(s.recent) }

func (s *idSet) clone() idSet {
	return idSet{words: slices.AppendSeq(make([]word, 0, s.size()), s.all())}
}

// set adds or removes an id, and reports whether that changed the set.
func (s *idSet) set(id int64, present bool) bool {
	bits := s.word(id >> wordShift)
	changes := bits&bit(id) != 0 != present
	if changes {
		s.setWord(id>>wordShift, bits^bit(id))
	}
	return changes
}

func (s *idSet) merge(list idList) {
	for _, w := range list {
		if n := len(s.words); s.recent == nil && (n == 0 || s.words[n-1].key < w.key) { // as in a scan
			s.words = append(s.words, w)
		} else {
			s.setWord(w.key, s.word(w.key)|w.bits)
		}
	}
}

func (s *idSet) addAll(other idSet) { s.merge(slices.Collect(other.all())) }

// meets reports whether two sets have an id in common.
func (s *idSet) meets(other *idSet) bool {
	for a, b := s.words, other.words; len(a) > 0 && len(b) > 0; {
		if a[0].key > b[0].key {
			a, b = b, a
		}
		if a[0].key == b[0].key && a[0].bits&b[0].bits != 0 {
			return true
		}
		a = a[1:]
	}
	return s.meetsRecent(other) || other.meetsRecent(s)
}

func (s *idSet) meetsRecent(other *idSet) bool {
	for key, bits := range other.recent {
		if s.word(key)&bits != 0 {
			return true
		}
	}
	return false
}

func (s *idSet) sorted() []int64 { return idList(slices.Collect(s.all())).ids() }

func addKeys[V any](s *idSet, m map[int64]V) {
	for id := range m {
		s.set(id, true)
	}
}

// idList gathers ids for merging into a set. Rising ones take the least room.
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

func listOf(ids []int64) (l idList) {
	for _, id := range ids {
		l.add(id)
	}
	return slices.Clone(l) // which has less room to spare
}

func (l idList) ids() (ids []int64) {
	for _, w := range l {
		for n := range mask(w.bits).each() {
			ids = append(ids, w.key<<wordShift|int64(n))
		}
	}
	return ids
}

// compact sorts the list in place, and joins the words that have the same key.
func (l idList) compact() idList {
	slices.SortFunc(l, func(a, b word) int { return cmp.Compare(a.key, b.key) })
	joined := l[:0]
	for _, w := range l {
		if n := len(joined); n > 0 && joined[n-1].key == w.key {
			joined[n-1].bits |= w.bits
		} else {
			joined = append(joined, w)
		}
	}
	return joined
}
