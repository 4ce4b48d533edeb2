// Package gap finds what a cut of regional sources may lack.
//
// Sources plus the planet's changes hold every object but those that lay outside
// all sources and have not been edited since. Such an object belongs in a cut in
// two cases only. Either the cut names it, as a way's node or a multipolygon's
// member, and then it is plainly missing. Or it is the parent of an arrival: an
// object that has come into the area from outside the sources. Nothing names such
// a parent, so an arrival counts as a gap until some source had it inside its own
// outline, and therefore has its parents too.
package gap

import (
	"context"
	"slices"

	"freshet/core/osm"
	"freshet/core/osm/layer"
)

// Source is data that was cut from the planet.
type Source struct {
	Layers   []*layer.Layer       // a file and its patches
	Contains func(osm.Point) bool // the outline that it was cut with; nil if it is the whole planet
	Arrivals osm.IDs              // that were written into it later, without their parents
}

// Data is sources and the changes above them.
type Data struct {
	View    *layer.View // of all their layers
	Sources []Source
	Created []osm.IDRanges // by the changes, which therefore hold their parents
}

// Gaps is why a cut may not equal one of the whole planet.
type Gaps struct {
	Missing  osm.IDs // needed for completeness, and not known to be deleted
	Arrivals osm.IDs
}

// None reports whether the cut is exact.
func (g Gaps) None() bool { return g.Missing.Len()+g.Arrivals.Len() == 0 }

// Selection is the part of a cut.Selection that tells of gaps.
type Selection interface {
	Attracts(osm.Kind, int64) bool
	Missing() osm.IDs
}

// Find returns a selection's gaps. The suspects must include all its arrivals,
// which are among the objects edited since the sources were cut.
func (d Data) Find(ctx context.Context, selection Selection, suspects osm.IDs) (g Gaps, err error) {
	missing := selection.Missing()
	for _, kind := range osm.Kinds {
		ids := slices.DeleteFunc(osm.Distinct(suspects[kind]), func(id int64) bool {
			return !selection.Attracts(kind, id) || d.wasCreated(kind, id)
		})
		if g.Arrivals[kind], err = d.arrivals(ctx, kind, ids); err != nil {
			return g, err
		}
		deleted, err := d.View.LookupAll(ctx, kind, missing[kind])
		if err != nil {
			return g, err
		}
		g.Missing[kind] = without(missing[kind], deleted.IDs)
	}
	return g, nil
}

func (d Data) wasCreated(kind osm.Kind, id int64) bool {
	return slices.ContainsFunc(d.Created, func(created osm.IDRanges) bool { return created.Has(kind, id) })
}

// arrivals returns those of the sorted ids that no source had inside its outline.
func (d Data) arrivals(ctx context.Context, kind osm.Kind, ids []int64) ([]int64, error) {
	for _, source := range d.Sources {
		if source.Contains == nil {
			return nil, nil
		}
		inside, err := d.insideOf(ctx, source, kind, ids)
		if err != nil {
			return nil, err
		}
		ids = without(ids, without(inside, source.Arrivals[kind]))
	}
	return ids, nil
}

// insideOf returns those of the sorted ids that the source holds for their own
// sake. It holds no relation merely for completeness.
func (d Data) insideOf(ctx context.Context, source Source, kind osm.Kind, ids []int64) (inside []int64, err error) {
	objects, err := d.View.LookupIn(ctx, source.Layers, kind, ids)
	if err != nil {
		return nil, err
	}
	var nodes []int64
	if kind == osm.Way {
		if nodes, err = d.insideOf(ctx, source, osm.Node, osm.Distinct(objects.Refs)); err != nil {
			return nil, err
		}
	}
	isInside := func(_ osm.Kind, id int64) bool { return has(nodes, id) }
	for i, id := range objects.IDs {
		if kind == osm.Relation || kind == osm.Way && objects.AnyRef(i, isInside) || kind == osm.Node && source.Contains(objects.Points[i]) {
			inside = append(inside, id)
		}
	}
	return inside, nil
}

func has(sorted []int64, id int64) bool {
	_, found := slices.BinarySearch(sorted, id)
	return found
}

// without removes the sorted others from ids, in place.
func without(ids, others []int64) []int64 {
	return slices.DeleteFunc(ids, func(id int64) bool { return has(others, id) })
}
