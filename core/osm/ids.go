package osm

import (
	"cmp"
	"slices"
)

// IDs lists object ids by kind.
type IDs [3][]int64

// Len returns the number of ids of all kinds.
func (ids IDs) Len() int { return len(ids[Node]) + len(ids[Way]) + len(ids[Relation]) }

// Union returns the ids in either, sorted and each once.
func (ids IDs) Union(other IDs) IDs {
	for kind := range ids {
		ids[kind] = Distinct(ids[kind], other[kind])
	}
	return ids
}

// Distinct returns the values of all the lists, sorted and each once.
func Distinct[T cmp.Ordered](lists ...[]T) []T {
	values := slices.Concat(lists...)
	slices.Sort(values)
	return slices.Compact(values)
}

// IDRange is the ids from First to Last, both included.
type IDRange struct{ First, Last int64 }

// IDRanges is a set of objects, as sorted ranges by kind. OpenStreetMap gives out
// ids in order, so all that a day creates takes few ranges.
type IDRanges [3][]IDRange

// Add appends an id. Call Union before Has, unless the ids came in order.
func (r *IDRanges) Add(kind Kind, id int64) {
	if n := len(r[kind]); n > 0 && r[kind][n-1].Last+1 == id {
		r[kind][n-1].Last = id
	} else {
		r[kind] = append(r[kind], IDRange{id, id})
	}
}

// Union returns the objects in any of the sets, with ranges in order and joined.
func (r IDRanges) Union(others ...IDRanges) (union IDRanges) {
	for kind := range r {
		all := slices.Clone(r[kind])
		for _, other := range others {
			all = append(all, other[kind]...)
		}
		slices.SortFunc(all, func(a, b IDRange) int { return cmp.Compare(a.First, b.First) })
		for _, next := range all {
			if n := len(union[kind]); n > 0 && next.First-1 <= union[kind][n-1].Last {
				union[kind][n-1].Last = max(union[kind][n-1].Last, next.Last)
			} else {
				union[kind] = append(union[kind], next)
			}
		}
	}
	return union
}

// IDs lists those of a kind.
func (r IDRanges) IDs(kind Kind) (ids []int64) {
	for _, some := range r[kind] {
		for id := some.First; id <= some.Last; id++ {
			ids = append(ids, id)
		}
	}
	return ids
}

// Has reports whether the set holds an object.
func (r IDRanges) Has(kind Kind, id int64) bool { return r.HasAny(kind, id, id) }

// HasAny reports whether it holds any id from first to last.
func (r IDRanges) HasAny(kind Kind, first, last int64) bool {
	i, _ := slices.BinarySearchFunc(r[kind], first, func(r IDRange, id int64) int { return cmp.Compare(r.Last, id) })
	return i < len(r[kind]) && r[kind][i].First <= last
}
