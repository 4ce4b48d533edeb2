package geofabrik

import (
	"math"
	"slices"

	"freshet/core/osm"
	"freshet/core/osm/area"
)

// Neighbours are sought on circles whose radius doubles. What comes from further
// than the last is rare, and not worth the downloads that it would take to look.
const (
	firstRadius = osm.Degree / 1024 // about 110 m
	lastRadius  = osm.Degree / 4    // about 28 km
	directions  = 16
)

// Neighbours returns the regions that hold land near the places and outside the
// sources, nearest first.
func (x *Index) Neighbours(places []osm.Point, sources []*Region) (neighbours []*Region) {
	reach := osm.NoBox
	for _, p := range places {
		for _, q := range circle(p, 2*lastRadius) {
			reach = reach.Extend(q)
		}
	}
	near := x.near(area.FromBox(reach))
	for radius := int32(firstRadius); radius <= lastRadius; radius *= 2 {
		for _, p := range thin(places, radius) {
			for _, q := range append(circle(p, radius), p) {
				if holder(sources, q) != nil {
					continue
				}
				if r := holder(near, q); r != nil && !slices.Contains(neighbours, r) && x.isLand(q, r) {
					neighbours = append(neighbours, r)
				}
			}
		}
	}
	return neighbours
}

// thin keeps one point of each square of the given side.
func thin(points []osm.Point, side int32) (kept []osm.Point) {
	seen := map[osm.Point]bool{}
	for _, p := range points {
		if square := (osm.Point{Lon: p.Lon / side, Lat: p.Lat / side}); !seen[square] {
			seen[square], kept = true, append(kept, p)
		}
	}
	return kept
}

// circle returns points around a centre. The radius is in units of latitude.
func circle(centre osm.Point, radius int32) (points []osm.Point) {
	stretch := 1 / max(0.1, math.Cos(float64(centre.Lat)/osm.Degree*math.Pi/180))
	for n := range directions {
		sin, cos := math.Sincos(2 * math.Pi * float64(n) / directions)
		points = append(points, osm.Point{
			Lon: int32(math.Remainder(float64(centre.Lon)+cos*stretch*float64(radius), 360*osm.Degree)),
			Lat: centre.Lat + int32(sin*float64(radius)),
		})
	}
	return points
}
