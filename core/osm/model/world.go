// Package model holds OpenStreetMap data in the plainest possible shape, as a
// model to hold the engine against: a map of objects, random edits to it, and
// the rule of a cut written without regard for speed.
package model

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"freshet/core/osm"
	"freshet/core/osm/filter"
	"freshet/core/osm/pbf"
)

// Key names an object.
type Key struct {
	Kind osm.Kind
	ID   int64
}

// Member is a node of a way, or a member of a relation.
type Member struct {
	Key
	Role string
}

// Object is one version of a node, way or relation.
type Object struct {
	Kind osm.Kind
	osm.Head
	Tags    [][2]string
	Members []Member
}

// Key returns the object's name.
func (o Object) Key() Key { return Key{o.Kind, o.ID} }

// Action returns the part of an osmChange document in which the version belongs.
func (o Object) Action() osm.Action {
	switch {
	case o.Deleted:
		return osm.Delete
	case o.Version == 1:
		return osm.Create
	}
	return osm.Modify
}

// ObjectAt copies object i out of a block.
func ObjectAt(b *osm.Block, i int) Object {
	o := Object{Kind: b.Kind, Head: b.Head(i)}
	for _, tag := range b.TagsOf(i) {
		o.Tags = append(o.Tags, [2]string{string(b.Strings.At(tag.Key)), string(b.Strings.At(tag.Value))})
	}
	switch b.Kind {
	case osm.Way:
		for _, id := range b.RefsOf(i) {
			o.Members = append(o.Members, Member{Key: Key{osm.Node, id}})
		}
	case osm.Relation:
		ids, kinds, roles := b.MembersOf(i)
		for n, id := range ids {
			o.Members = append(o.Members, Member{Key{kinds[n], id}, string(b.Strings.At(roles[n]))})
		}
	}
	return o
}

// Batch returns the objects as blocks, in the order given.
func Batch(objects ...Object) osm.Batch {
	batch := osm.NewBatch()
	for _, o := range objects {
		b := batch[o.Kind]
		for _, tag := range o.Tags {
			b.Tags = append(b.Tags, osm.Tag{Key: b.Strings.Add([]byte(tag[0])), Value: b.Strings.Add([]byte(tag[1]))})
		}
		for _, member := range o.Members {
			b.Refs = append(b.Refs, member.ID)
			if o.Kind == osm.Relation {
				b.RefKinds = append(b.RefKinds, member.Kind)
				b.Roles = append(b.Roles, b.Strings.Add([]byte(member.Role)))
			}
		}
		b.Add(o.Head)
	}
	return batch
}

// World is one version of each of a set of objects.
type World map[Key]Object

// Sorted returns the objects in file order.
func (w World) Sorted() []Object {
	return slices.SortedFunc(maps.Values(w), func(a, b Object) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.ID, b.ID))
	})
}

// Apply makes the changes in order, whatever their versions.
func (w World) Apply(changes ...Object) {
	for _, o := range changes {
		if w[o.Key()] = o; o.Deleted {
			delete(w, o.Key())
		}
	}
}

// Changes returns what leads from w to another world. A delete keeps the old
// version, as in Geofabrik's diffs.
func (w World) Changes(to World) []Object {
	changes := World{}
	for key, o := range w {
		if _, ok := to[key]; !ok {
			changes[key] = Object{Kind: o.Kind, Head: osm.Head{ID: o.ID, Version: o.Version, Time: o.Time, Deleted: true}}
		}
	}
	for key, o := range to {
		if !reflect.DeepEqual(w[key], o) {
			changes[key] = o
		}
	}
	return changes.Sorted()
}

// Difference describes how w differs from the wanted world, or returns "".
func (w World) Difference(want World) string {
	changes := w.Changes(want)
	if len(changes) == 0 {
		return ""
	}
	key := changes[0].Key()
	return fmt.Sprintf("%d objects differ, first %s %d:\n got %+v\nwant %+v", len(changes), key.Kind, key.ID, w[key], want[key])
}

// Encode returns the world as a PBF file.
func (w World) Encode(header pbf.Header) ([]byte, error) {
	var file bytes.Buffer
	out := pbf.NewWriter(&file, header)
	batch := Batch(w.Sorted()...)
	err := errors.Join(out.Add(batch[osm.Node]), out.Add(batch[osm.Way]), out.Add(batch[osm.Relation]))
	_, closeErr := out.Close()
	return file.Bytes(), errors.Join(err, closeErr)
}

// Cut returns what osmium's complete_ways strategy, or its smart one, keeps of
// the world.
func (w World) Cut(contains func(osm.Point) bool, smart bool) World {
	if smart {
		return w.CutCompleting(contains, "multipolygon")
	}
	return w.CutCompleting(contains)
}

// CutCompleting is the smart strategy for relations of the given types.
func (w World) CutCompleting(contains func(osm.Point) bool, types ...string) World {
	inside := w.where(osm.Node, func(o Object) bool { return contains(o.Point) })
	maps.Copy(inside, w.where(osm.Way, inside.holdsMemberOf))
	relations := w.where(osm.Relation, inside.holdsMemberOf)

	out := maps.Clone(inside)
	for _, o := range relations {
		if slices.ContainsFunc(types, func(name string) bool { return slices.Contains(o.Tags, [2]string{"type", name}) }) {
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

// Filter returns what osmium's tags-filter command keeps of the world. Nil keeps all.
func (w World) Filter(f *filter.Filter) World {
	out := World{}
	var keep func(Key)
	keep = func(key Key) {
		_, kept := out[key]
		if o, exists := w[key]; exists && !kept {
			out[key] = o
			for _, member := range o.Members {
				keep(member.Key)
			}
		}
	}
	for key, o := range w {
		if f == nil || f.For(Batch(o)[o.Kind]).Matches(0) {
			keep(key)
		}
	}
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
