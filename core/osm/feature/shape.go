package feature

import (
	"slices"

	"freshet/core/osm"
)

// These decide whether a closed way is a line or an area. The first list wins.
var (
	areaKeys      = []string{"building", "landuse", "leisure", "amenity", "water"}
	lineKeys      = []string{"highway", "railway", "waterway", "barrier", "aerialway", "route"}
	linesOfNature = []string{"coastline", "cliff", "ridge", "tree_row"}
)

// IsArea reports whether the tags of a relation, or of a way if it is closed, make it an area.
func IsArea(block *osm.Block, i int) bool {
	if block.Kind == osm.Relation {
		return block.HasTag(i, "type", "multipolygon") || block.HasTag(i, "type", "boundary")
	}
	var area, line bool
	for _, tag := range block.TagsOf(i) {
		key, value := string(block.Strings.At(tag.Key)), string(block.Strings.At(tag.Value))
		if key == "area" && (value == "yes" || value == "no") {
			return value == "yes"
		}
		area = area || slices.Contains(areaKeys, key) || key == "waterway" && value == "riverbank"
		line = line || slices.Contains(lineKeys, key) || key == "natural" && slices.Contains(linesOfNature, value)
	}
	return area || !line && len(block.TagsOf(i)) > 0
}

// IsMain reports whether a feature is the one that its object's tags mean. A closed way
// gives a line and an area, and a map wants only one of them.
func (f *Feature) IsMain() bool {
	if f.Block.Kind != osm.Way || f.Points[0] != f.Points[len(f.Points)-1] && f.Type == LineString {
		return true
	}
	return IsArea(f.Block, f.Index) == (f.Type == MultiPolygon)
}

// Shape returns a copy of the main geometry of object i, or nil if it has none. Unlike
// Build it also takes objects without tags, and gives a line for a way that fails as an area.
func (b *Builder) Shape(block *osm.Block, i int) (shape *Geometry) {
	keep := func(f *Feature) { shape = f.clone() }
	switch block.Kind {
	case osm.Node:
		_ = b.node(block, i, keep) // the reason is for reports alone
	case osm.Relation:
		_ = b.relation(block, i, keep)
	case osm.Way:
		if b.locate(block.RefsOf(i)) != nil || len(b.points) < 2 {
			return nil
		}
		if b.points[0] == b.points[len(b.points)-1] && IsArea(block, i) {
			_ = b.emitRing(keep)
		}
		if shape == nil {
			shape = &Geometry{Type: LineString, Points: slices.Clone(b.points)}
		}
	}
	return shape
}

func (g *Geometry) clone() *Geometry {
	copied := &Geometry{g.Type, slices.Clone(g.Points), slices.Clone(g.Rings)}
	rest := copied.Points
	for n, ring := range g.Rings {
		copied.Rings[n].Points, rest = rest[:len(ring.Points)], rest[len(ring.Points):]
	}
	return copied
}

// Equal reports whether two geometries, either of which may be nil, have the same points in the same order.
func (g *Geometry) Equal(other *Geometry) bool {
	if g == nil || other == nil {
		return g == other
	}
	return g.Type == other.Type && slices.Equal(g.Points, other.Points)
}
