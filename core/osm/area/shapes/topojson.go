package shapes

import (
	"maps"
	"slices"
)

// topology is the arcs of a TopoJSON file, from which its rings are joined.
type topology struct {
	*reader
	arcs []Line
}

// topology reads all the objects of a file, as it would layers.
func (r *reader) topology(o *object) error {
	var objects map[string]*object
	t := topology{reader: r}
	if decode(o.member("arcs"), &t.arcs) != nil || decode(o.member("objects"), &objects) != nil {
		return invalid(`the TopoJSON needs "arcs", which are lists of positions, and "objects"`)
	}
	if value := o.member("transform"); value != nil {
		var transform struct{ Scale, Translate Position }
		if decode(value, &transform) != nil {
			return invalid(`the TopoJSON's "transform" needs a "scale" and a "translate"`)
		}
		t.dequantize(transform.Scale, transform.Translate)
	}
	for _, name := range slices.Sorted(maps.Keys(objects)) {
		if err := t.add(objects[name]); err != nil {
			return err
		}
	}
	return nil
}

// dequantize turns each arc's steps into positions.
func (t *topology) dequantize(scale, translate Position) {
	for _, arc := range t.arcs {
		var sum Position
		for n, step := range arc {
			sum = Position{sum.X + step.X, sum.Y + step.Y}
			arc[n] = Position{sum.X*scale.X + translate.X, sum.Y*scale.Y + translate.Y}
		}
	}
}

func (t *topology) add(objects ...*object) (err error) {
	for _, o := range objects {
		if o == nil || err != nil {
			continue
		}
		switch o.kind() {
		case "geometrycollection":
			err = t.add(o.Geometries...)
		case "polygon":
			err = t.join(&t.Polygons, o, 1)
		case "multipolygon":
			err = t.join(&t.Polygons, o, 0)
		case "linestring":
			err = t.join(&t.lines, o, 2)
		case "multilinestring":
			err = t.join(&t.lines, o, 1)
		case "point", "multipoint":
			t.hasPoints = true
		}
	}
	return err
}

// join adds a geometry that has some levels of brackets fewer than a MultiPolygon.
func (t *topology) join(to *[]Polygon, o *object, fewer int) error {
	var polygons [][][]int
	if decode(slices.Concat([]byte("[["[:fewer]), o.member("arcs"), []byte("]]"[:fewer])), &polygons) != nil {
		return invalid("the arcs of a %s in the TopoJSON are not lists of indexes", o.Type)
	}
	for _, rings := range polygons {
		polygon := make(Polygon, len(rings))
		for n, indexes := range rings {
			var err error
			if polygon[n], err = t.line(indexes); err != nil {
				return err
			}
		}
		*to = append(*to, polygon)
	}
	return nil
}

// line joins arcs. A negative index is the complement of one that is to be reversed.
func (t *topology) line(indexes []int) (line Line, err error) {
	for _, index := range indexes {
		if max(index, ^index) >= len(t.arcs) {
			return nil, invalid("the TopoJSON has no arc %d", index)
		}
		arc := t.arcs[max(index, ^index)]
		if err := t.count(len(arc)); err != nil {
			return nil, err
		}
		if line = append(line, arc...); index < 0 {
			slices.Reverse(line[len(line)-len(arc):])
		}
	}
	return slices.Compact(line), nil
}
