// Package osm holds OpenStreetMap's data model in the shape the engine works
// on: objects of one kind, column by column, with integer coordinates.
//
// The packages below it read, write, cut and follow that data. None of them
// knows of a database or a job.
package osm

import (
	"fmt"
)

// Credit is the notice that the Open Database License asks for.
const Credit = "© OpenStreetMap contributors, ODbL 1.0, https://www.openstreetmap.org/copyright"

// Kind is the type of an object. Each kind numbers its objects on its own.
type Kind uint8

// The kinds, in the order of a sorted file and with PBF's member type codes.
const (
	Node Kind = iota
	Way
	Relation
)

// Kinds lists the kinds in file order.
var Kinds = [...]Kind{Node, Way, Relation}

func (k Kind) String() string {
	return [...]string{"node", "way", "relation"}[k]
}

// Action is what happened to an object between two versions of a file.
type Action uint8

// The actions of an osmChange document.
const (
	Create Action = iota
	Modify
	Delete
)

func (a Action) String() string {
	return [...]string{"create", "modify", "delete"}[a]
}

// Degree is one degree in the units of a Point.
const Degree = 10_000_000

// Point is a position in units of 1e-7 degree.
type Point struct{ Lon, Lat int32 }

// String gives the position for a user, to about ten metres.
func (p Point) String() string {
	return fmt.Sprintf("longitude %.4f, latitude %.4f", float64(p.Lon)/Degree, float64(p.Lat)/Degree)
}

// Box is a rectangle that includes its edges. It never crosses ±180°.
type Box struct{ Min, Max Point }

// Globe holds every valid position.
var Globe = Box{Min: Point{-180 * Degree, -90 * Degree}, Max: Point{180 * Degree, 90 * Degree}}

// NoBox contains nothing, and is the start from which Extend grows a box.
var NoBox = Box{Min: Point{1<<31 - 1, 1<<31 - 1}, Max: Point{-1 << 31, -1 << 31}}

// Contains reports whether p lies in b or on its edge.
func (b Box) Contains(p Point) bool {
	return p.Lon >= b.Min.Lon && p.Lon <= b.Max.Lon && p.Lat >= b.Min.Lat && p.Lat <= b.Max.Lat
}

// Meets reports whether two boxes have a point in common.
func (b Box) Meets(other Box) bool {
	return b.Min.Lon <= other.Max.Lon && other.Min.Lon <= b.Max.Lon && b.Min.Lat <= other.Max.Lat && other.Min.Lat <= b.Max.Lat
}

// Middle returns the point halfway between the edges.
func (b Box) Middle() Point {
	return Point{int32((int64(b.Min.Lon) + int64(b.Max.Lon)) / 2), int32((int64(b.Min.Lat) + int64(b.Max.Lat)) / 2)}
}

// Extend returns the smallest box that holds b and p.
func (b Box) Extend(p Point) Box {
	return b.Union(Box{p, p})
}

// Union returns the smallest box that holds b and other.
func (b Box) Union(other Box) Box {
	return Box{
		Min: Point{min(b.Min.Lon, other.Min.Lon), min(b.Min.Lat, other.Min.Lat)},
		Max: Point{max(b.Max.Lon, other.Max.Lon), max(b.Max.Lat, other.Max.Lat)},
	}
}
