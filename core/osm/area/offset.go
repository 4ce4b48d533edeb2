package area

import (
	"math"
	"slices"
)

// bandWeight lets a band outweigh the coarse rings, which wind backwards where they cross.
const bandWeight = 1 << 20

// offsetter draws the band that holds all within a radius of a ring. On the flat
// map that radius is an ellipse, which grows wider towards the poles.
type offsetter struct {
	radius float64 // in units of latitude
	arc    float64 // the largest angle that one corner of the band turns by
	reach  float64 // the furthest that any band lies from its ring
}

// grown returns polygons that hold all within a margin of the original area, and how
// far at most they reach beyond that area. Both are in units of latitude.
func (c *coarse) grown(margin, arc float64) (parts []polygon, reach float64, err error) {
	const rounding = 3
	o := offsetter{radius: margin + 1.02*c.deviation + rounding, arc: arc}
	segments := appendRings(nil, 1, c.rings...)
	for _, r := range c.rings {
		segments = appendRings(segments, bandWeight, o.band(r)...)
	}
	reach = max(o.reach+c.deviation, c.filled)
	for _, box := range c.clusters {
		// Half the tolerance closes the gaps between the clusters of neighbouring cells.
		around := offsetter{radius: margin + c.tolerance/2 + rounding, arc: arc}
		r := around.divided(closed(rectangle(box[0], vertex{box[1].x + 1, box[1].y + 1})))
		segments = appendRings(segments, bandWeight, append(around.caps(r), around.rightSide(r))...)
		reach = max(reach, around.reach+span(box[0], box[1]))
	}
	parts, err = new(budget).union(segments)
	return parts, reach + rounding, err
}

// band returns rings that together wind round all within the radius of r, and nowhere backwards.
func (o *offsetter) band(r ring) []ring {
	r = o.divided(r)
	return append(o.caps(r), o.rightSide(r), o.rightSide(r.reversed()))
}

// caps returns a ring round each pole that the radius reaches, where no ellipse is wide enough.
func (o *offsetter) caps(r ring) (caps []ring) {
	low, high := extent(r)
	rim := quarterTurn - int64(o.radius)
	if high.y >= rim {
		caps = append(caps, rectangle(vertex{-halfTurn, rim}, vertex{halfTurn, quarterTurn}))
	}
	if low.y <= -rim {
		caps = append(caps, rectangle(vertex{-halfTurn, -quarterTurn}, vertex{halfTurn, -rim}))
	}
	if len(caps) > 0 {
		o.reach = max(o.reach, 2*o.radius)
	}
	return caps
}

// divided halves edges until the ellipses at both ends of each are nearly alike.
func (o *offsetter) divided(r ring) ring {
	out := ring{r[0]}
	var add func(a, b vertex)
	add = func(a, b vertex) {
		widest := halfWidth(vertex{0, max(abs(a.y), abs(b.y))}, o.radius)
		narrowest := min(o.radius/widestCosine(a, b, 0), halfTurn)
		if float64(abs(a.y-b.y)) <= 2*o.radius || widest <= narrowest*(1+o.arc/8) {
			out = append(out, b)
			return
		}
		middle := vertex{(a.x + b.x) / 2, (a.y + b.y) / 2}
		add(a, middle)
		add(middle, b)
	}
	for a, b := range edges(polygon{r}) {
		add(a, b)
	}
	return out
}

// rightSide returns the line that runs at the radius on the right of a ring.
func (o *offsetter) rightSide(r ring) ring {
	var side []vertex
	before := r[len(r)-2]
	for v, after := range edges(polygon{r}) {
		corners := o.corner(before, v, after)
		scale := max(widestCosine(before, v, 0), widestCosine(v, after, 0))
		for _, w := range corners {
			o.reach = max(o.reach, math.Hypot(float64(w.x-v.x)*max(scale, widestCosine(v, w, 0)), float64(w.y-v.y)))
		}
		side, before = append(side, corners...), v
	}
	return closed(slices.Clip(side))
}

// corner returns the side's points at v. They lie on tangents to v's ellipse, so never within it.
func (o *offsetter) corner(before, v, after vertex) (points []vertex) {
	width := halfWidth(v, o.radius)
	inX, inY := float64(v.x-before.x)/width, float64(v.y-before.y)/o.radius
	outX, outY := float64(after.x-v.x)/width, float64(after.y-v.y)/o.radius
	normal, bend := math.Atan2(-inX, inY), math.Atan2(inX*outY-inY*outX, inX*outX+inY*outY)
	if math.Abs(bend) > math.Pi-1e-9 {
		bend = math.Pi // the ring turns back on itself
	}
	at := func(angle, length float64) vertex {
		sin, cos := math.Sincos(normal + angle)
		return nearest(float64(v.x)+cos*length*width, float64(v.y)+sin*length*o.radius)
	}
	if bend < 0 && -bend > min(math.Pi/2, math.Hypot(inX, inY)/2, math.Hypot(outX, outY)/2) {
		// The two tangents meet beyond the edges. Going by way of v leaves no gap.
		return []vertex{at(0, 1), v, at(bend, 1)}
	}
	steps := max(math.Ceil(bend/o.arc-1e-9), 1)
	for step := 0.5; step < steps; step++ {
		points = append(points, at(bend*step/steps, 1/math.Cos(bend/steps/2)))
	}
	return points
}
