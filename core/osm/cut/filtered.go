package cut

import (
	"maps"
	"slices"

	"freshet/core/osm"
	"freshet/core/osm/filter"
)

// filtered is the part of a cut that goes into the file: the objects that match a
// filter, and those of the cut that they name, directly or through others.
type filtered struct {
	filter *filter.Filter

	inFile      [3]idSet
	relations   idSet          // that match
	descendants map[int64]bool // of those relations, within the cut
}

// SetFilter narrows the file of a new selection. Nil leaves it whole. A narrowed file
// does not tell what is inside, so such a selection cannot be restored from it.
func (s *Selection) SetFilter(f *filter.Filter) {
	if f != nil {
		s.filtered = &filtered{filter: f}
	}
}

// IsFiltered reports whether the selection has a filter.
func (s *Selection) IsFiltered() bool { return s.filtered != nil }

// descend finds the descendants afresh, since counting reasons would keep a cycle of
// relations alive.
func (f *filtered) descend(s *Selection) {
	f.descendants = map[int64]bool{}
	front := slices.DeleteFunc(slices.Collect(maps.Keys(s.children)), func(id int64) bool { return !f.relations.has(id) })
	for len(front) > 0 {
		parent := front[len(front)-1]
		front = front[:len(front)-1]
		for _, id := range s.children[parent] {
			if !f.descendants[id] && s.holds(osm.Relation, id) {
				f.descendants[id], front = true, append(front, id)
			}
		}
	}
}

func (f *filtered) bordersOfFile(borders map[int64]idList) idSet {
	var nodes idList
	for way, border := range borders {
		if f.inFile[osm.Way].has(way) {
			nodes = append(nodes, border...)
		}
	}
	return idSet{words: nodes.compact()}
}

// keep returns the objects of the spans that match or are named.
func (f *filtered) keep(spans osm.Spans, named func(id int64) bool) (kept osm.Spans) {
	var block *osm.Block
	var matcher *filter.Matcher
	for _, span := range spans {
		if span.Block != block {
			block, matcher = span.Block, f.filter.For(span.Block)
		}
		for i := span.From; i < span.To; i++ {
			if named(block.IDs[i]) || matcher.Matches(i) {
				kept.Add(block, i, i+1)
			}
		}
	}
	return kept
}

func noneNamed(int64) bool { return false }

func idsOf(spans osm.Spans) (ids idList) {
	for _, span := range spans {
		for _, id := range span.IDs() {
			ids.add(id)
		}
	}
	return ids
}

// namedBy returns the nodes and ways that the objects name.
func namedBy(spans osm.Spans) (named [2]idList) {
	add := func(kind osm.Kind, id int64) bool {
		if kind != osm.Relation {
			named[kind].add(id)
		}
		return false
	}
	for _, span := range spans {
		for i := span.From; i < span.To && span.Block.Kind != osm.Node; i++ {
			span.Block.AnyRef(i, add)
		}
	}
	return [...]idList{named[osm.Node].compact(), named[osm.Way].compact()}
}
