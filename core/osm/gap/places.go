package gap

import (
	"context"
	"fmt"
	"strings"

	"freshet/core/osm"
)

// placedObjects is how many gaps of a kind are located at a time. Gaps come in
// clusters, and the rest have their turn once these are closed.
const placedObjects = 200

// Places returns points near which the lacking data should lie: the nodes of the
// arrivals and of whatever names a missing object, where they are and where a
// source had them.
func (d Data) Places(ctx context.Context, g Gaps) (places []osm.Point, err error) {
	objects, err := d.parentsOf(ctx, g.Missing)
	if err != nil {
		return nil, err
	}
	objects = objects.Union(g.Arrivals)
	for kind, ids := range objects {
		objects[kind] = first(ids)
	}
	for _, kind := range []osm.Kind{osm.Relation, osm.Way, osm.Node} {
		blocks, err := d.versionsOf(ctx, kind, osm.Distinct(objects[kind]))
		if err != nil {
			return nil, err
		}
		for _, block := range blocks {
			places = append(places, block.Points...)
			for n, id := range block.Refs {
				objects[block.RefKind(n)] = append(objects[block.RefKind(n)], id)
			}
		}
	}
	return places, nil
}

func first(ids []int64) []int64 {
	n := min(len(ids), placedObjects)
	return ids[:n:n]
}

func (d Data) parentsOf(ctx context.Context, ids osm.IDs) (parents osm.IDs, err error) {
	for _, link := range [][2]osm.Kind{{osm.Way, osm.Node}, {osm.Relation, osm.Node}, {osm.Relation, osm.Way}} {
		found, err := d.View.Parents(ctx, link[0], link[1], first(ids[link[1]]))
		if err != nil {
			return parents, err
		}
		parents[link[0]] = append(parents[link[0]], found...)
	}
	return parents, nil
}

// versionsOf returns the objects as they are now, and as each source has them.
func (d Data) versionsOf(ctx context.Context, kind osm.Kind, ids []int64) ([]*osm.Block, error) {
	newest, err := d.View.Lookup(ctx, kind, ids)
	if err != nil {
		return nil, err
	}
	blocks := []*osm.Block{newest}
	for _, source := range d.Sources {
		old, err := d.View.LookupIn(ctx, source.Layers, kind, ids)
		if err != nil {
			return nil, err
		}
		blocks = append(blocks, old)
	}
	return blocks, nil
}

// String says what is lacking, for a user. It is empty if nothing is.
func (g Gaps) String() string {
	var parts []string
	if g.Missing.Len() > 0 {
		parts = append(parts, "the file lacks "+describe(g.Missing)+" that its ways or relations use")
	}
	if g.Arrivals.Len() > 0 {
		parts = append(parts, "the file may lack unedited ways and relations of "+describe(g.Arrivals)+" that came into the area from outside its sources")
	}
	return strings.Join(parts, "; ")
}

// describe gives "node 7", or "3 nodes and 1 way (such as node 7)".
func describe(ids osm.IDs) string {
	var counts []string
	var example string
	for _, kind := range osm.Kinds {
		n := len(ids[kind])
		if n > 0 && example == "" {
			example = fmt.Sprint(kind, " ", ids[kind][0])
		}
		if n == 1 {
			counts = append(counts, fmt.Sprint("1 ", kind))
		} else if n > 1 {
			counts = append(counts, fmt.Sprintf("%d %ss", n, kind))
		}
	}
	if ids.Len() == 1 {
		return example
	}
	return fmt.Sprintf("%s (such as %s)", strings.Join(counts, " and "), example)
}
