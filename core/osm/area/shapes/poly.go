package shapes

import (
	"regexp"
	"strings"
	"unicode"
)

var polyLine = regexp.MustCompile(`(?m)\n[ \t]*[-+]?\d[-+\d.eE]*[ \t]+[-+]?\d[-+\d.eE]*\s*$`)

func isEnd(line string) bool { return strings.EqualFold(strings.TrimSpace(line), "END") }

// endsAsPoly tells the format by its last line, since its first is any name.
func endsAsPoly(text string) bool {
	last := strings.LastIndexAny(text, "\r\n")
	return last >= 0 && isEnd(text[last:])
}

// The places in a .poly file. Several files may follow one another.
const (
	beforeName = iota
	afterName
	betweenRings
	inRing
)

// section is a ring of a .poly file.
type section struct {
	ring Line
	hole bool
}

func (r *reader) poly(text string) error {
	var sections []section
	place, lineNumber := beforeName, 0
	for line := range strings.Lines(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)) {
		line = strings.TrimSpace(line)
		if lineNumber++; lineNumber > maxPositions {
			return errTooMany
		}
		lon, lat, isPosition := polyPosition(line)
		if place == afterName && isPosition { // the name was blank, and that was the label
			sections, place = append(sections, section{}), inRing
		}
		switch {
		case line == "":
		case place == beforeName:
			place = afterName
		case isEnd(line) && place == inRing:
			place = betweenRings
		case isEnd(line):
			place = beforeName
		case place != inRing && !isPosition:
			sections, place = append(sections, section{hole: line[0] == '!'}), inRing
		case place != inRing:
			return invalid("line %d of the .poly file starts a ring that has no label", lineNumber)
		case isPosition:
			last := &sections[len(sections)-1]
			last.ring = append(last.ring, Position{lon, lat})
		default:
			return invalid(`line %d of the .poly file should be a position such as "7.4 43.7", or END, but is %.60q`, lineNumber, line)
		}
	}
	if place != beforeName {
		return invalid("the .poly file stops early: each ring ends with END, and the file with another")
	}
	r.addSections(sections)
	return r.count(lineNumber)
}

// addSections leaves the holes loose, since files list them first, last or after their outline.
func (r *reader) addSections(sections []section) {
	for _, s := range sections {
		if s.hole {
			r.Holes = append(r.Holes, s.ring)
		} else {
			r.Polygons = append(r.Polygons, Polygon{s.ring})
		}
	}
}

func polyPosition(line string) (lon, lat float64, ok bool) {
	gap := strings.IndexFunc(line, unicode.IsSpace)
	if gap < 0 {
		return 0, 0, false
	}
	lon, lonErr := number(line[:gap])
	lat, latErr := number(strings.TrimSpace(line[gap:]))
	return lon, lat, lonErr == nil && latErr == nil
}
