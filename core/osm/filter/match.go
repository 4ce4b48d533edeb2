package filter

import (
	"slices"

	"freshet/core/osm"
)

// Matcher tests the objects of one block, which must have its tags and, but for nodes,
// its members. It is for one goroutine.
type Matcher struct {
	block       *osm.Block
	expressions []expression // that can match the block's kind
	keys        []keyState   // by string of the block
}

// keyState spares most tags every comparison: a block has few keys, and uses them often.
type keyState uint8

const (
	untested keyState = iota
	unwanted
	wanted
)

// For returns the matcher of a block. The filter must not be nil.
func (f *Filter) For(block *osm.Block) *Matcher {
	m := &Matcher{block: block}
	for _, e := range f.expressions {
		if e.kinds[block.Kind] || e.areas && block.Kind != osm.Node {
			m.expressions = append(m.expressions, e)
		}
	}
	if len(m.expressions) > 0 {
		m.keys = make([]keyState, block.Strings.Len())
	}
	return m
}

// CanMatch reports whether some object of a kind may match.
func (f *Filter) CanMatch(kind osm.Kind) bool {
	return len(f.For(&osm.Block{Kind: kind}).expressions) > 0
}

// Matches reports whether any expression matches object i.
func (m *Matcher) Matches(i int) bool {
	if len(m.expressions) == 0 {
		return false
	}
	for _, tag := range m.block.TagsOf(i) {
		if m.wantsKey(tag.Key) && m.matchesTag(i, tag) {
			return true
		}
	}
	return false
}

func (m *Matcher) wantsKey(key uint32) bool {
	if m.keys[key] == untested {
		m.keys[key] = unwanted
		if slices.ContainsFunc(m.expressions, func(e expression) bool { return e.key(m.block.Strings.At(key)) }) {
			m.keys[key] = wanted
		}
	}
	return m.keys[key] == wanted
}

func (m *Matcher) matchesTag(i int, tag osm.Tag) bool {
	key, value := m.block.Strings.At(tag.Key), m.block.Strings.At(tag.Value)
	for n := range m.expressions {
		if e := &m.expressions[n]; e.key(key) && e.value(value) != e.negated && (e.kinds[m.block.Kind] || m.isArea(i)) {
			return true
		}
	}
	return false
}

func (m *Matcher) isArea(i int) bool {
	if m.block.Kind == osm.Relation {
		return m.block.HasTag(i, "type", "multipolygon") || m.block.HasTag(i, "type", "boundary")
	}
	nodes := m.block.RefsOf(i)
	return len(nodes) >= 4 && nodes[0] == nodes[len(nodes)-1]
}
