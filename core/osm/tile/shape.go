package tile

import (
	"math"
	"slices"

	"github.com/paulmach/orb"
	"github.com/paulmach/orb/clip"
	"github.com/paulmach/orb/simplify"
	"google.golang.org/protobuf/encoding/protowire"

	"freshet/core/osm/feature"
)

// tolerance is how far, in a tile's units, a line may stray below FullZoom: half a pixel of 512.
const tolerance = 4

// The commands of a feature's geometry.
const moveTo, lineTo, closePath = 1, 2, 7

var clipBox = orb.Bound{Min: orb.Point{-margin, -margin}, Max: orb.Point{extent + margin, extent + margin}}

// shapeEncoder clips and simplifies geometries for one tile, and encodes them.
type shapeEncoder struct {
	id       ID
	path     []orb.Point
	commands []byte
	cursor   orb.Point
}

// encode returns the commands for a record's paths, which are valid until the next call.
func (e *shapeEncoder) encode(r record, paths body) []byte {
	e.commands, e.cursor = e.commands[:0], orb.Point{}
	corner, scale := e.id.corner(), extent/float64(e.id.side())
	for outerShows := false; len(paths) > 0; {
		e.path = e.path[:0]
		hole := paths.path(r.bounds().min, func(p point) {
			e.path = append(e.path, orb.Point{float64(p.x-corner.x) * scale, float64(p.y-corner.y) * scale})
		})
		switch {
		case r.shape() == feature.Point:
			e.draw(moveTo, e.snap(e.path))
		case r.shape() == feature.LineString:
			e.addLine()
		case !hole:
			outerShows = e.addRing(orb.CW)
		case outerShows:
			e.addRing(orb.CCW)
		}
	}
	return e.commands
}

func (e *shapeEncoder) addLine() {
	for _, piece := range clip.LineString(clipBox, e.path) {
		if line := e.snap(piece); len(line) > 1 {
			e.draw(moveTo, line[:1])
			e.draw(lineTo, line[1:])
		}
	}
}

// addRing reports whether the ring shows. One that has collapsed, or turned over, does not.
// The orientation is that of a tile's coordinates, in which y runs down.
func (e *shapeEncoder) addRing(orientation orb.Orientation) bool {
	ring := orb.Ring(e.snap(clip.Ring(clipBox, e.path)))
	if len(ring) < 4 || ring.Orientation() != orientation {
		return false
	}
	ring.Reverse() // a tile's outer rings run clockwise on the screen
	e.draw(moveTo, ring[:1])
	e.draw(lineTo, ring[1:len(ring)-1])
	e.command(closePath, 1)
	return true
}

// snap puts a path on the tile's grid, in place.
func (e *shapeEncoder) snap(path []orb.Point) []orb.Point {
	for i, p := range path {
		path[i] = orb.Point{math.Round(p[0]), math.Round(p[1])}
	}
	if path = slices.Compact(path); e.id.Z < FullZoom && len(path) > 5 {
		path = slices.Compact(simplify.DouglasPeucker(tolerance).LineString(path))
	}
	return path
}

func (e *shapeEncoder) command(command, count int) {
	e.commands = protowire.AppendVarint(e.commands, uint64(count<<3|command))
}

func (e *shapeEncoder) draw(command int, points []orb.Point) {
	e.command(command, len(points))
	for _, p := range points {
		for axis := range p {
			e.commands = protowire.AppendVarint(e.commands, protowire.EncodeZigZag(int64(p[axis]-e.cursor[axis])))
		}
		e.cursor = p
	}
}
