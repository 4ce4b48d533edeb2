package shapes

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"freshet/core/osm/area/crs"
)

// boxText matches numbers and separators alone, perhaps in one pair of brackets, and
// then perhaps a coordinate system as QGIS adds it.
var boxText = regexp.MustCompile(`^[(\[]?([\s\pZ]*[-+−.]*\d[-+−\d.eE,;:\s\pZ]*)[)\]]?(?:\[(\w+:\w+)\])?$`)

func isBox(text string) bool { return len(text) < 1<<16 && boxText.MatchString(text) }

func (r *reader) box(text string) error {
	match := boxText.FindStringSubmatch(text)
	sides, err := boxSides(match[1])
	if err != nil {
		return err
	}
	if match[2] == "" {
		r.Box = Line{{sides[0], sides[1]}, {sides[2], sides[3]}}
		return nil
	}
	if !strings.Contains(match[1], ":") { // QGIS's tools write west,east,south,north
		sides[1], sides[2] = sides[2], sides[1]
	}
	return r.boxIn(Position{sides[0], sides[1]}, Position{sides[2], sides[3]}, func() (crs.System, error) { return crs.FromName(match[2]) })
}

func boxSides(text string) (sides []float64, err error) {
	fields := strings.FieldsFunc(text, func(c rune) bool { return unicode.IsSpace(c) || strings.ContainsRune(",;:", c) })
	if len(fields) != 4 {
		return nil, invalid("a box is four numbers with decimal points, west,south,east,north, but this has %d", len(fields))
	}
	for _, field := range fields {
		side, err := number(field)
		if err != nil {
			return nil, invalid("%.40q in the box is not a number", field)
		}
		sides = append(sides, side)
	}
	return sides, nil
}

// number reads a coordinate, which may have the minus sign of typeset text.
func number(text string) (float64, error) {
	return strconv.ParseFloat(strings.ReplaceAll(text, "−", "-"), 64)
}

// boxIn adds a box. It stays one if it is the first and its sides run along meridians and parallels.
func (r *reader) boxIn(low, high Position, stated system) error {
	if err := r.count(4 * boxSteps); err != nil {
		return err
	}
	convert := crs.System(crs.Degrees)
	if stated != nil {
		var err error
		if convert, err = stated(); err != nil {
			return err
		}
	}
	corners := Line{low, high, {low.X, high.Y}}
	if err := reproject([]Polygon{{corners}}, convert); err != nil {
		return err
	}
	if r.Box == nil && corners[2] == (Position{corners[0].X, corners[1].Y}) {
		r.Box = corners[:2]
		return nil
	}
	return r.boxAsPolygon(low, high, convert)
}

func (r *reader) boxAsPolygon(low, high Position, convert crs.System) error {
	if low.X > high.X || low.Y > high.Y {
		return invalid("the box's sides are swapped: its south-west corner comes first")
	}
	r.Polygons = append(r.Polygons, Polygon{boxOutline(low, high)})
	return reproject(r.Polygons[len(r.Polygons)-1:], convert)
}

// boxSteps is the corners along each side of a box, whose sides may curve once converted.
const boxSteps = 16

func boxOutline(low, high Position) (outline Line) {
	corners := Line{low, {high.X, low.Y}, high, {low.X, high.Y}, low}
	for n, from := range corners[:4] {
		for step := range boxSteps {
			to, share := corners[n+1], float64(step)/boxSteps
			outline = append(outline, Position{from.X + (to.X-from.X)*share, from.Y + (to.Y-from.Y)*share})
		}
	}
	return outline
}
