// Package tile makes Mapbox vector tiles of a PBF file.
//
// One pass sorts the file's features into an Index by place and by the zoom from which they
// show. A Patch then follows the file's changes, and a tile is rendered from the two on demand.
package tile

import (
	"math"

	"freshet/core/fault"
	"freshet/core/osm"
)

const (
	// FullZoom is the one from which a tile has every feature, and none simplified.
	FullZoom = 14
	// MaxZoom is the highest that is rendered.
	MaxZoom = 22

	extent = 4096 // of a tile, in its own units
	margin = 64   // by which features reach past it, so that strokes and clipped edges do not show
)

// ID names a tile of the usual Web Mercator grid, whose rows run from the north.
type ID struct{ Z, X, Y int }

// Check fails unless there is such a tile.
func (id ID) Check() error {
	if id.Z < 0 || id.Z > MaxZoom {
		return fault.New(fault.NotFound, "there are tiles of zoom 0 to %d only", MaxZoom)
	} else if min(id.X, id.Y) < 0 || max(id.X, id.Y) >= 1<<id.Z {
		return fault.New(fault.NotFound, "at zoom %d, x and y run from 0 to %d", id.Z, 1<<id.Z-1)
	}
	return nil
}

// At returns the tile of a zoom that holds a point.
func At(zoom int, p osm.Point) ID {
	at := project(p)
	return ID{zoom, int(at.x >> (worldBits - zoom)), int(at.y >> (worldBits - zoom))}
}

// worldBits gives positions about a centimetre apart, as OpenStreetMap's are.
const worldBits = 32

// point is a position in Web Mercator, from the north-west corner of the world.
type point struct{ x, y int64 }

func project(p osm.Point) point {
	const world = 1 << worldBits
	sine := math.Sin(float64(p.Lat) / osm.Degree * math.Pi / 180)
	x, y := float64(p.Lon)/osm.Degree/360+0.5, 0.5-math.Atanh(sine)/(2*math.Pi)
	return point{int64(min(max(x*world, 0), world-1)), int64(min(max(y*world, 0), world-1))}
}

// box includes its edges.
type box struct{ min, max point }

func (b box) meets(other box) bool {
	return b.min.x <= other.max.x && other.min.x <= b.max.x && b.min.y <= other.max.y && other.min.y <= b.max.y
}

// side returns the longer one.
func (b box) side() int64 { return max(b.max.x-b.min.x, b.max.y-b.min.y) }

func (id ID) side() int64 { return 1 << (worldBits - id.Z) }

func (id ID) corner() point { return point{int64(id.X) * id.side(), int64(id.Y) * id.side()} }

// reach returns the tile with its margin.
func (id ID) reach() box {
	corner, extra := id.corner(), id.side()*margin/extent
	return box{point{corner.x - extra, corner.y - extra}, point{corner.x + id.side() + extra, corner.y + id.side() + extra}}
}
