package area

import (
	"regexp"
	"slices"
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
	vertices []vertex
	hole     bool
}

func (r *reader) poly(text string) ([]polygon, error) {
	var sections []section
	place, lineNumber := beforeName, 0
	for line := range strings.Lines(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)) {
		line = strings.TrimSpace(line)
		lineNumber++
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
			return nil, invalid("line %d of the .poly file starts a ring that has no label", lineNumber)
		case isPosition:
			last := &sections[len(sections)-1]
			last.vertices = append(last.vertices, r.vertex(lon, lat))
		default:
			return nil, invalid(`line %d of the .poly file should be a position such as "7.4 43.7", or END, but is %.60q`, lineNumber, line)
		}
	}
	if place != beforeName {
		return nil, invalid("the .poly file stops early: each ring ends with END, and the file with another")
	}
	return r.assemble(sections)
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

// assemble gives each hole to the nearest outline before it that surrounds it.
// Files also list their holes first or last, so failing that any outline does.
func (r *reader) assemble(sections []section) (parts []polygon, err error) {
	var holes []ring
	var before []int // for each hole, how many outlines precede it
	for _, s := range sections {
		if s.hole {
			holes, before = append(holes, closed(s.vertices)), append(before, len(parts))
		} else {
			parts = append(parts, polygon{closed(s.vertices)})
		}
	}
	if err := r.checkCount(slices.Concat(parts, []polygon{holes})); err != nil || len(parts) == 0 {
		return nil, err
	}
	for n, hole := range holes {
		owner := owner(parts, max(before[n]-1, 0), hole)
		parts[owner] = append(parts[owner], hole)
	}
	return parts, nil
}

// owner searches backwards from the likely outline, which is also the default.
func owner(parts []polygon, likely int, hole ring) int {
	for step := range parts {
		n := (likely - step + len(parts)) % len(parts)
		if len(hole) > 1 && parts[n][0].surrounds(hole) {
			return n
		}
	}
	return likely
}
