package model

import (
	"maps"
	"slices"

	"freshet/core/osm"
)

// Cut returns what osmium's complete_ways strategy, or its smart one, keeps of
// the world.
func (w World) Cut(contains func(osm.Point) bool, smart bool) World {
	inside := w.where(osm.Node, func(o Object) bool { return contains(o.Point) })
	maps.Copy(inside, w.where(osm.Way, inside.holdsMemberOf))
	relations := w.where(osm.Relation, inside.holdsMemberOf)

	out := maps.Clone(inside)
	for _, o := range relations {
		if smart && slices.Contains(o.Tags, [2]string{"type", "multipolygon"}) {
			w.addMembers(out, o)
		}
	}
	for _, way := range out.where(osm.Way, func(Object) bool { return true }) {
		w.addMembers(out, way)
	}
	for size := -1; size != len(relations); {
		size = len(relations)
		maps.Copy(relations, w.where(osm.Relation, relations.holdsMemberOf))
	}
	maps.Copy(out, relations)
	return out
}

// MissingNodes counts the nodes that the world's ways use and that it lacks.
func (w World) MissingNodes() int {
	missing := map[Key]bool{}
	for _, o := range w {
		for _, member := range o.Members {
			if _, ok := w[member.Key]; !ok && o.Kind == osm.Way {
				missing[member.Key] = true
			}
		}
	}
	return len(missing)
}

func (w World) where(kind osm.Kind, accept func(Object) bool) World {
	found := World{}
	for key, o := range w {
		if key.Kind == kind && accept(o) {
			found[key] = o
		}
	}
	return found
}

func (w World) holdsMemberOf(o Object) bool {
	return slices.ContainsFunc(o.Members, func(member Member) bool {
		_, ok := w[member.Key]
		return ok
	})
}

func (w World) addMembers(out World, o Object) {
	for _, member := range o.Members {
		if found, ok := w[member.Key]; ok && member.Kind != osm.Relation {
			out[member.Key] = found
		}
	}
}
