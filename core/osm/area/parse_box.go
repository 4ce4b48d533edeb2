package area

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"freshet/core/osm"
)

// boxText matches numbers and separators alone, perhaps in one pair of brackets.
var boxText = regexp.MustCompile(`^[(\[]?[\s\pZ]*[-+−.]*\d[-+−\d.eE,;\s\pZ]*[)\]]?$`)

func isBox(text string) bool { return boxText.MatchString(text) }

func parseBox(text string) (*Area, error) {
	a, err := loadBox(text)
	if err != nil {
		return nil, err
	}
	if box := a.boxes[0]; box.Min.Lon == box.Max.Lon || box.Min.Lat == box.Max.Lat {
		return nil, invalid("the box is empty: it has no width or no height")
	}
	return a, nil
}

func loadBox(text string) (*Area, error) {
	sides, err := boxSides(text)
	if err != nil {
		return nil, err
	}
	var r reader
	low, high := r.vertex(sides[0], sides[1]), r.vertex(sides[2], sides[3])
	switch {
	case r.outOfRange != nil:
		return nil, r.outOfRange
	case low.y > high.y:
		return nil, invalid("the box's south, %v, is north of its north, %v: write west,south,east,north", sides[1], sides[3])
	case low.x > halfTurn || low.x > high.x && low.x < -halfTurn:
		return nil, errLongitude(sides[0])
	case high.x < -halfTurn:
		return nil, errLongitude(sides[2])
	}
	return fromBoxes(splitBox(low, high)...), nil
}

func boxSides(text string) (sides []float64, err error) {
	fields := strings.FieldsFuncSeq(text, func(c rune) bool {
		return unicode.IsSpace(c) || strings.ContainsRune(",;()[]", c)
	})
	count := 0
	for field := range fields {
		if count++; count > 4 {
			continue
		}
		side, err := number(field)
		if err != nil {
			return nil, invalid("%.40q in the box is not a number", field)
		}
		sides = append(sides, side)
	}
	if count != 4 {
		return nil, invalid("a box is four numbers with decimal points, west,south,east,north, but this has %d", count)
	}
	return sides, nil
}

// number reads a coordinate, which may have the minus sign of typeset text.
func number(text string) (float64, error) {
	return strconv.ParseFloat(strings.ReplaceAll(text, "−", "-"), 64)
}

// splitBox returns the box that runs east from low to high: in two pieces, the
// western first, if it passes the antimeridian.
func splitBox(low, high vertex) []osm.Box {
	between := func(west, east int64) osm.Box {
		return osm.Box{Min: vertex{west, low.y}.point(), Max: vertex{east, high.y}.point()}
	}
	west, width := low.x, high.x-low.x
	if width < 0 {
		width += fullTurn
	}
	if west < -halfTurn {
		west += fullTurn
	} else if west == halfTurn && width > 0 {
		west = -halfTurn
	}
	switch {
	case width >= fullTurn:
		return []osm.Box{between(-halfTurn, halfTurn)}
	case west+width > halfTurn:
		return []osm.Box{between(west, halfTurn), between(-halfTurn, west+width-fullTurn)}
	}
	return []osm.Box{between(west, west+width)}
}
