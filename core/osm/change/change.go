// Package change lists what differs between two states of a file, with the tags and the
// geometry of each object before and after, and adds that up by theme.
//
// The earlier state is never read as a file. It is the later one with a Step undone, so
// the work follows the number of changes.
package change

import (
	"freshet/core/osm"
	"freshet/core/osm/feature"
)

// Action says what became of an object.
type Action string

// An object that has entered or left was on the planet both before and after.
const (
	Created  Action = "created"
	Modified Action = "modified"
	Deleted  Action = "deleted"
	Entered  Action = "entered"
	Left     Action = "left"
)

// MaxObjects bounds the memory of a comparison. An object counts once for each version that touched it.
const MaxObjects = 1_000_000

// Step leads back from one state of a file to an earlier one.
type Step struct {
	// Before has, sorted, each object that was touched in between as it was at first, and a
	// tombstone for each that was not there.
	Before osm.Batch
	// Created and Deleted hold those that came or went on the planet too.
	Created, Deleted osm.IDRanges
	// Parents holds at least each way with a touched node, and each relation with a touched way or one of those.
	Parents osm.IDRanges
}

// Change is an object that differs, or whose geometry does.
type Change struct {
	Kind     osm.Kind
	ID       int64
	Action   Action
	Old, New Object
}

// Latest returns the object as it is, or as it was if it is gone.
func (c *Change) Latest() *Object {
	if c.New.Exists() {
		return &c.New
	}
	return &c.Old
}

// Themes returns those that the object is or was of.
func (c *Change) Themes() Themes { return c.Old.Themes | c.New.Themes }

// Reshaped reports whether the object is there both before and after, with another geometry.
func (c *Change) Reshaped() bool { return c.Action == Modified && !c.Old.Shape.Equal(c.New.Shape) }

// Meets reports whether the old or the new geometry may reach into a box.
func (c *Change) Meets(box osm.Box) bool {
	return c.Old.Shape != nil && c.Old.bounds.Meets(box) || c.New.Shape != nil && c.New.bounds.Meets(box)
}

// Object is one state of a node, way or relation. The zero value is one that is not there.
type Object struct {
	Block  *osm.Block
	Index  int
	Shape  *feature.Geometry // nil if it has none, or that cannot be assembled
	Themes Themes

	bounds osm.Box
}

// Exists reports whether the file has the object.
func (o *Object) Exists() bool { return o.Block != nil }

func (o *Object) hasTags() bool { return o.Exists() && len(o.Block.TagsOf(o.Index)) > 0 }

// Tags returns nil for an object that is not there.
func (o *Object) Tags() map[string]string {
	if !o.Exists() {
		return nil
	}
	tags := map[string]string{}
	for _, tag := range o.Block.TagsOf(o.Index) {
		tags[string(o.Block.Strings.At(tag.Key))] = string(o.Block.Strings.At(tag.Value))
	}
	return tags
}

// List is the changes between two states, in the order of a file. It leaves out the nodes
// that have tags in neither, which show as changes of their ways.
type List struct {
	Changes   []Change
	Totals    Totals
	Footprint int // about its bytes of memory
}
