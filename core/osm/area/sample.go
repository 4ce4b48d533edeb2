package area

import (
	"cmp"
	"iter"
	"math"
	"slices"

	"freshet/core/osm"
)

// sampleGap is how far from an edge a sample lies: about 3 cm, and more than
// rounding can move a point that is meant to be on the edge.
const sampleGap = 3

// Samples yields at least one point of a from each of the pieces into which the
// outlines of the others cut it, but for slivers of a few centimetres. Any of
// the others therefore cover a if they contain all its samples.
func (a *Area) Samples(others []*Area) iter.Seq[osm.Point] {
	return func(yield func(osm.Point) bool) {
		found := false
		// Each piece is bounded by stretches of edge, so it lies beside one.
		for from, to := range stretches(a.segmentsNear(others)) {
			for _, v := range beside(from, to) {
				if v.onMap() != v || !a.Contains(v.point()) {
					continue
				}
				if found = true; !yield(v.point()) {
					return
				}
			}
		}
		if !found {
			yield(a.parts[0][0][0].point())
		}
	}
}

// Near reports whether the box of any part of a meets that of a part of other.
func (a *Area) Near(other *Area) bool {
	return overlap(a.bounds, other.bounds) && slices.ContainsFunc(other.boxes, a.reaches)
}

func (a *Area) reaches(box osm.Box) bool {
	return overlap(a.bounds, box) && slices.ContainsFunc(a.boxes, func(b osm.Box) bool { return overlap(b, box) })
}

func overlap(a, b osm.Box) bool {
	return a.Min.Lon <= b.Max.Lon && b.Min.Lon <= a.Max.Lon && a.Min.Lat <= b.Max.Lat && b.Min.Lat <= a.Max.Lat
}

// segmentsNear returns the edges of a and those of the others that may pass
// through it, each once and tagged with its index.
func (a *Area) segmentsNear(others []*Area) (segments []segment) {
	seen := map[[2]vertex]bool{}
	for _, source := range append([]*Area{a}, others...) {
		for from, to := range edges(source.parts...) {
			if !a.reaches(osm.NoBox.Extend(from.point()).Extend(to.point())) {
				continue
			}
			if compareVertices(from, to) > 0 {
				from, to = to, from
			}
			if key := [2]vertex{from, to}; !seen[key] {
				seen[key] = true
				segments = append(segments, segment{from, to, len(segments)})
			}
		}
	}
	return segments
}

// stretches cuts the segments wherever they meet.
func stretches(segments []segment) iter.Seq2[vertex, vertex] {
	return func(yield func(from, to vertex) bool) {
		cuts := make([][]vertex, len(segments))
		for m := range meetings(segments) {
			for _, s := range [...]*segment{m.s, m.t} {
				if !s.endsAt(m.at) {
					cuts[s.tag] = append(cuts[s.tag], m.at)
				}
			}
		}
		for _, s := range segments {
			stops := append([]vertex{s.a, s.b}, cuts[s.tag]...)
			slices.SortFunc(stops, func(v, w vertex) int { return cmp.Compare(s.along(v), s.along(w)) })
			for n := 1; n < len(stops); n++ {
				if stops[n-1] != stops[n] && !yield(stops[n-1], stops[n]) {
					return
				}
			}
		}
	}
}

// along grows with the distance of v from the segment's first end.
func (s *segment) along(v vertex) float64 {
	return float64(v.x-s.a.x)*float64(s.b.x-s.a.x) + float64(v.y-s.a.y)*float64(s.b.y-s.a.y)
}

// beside returns a point on either side of the middle of a line.
func beside(from, to vertex) [2]vertex {
	x, y := float64(from.x+to.x)/2, float64(from.y+to.y)/2
	dx, dy := float64(to.x-from.x), float64(to.y-from.y)
	scale := sampleGap / math.Hypot(dx, dy)
	return [2]vertex{nearest(x-dy*scale, y+dx*scale), nearest(x+dy*scale, y-dx*scale)}
}

// Share estimates how much of the area, from 0 to 1, match accepts.
func (a *Area) Share(match func(osm.Point) bool) float64 {
	const steps = 32 // each way, in the box of each part
	var all, matched float64
	for _, box := range a.boxes {
		width, height := (float64(box.Max.Lon)-float64(box.Min.Lon))/steps, (float64(box.Max.Lat)-float64(box.Min.Lat))/steps
		for cell := range steps * steps {
			p := nearest(float64(box.Min.Lon)+(float64(cell%steps)+0.5)*width, float64(box.Min.Lat)+(float64(cell/steps)+0.5)*height).point()
			if !a.Contains(p) {
				continue
			}
			all += width * height
			if match(p) {
				matched += width * height
			}
		}
	}
	if all == 0 {
		return 0
	}
	return matched / all
}
