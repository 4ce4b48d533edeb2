// Package cut selects the objects of an area as osmium's extract command does,
// and keeps that selection current as the data changes.
//
// An object is inside if it is a node in the area, a way with such a node, or a
// relation with such a node or way as a member. A cut holds what is inside, all
// nodes of its ways, and all ancestors of its relations. The smart strategy adds
// the member nodes and ways of the multipolygons that are inside. What is held
// only for completeness attracts nothing further. A filter then narrows the file
// as osmium's tags-filter command does.
//
// Updating a selection gives exactly what cutting afresh would.
package cut

import (
	"maps"
	"slices"

	"freshet/core/osm"
)

// Area is the shape to cut out.
type Area interface {
	Contains(osm.Point) bool
	Boxes() []osm.Box // together they hold the area
}

// Selection knows which objects a cut holds, and why. After an error it is
// half-changed, and must be thrown away.
type Selection struct {
	area           Area
	completedTypes []string
	filtered       *filtered // nil if the file holds the whole cut

	inside    [3]idSet
	ancestors map[int64]bool    // relations held that are not inside
	children  map[int64][]int64 // of each relation held: the relations among its members

	borders  map[int64]idList // of each way held: its nodes that are not inside
	wayNodes uses             // by borders

	multipolygons map[int64]members // and other completed relations that are inside
	members       [2]uses           // by multipolygons

	missing [2]map[int64]bool // of wayNodes and members: those that the data lacks
	kept    [3]idSet          // held whatever the area
}

// members is a relation's member nodes and member ways.
type members [2][]int64

// uses counts the reasons to hold each object. Most have only one.
type uses struct {
	idSet
	further map[int64]int32
}

func newUses() uses { return uses{further: map[int64]int32{}} }

func (u *uses) replace(before, after []int64) {
	for _, id := range after {
		if !u.set(id, true) {
			u.further[id]++
		}
	}
	for _, id := range before {
		if n := u.further[id]; n == 0 {
			u.set(id, false)
		} else {
			setOrDelete(u.further, id, n-1, n > 1)
		}
	}
}

// NewSelection returns a selection that Cut or Restore has yet to fill.
func NewSelection(area Area, strategy Strategy) *Selection {
	return &Selection{
		area: area, completedTypes: strategy.CompletedTypes(),
		ancestors: map[int64]bool{}, children: map[int64][]int64{},
		borders: map[int64]idList{}, wayNodes: newUses(), missing: [2]map[int64]bool{{}, {}},
		multipolygons: map[int64]members{}, members: [2]uses{newUses(), newUses()},
	}
}

// MissingNodes counts the nodes that the file's ways use and the data lacks.
func (s *Selection) MissingNodes() (count int) {
	used := s.wayNodes.idSet
	if s.filtered != nil && len(s.missing[osm.Node]) > 0 {
		used = s.filtered.bordersOfFile(s.borders)
	}
	for id := range s.missing[osm.Node] {
		if used.has(id) {
			count++
		}
	}
	return count
}

// Missing returns the objects that the cut needs for completeness and the data lacks.
func (s *Selection) Missing() (ids osm.IDs) {
	for kind, missing := range s.missing {
		ids[kind] = slices.Sorted(maps.Keys(missing))
	}
	return ids
}

// Attracts reports whether the cut holds an object's parents along with it.
func (s *Selection) Attracts(kind osm.Kind, id int64) bool {
	return s.inside[kind].has(id) || kind == osm.Relation && s.ancestors[id]
}

// completes reports whether a way or a multipolygon of the cut needs a node or way.
func (s *Selection) completes(kind osm.Kind, id int64) bool {
	return kind != osm.Relation && (s.members[kind].has(id) || kind == osm.Node && s.wayNodes.has(id))
}

// holds reports whether the cut holds an object, provided that it exists.
func (s *Selection) holds(kind osm.Kind, id int64) bool {
	return s.Attracts(kind, id) || s.completes(kind, id)
}

// attracting returns all the ids of which Attracts is true.
func (s *Selection) attracting(kind osm.Kind) idSet {
	ids := s.inside[kind].clone()
	if kind == osm.Relation {
		addKeys(&ids, s.ancestors)
	}
	return ids
}

// held returns all the ids of which holds is true, and those that are kept.
func (s *Selection) held(kind osm.Kind) idSet {
	held := s.attracting(kind)
	held.addAll(s.kept[kind])
	if kind == osm.Relation {
		return held
	}
	held.addAll(s.members[kind].idSet)
	if kind == osm.Node {
		held.addAll(s.wayNodes.idSet)
	}
	return held
}

// isInside is the test that makes a way or a relation inside by one member.
func (s *Selection) isInside(kind osm.Kind, id int64) bool {
	return kind != osm.Relation && s.inside[kind].has(id)
}

// setBorder records a way's distinct nodes that are not inside, and returns the old ones.
func (s *Selection) setBorder(way int64, nodes []int64) []int64 {
	before := s.borders[way].ids()
	s.wayNodes.replace(before, nodes)
	setOrDelete(s.borders, way, listOf(nodes), len(nodes) > 0)
	return before
}

// setMembers records the members to complete for a relation, and returns the old ones.
func (s *Selection) setMembers(relation int64, after members) members {
	before := s.multipolygons[relation]
	for kind := range s.members {
		s.members[kind].replace(before[kind], after[kind])
	}
	setOrDelete(s.multipolygons, relation, after, len(after[osm.Node])+len(after[osm.Way]) > 0)
	return before
}

// toComplete returns the members that relation i, which is inside, brings along.
func (s *Selection) toComplete(block *osm.Block, i int) members {
	if !slices.ContainsFunc(s.completedTypes, func(name string) bool { return block.HasTag(i, "type", name) }) {
		return members{}
	}
	return members{membersOfKind(block, i, osm.Node), membersOfKind(block, i, osm.Way)}
}

func membersOfKind(block *osm.Block, i int, kind osm.Kind) []int64 {
	var found []int64
	ids, kinds, _ := block.MembersOf(i)
	for n, id := range ids {
		if kinds[n] == kind {
			found = append(found, id)
		}
	}
	return found
}

// climb finds the relations that are not inside, but are ancestors of some that
// are. parentsOf may list a parent twice.
func (s *Selection) climb(front []int64, parentsOf func([]int64) ([]int64, error)) (map[int64]bool, error) {
	ancestors := map[int64]bool{}
	for len(front) > 0 {
		parents, err := parentsOf(front)
		if err != nil {
			return nil, err
		}
		front = nil
		for _, id := range parents {
			if !ancestors[id] && !s.inside[osm.Relation].has(id) {
				ancestors[id], front = true, append(front, id)
			}
		}
	}
	return ancestors, nil
}

// parentMap maps each relation to those that have it as a member.
type parentMap map[int64][]int64

func newParentMap(children map[int64][]int64) parentMap {
	f := parentMap{}
	for parent, ids := range children {
		f.add(parent, ids)
	}
	return f
}

func (f parentMap) add(parent int64, children []int64) {
	for _, child := range children {
		f[child] = append(f[child], parent)
	}
}

func (f parentMap) parentsOf(ids []int64) ([]int64, error) {
	var parents []int64
	for _, id := range ids {
		parents = append(parents, f[id]...)
	}
	return parents, nil
}

func setOrDelete[V any](m map[int64]V, id int64, value V, set bool) {
	if set {
		m[id] = value
	} else {
		delete(m, id)
	}
}
