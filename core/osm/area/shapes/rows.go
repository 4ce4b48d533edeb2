package shapes

import (
	"bytes"
	"encoding/hex"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"freshet/core/osm/area/crs"
)

// maxWords bounds the time spent on what lies round the geometries.
const maxWords = 5_000_000

var (
	jsonStart = regexp.MustCompile(`^\{\s*"`)
	// moreBrackets matches what follows a geometry whose brackets closed too early.
	moreBrackets = regexp.MustCompile(`^(\s*\)|\s*,\s*\(|\()`)
	// looseCode matches a coordinate system that is named beside a geometry, and not as part of it.
	looseCode = regexp.MustCompile(`(?i)^(?:EPSG|SRID) ?[:=]+ ?(\d{1,9})`)
	// stray matches coordinates that are part of no geometry.
	stray = regexp.MustCompile(`^(\(\s*\(\s*[-+.\d]+\s+[-+.\d]|"coordinates")`)
)

// rows reads the geometries in text that may have more around them: the headers
// and other columns of psql's output, of rows copied from QGIS, or of a CSV file.
func (r *reader) rows(text string) (found bool, err error) {
	firstColumnOnly := strings.HasPrefix(text, "wkt_geom")
	afterArea := "" // the text that follows the last area
	for words := 0; text != ""; words++ {
		if words > maxWords {
			return true, invalid("the area comes with too much other text: give its geometries alone")
		}
		before, length := r.areas(), len(text)
		rest, ok, err := r.cell(text)
		switch {
		case err != nil:
			return true, err
		case !ok:
			if text = rest; len(rest) == length {
				text = skipWord(text)
			}
			continue
		case moreBrackets.MatchString(rest[:min(len(rest), 20)]):
			return true, wktError(rest)
		case firstColumnOnly:
			rest = strings.TrimLeftFunc(rest, func(c rune) bool { return c != '\r' && c != '\n' })
		case r.areas() > before:
			if afterArea != "" && isOtherColumn(afterArea[:len(afterArea)-len(text)]) {
				return true, invalid("a row has two columns with an area: give only the one that you mean")
			}
			afterArea = rest
		}
		found, text = true, rest
	}
	return found, nil
}

func (r *reader) areas() int { return len(r.Polygons) + len(r.Box) }

// isOtherColumn reports whether the text between two geometries makes them columns of one row.
func isOtherColumn(between string) bool {
	return !strings.ContainsAny(between, "\r\n") && strings.ContainsAny(between, "|\t\"")
}

// cell reads the geometry that the text starts with, if it does.
func (r *reader) cell(text string) (rest string, ok bool, err error) {
	head := text[:min(len(text), 200)]
	switch text[0] {
	case 'S', 'P', 'M', 'L', 'G', 'C', 'B', 's', 'p', 'm', 'l', 'g', 'c', 'b':
		if start := wktStart.FindStringSubmatch(head); start != nil {
			rest, err = r.wkt(text, start)
			return rest, true, err
		}
		return text, false, checkLooseCode(head)
	case 'E', 'e':
		return text, false, checkLooseCode(head)
	case '0', 'x', 'X':
		return r.hexWKB(text)
	case '{':
		if jsonStart.MatchString(head) {
			return r.jsonCell(text)
		}
	case '(', '"':
		if stray.MatchString(head) {
			return "", false, invalid("the coordinates at %.40q are not part of any WKT or GeoJSON geometry", text)
		}
	}
	return text, false, nil
}

// checkLooseCode refuses a system that is not supported, whose degrees would pass for those
// of WGS 84. The metres of a supported one are refused later, as out of range.
func checkLooseCode(text string) (err error) {
	if match := looseCode.FindStringSubmatch(text); match != nil && match[1] != "0" {
		_, err = crs.FromName(match[1])
	}
	return err
}

// jsonCell reads or skips an object as a whole, so that no geometry is taken from
// within one and parted from its coordinate system.
func (r *reader) jsonCell(text string) (rest string, ok bool, err error) {
	value, rest, err := r.strictJSON(text)
	hasMember := func(name string) bool { return bytes.Contains(value, []byte(`"`+name+`"`)) }
	if err != nil || bytes.HasSuffix(value, []byte("}")) && !slices.ContainsFunc([]string{"coordinates", "rings", "arcs", "boundingbox"}, hasMember) {
		return rest, false, err
	}
	rest, err = r.jsonValue(text)
	return rest, true, err
}

// hexWKB also takes the x of PostgreSQL's \x and SQL Server's 0x.
func (r *reader) hexWKB(text string) (rest string, ok bool, err error) {
	const shortest = 2 * 9 // the digits of an empty polygon
	digits := text
	if x := strings.IndexAny(text[:min(len(text), 2)], "xX"); x >= 0 {
		digits = text[x+1:]
	}
	rest = strings.TrimLeft(digits, "0123456789abcdefABCDEF")
	digits = digits[:len(digits)-len(rest)]
	if len(digits) <= shortest || !strings.HasPrefix(digits, "0") {
		return text, false, nil
	}
	data, _ := hex.DecodeString(digits[:len(digits)&^1]) // a lone last digit shows as an early end
	if !startsAsWKB(data) {
		return text, false, nil
	}
	return rest, true, r.wkb(data)
}

// skipWord drops a run of letters and digits, or else one byte.
func skipWord(text string) string {
	rest := strings.TrimLeftFunc(text, func(c rune) bool { return unicode.IsLetter(c) || unicode.IsDigit(c) })
	if len(rest) == len(text) {
		return text[1:]
	}
	return rest
}
