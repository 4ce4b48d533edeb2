// Package feature turns objects into points, lines and areas, as osmium export does.
// A Builder does so for one object, and Scan for a whole file.
package feature

import (
	"errors"
	"fmt"
	"slices"

	"freshet/core/osm"
)

// Feature is one geometry of object Index in Block. A closed way can give two features.
type Feature struct {
	Block *osm.Block
	Index int
	Geometry
}

// Members finds the objects that ways and relations refer to.
type Members interface {
	// Node returns a node's position.
	Node(id int64) (osm.Point, bool)
	// Way returns a way's nodes, which need stay valid only until it is called again.
	Way(id int64) ([]int64, bool)
}

var (
	errOffGlobe = errors.New("its position is not on the globe")
	errNoLength = errors.New("it has fewer than two distinct points")
	errNoWays   = errors.New("it has no ways")
)

// Builder makes the features of single objects, and reuses its memory from one to the
// next. It is for one goroutine.
type Builder struct {
	Members Members

	feature Feature
	points  []osm.Point
	ways    []int64
	area    assembler
}

// Build gives emit each feature of object i, whose block must have shapes and tags.
// A feature is valid only during that call. The error says why a feature could not be
// made; an object that stands for none, such as one with no tags, is no error.
func (b *Builder) Build(block *osm.Block, i int, emit func(*Feature)) error {
	if len(block.TagsOf(i)) == 0 {
		return nil
	}
	b.feature.Block, b.feature.Index = block, i
	switch block.Kind {
	case osm.Node:
		return b.node(block, i, emit)
	case osm.Way:
		return b.way(block, i, emit)
	default:
		return b.relation(block, i, emit)
	}
}

func (b *Builder) node(block *osm.Block, i int, emit func(*Feature)) error {
	if !osm.Globe.Contains(block.Points[i]) {
		return errOffGlobe
	}
	b.feature.Geometry = Geometry{Type: Point, Points: block.Points[i : i+1]}
	emit(&b.feature)
	return nil
}

func (b *Builder) way(block *osm.Block, i int, emit func(*Feature)) error {
	nodes := block.RefsOf(i)
	if err := b.locate(nodes); err != nil {
		return err
	}
	if len(b.points) < 2 {
		return errNoLength
	}
	closed := b.points[0] == b.points[len(b.points)-1]
	onlyArea := closed && block.HasTag(i, "area", "yes")
	if !onlyArea {
		b.feature.Geometry = Geometry{Type: LineString, Points: b.points}
		emit(&b.feature)
	}
	if !onlyArea && (!closed || len(nodes) < 4 || block.HasTag(i, "area", "no")) {
		return nil
	}
	return b.emitRing(emit)
}

// emitRing emits the area within b.points.
func (b *Builder) emitRing(emit func(*Feature)) error {
	if area, isConvex := b.area.convex(b.points); isConvex {
		b.feature.Geometry = area
		emit(&b.feature)
		return nil
	}
	b.area.reset()
	b.area.add(b.points)
	return b.emitArea(emit)
}

func (b *Builder) relation(block *osm.Block, i int, emit func(*Feature)) error {
	if !IsArea(block, i) || len(block.TagsOf(i)) == 1 { // the type alone says nothing of what the area is
		return nil
	}
	if b.listWays(block, i); len(b.ways) == 0 {
		return errNoWays
	}
	b.area.reset()
	for _, id := range b.ways {
		nodes, ok := b.Members.Way(id)
		if !ok {
			return fmt.Errorf("way %d is missing", id)
		}
		if err := b.locate(nodes); err != nil {
			return err
		}
		b.area.add(b.points)
	}
	return b.emitArea(emit)
}

// listWays lists each member way once. Roles are often wrong, so the shape alone decides what is a hole.
func (b *Builder) listWays(block *osm.Block, i int) {
	b.ways = b.ways[:0]
	ids, kinds, _ := block.MembersOf(i)
	for n, id := range ids {
		if kinds[n] == osm.Way {
			b.ways = append(b.ways, id)
		}
	}
	slices.Sort(b.ways)
	b.ways = slices.Compact(b.ways)
}

// locate sets b.points to the nodes' positions, with none twice in a row.
func (b *Builder) locate(nodes []int64) error {
	b.points = b.points[:0]
	for _, id := range nodes {
		p, ok := b.Members.Node(id)
		if !ok {
			return fmt.Errorf("node %d is missing", id)
		}
		if !osm.Globe.Contains(p) {
			return fmt.Errorf("node %d is not on the globe", id)
		}
		b.points = append(b.points, p)
	}
	b.points = slices.Compact(b.points)
	return nil
}

func (b *Builder) emitArea(emit func(*Feature)) (err error) {
	if b.feature.Geometry, err = b.area.assemble(); err == nil {
		emit(&b.feature)
	}
	return err
}
