package shapes

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

var (
	// wktStart matches where a geometry starts, but not words such as "Polygon (old)".
	wktStart = regexp.MustCompile(`(?i)^(SRID[\s\pZ]*=[\s\pZ]*(-?\d{1,9})[\s\pZ]*;|` +
		`((MULTI)?(POINT|LINESTRING|POLYGON)|BOX[23]D|BOX)[\s\pZ]*Z?M?[\s\pZ]*(\([\s\pZ]*[-+−.\d(]|EMPTY\b)|` +
		`(MULTISURFACE|MULTICURVE|CURVEPOLYGON|COMPOUNDCURVE|GEOMETRYCOLLECTION)[\s\pZ]*Z?M?[\s\pZ]*(\(|EMPTY\b))`)
	// sqlSRID matches the end of ST_GeomFromText('…', 4326).
	sqlSRID = regexp.MustCompile(`^'\s*\)?\s*,\s*(\d{1,9})\s*\)`)

	errCurved = invalid("the area has curved edges: make them straight first, for example with ST_CurveToLine or ogr2ogr -nlt CONVERT_TO_LINEAR")
)

// wktParser reads well-known text in the dialects of the standard, PostGIS and QGIS.
// After an error it reads nothing more.
type wktParser struct {
	*reader
	rest string
	err  error
}

// wkt reads the geometry that wktStart matched, and returns the text after it.
func (r *reader) wkt(text string, start []string) (rest string, err error) {
	p := wktParser{reader: r, rest: text}
	code, _ := strconv.Atoi(start[2]) // zero if there is none
	if start[2] != "" {
		p.rest = text[len(start[0]):]
	}
	kind := p.keyword()
	if strings.HasPrefix(kind, "BOX") {
		corners := p.line()
		if len(corners) != 2 {
			return "", invalid("a BOX has two corners, as in BOX(7.4 43.7,7.5 43.8)")
		}
		return p.rest, r.boxIn(corners[0], corners[1], srid(code))
	}
	err = r.in(func() (system, error) {
		p.geometry(kind, 0)
		if match := sqlSRID.FindStringSubmatch(p.rest[:min(len(p.rest), 40)]); match != nil {
			code, _ = strconv.Atoi(match[1])
			p.rest = p.rest[len(match[0]):]
		}
		return srid(code), p.err
	})
	return p.rest, err
}

func (p *wktParser) geometry(kind string, depth int) {
	if depth > maxDepth {
		p.fail(errTooDeep)
	}
	switch kind {
	case "POINT", "MULTIPOINT":
		p.points()
	case "LINESTRING", "COMPOUNDCURVE":
		p.lines = append(p.lines, Polygon{p.curve(kind)})
	case "MULTILINESTRING", "MULTICURVE":
		p.lines = append(p.lines, p.curves())
	case "POLYGON", "CURVEPOLYGON":
		p.Polygons = append(p.Polygons, p.curves())
	case "MULTIPOLYGON", "MULTISURFACE", "GEOMETRYCOLLECTION":
		p.list(func() {
			member := p.keyword()
			if member == "" && kind != "GEOMETRYCOLLECTION" {
				member = "POLYGON"
			}
			p.geometry(member, depth+1)
		})
	default:
		p.failHere()
	}
}

func (p *wktParser) points() {
	p.list(func() {
		if p.hasPoints = true; strings.HasPrefix(p.skipSpace(), "(") {
			p.line()
		} else {
			p.position()
		}
	})
}

func (p *wktParser) curves() (curves Polygon) {
	p.list(func() { curves = append(curves, p.curve(p.keyword())) })
	return curves
}

func (p *wktParser) curve(kind string) (line Line) {
	if kind != "COMPOUNDCURVE" {
		return p.straight(kind)
	}
	p.list(func() { line = append(line, p.straight(p.keyword())...) })
	return line
}

func (p *wktParser) straight(kind string) Line {
	if kind == "CIRCULARSTRING" {
		p.fail(errCurved)
	} else if kind != "" && kind != "LINESTRING" {
		p.failHere()
	}
	return p.line()
}

// line refuses positions that differ in length, which would pass a forgotten comma
// off as a height and a measure.
func (p *wktParser) line() (line Line) {
	want := 0
	p.list(func() {
		if line == nil { // growing a long one step by step would take five times the memory
			positions, _, _ := strings.Cut(p.rest, ")")
			line = make(Line, 0, min(strings.Count(positions, ",")+1, maxPositions))
		}
		start := p.rest
		position, numbers := p.position()
		if want == 0 {
			want = numbers
		}
		if line = append(line, position); numbers != want || numbers < 2 || numbers > 4 {
			p.rest = start
			p.failHere()
		}
	})
	return line
}

func (p *wktParser) position() (position Position, numbers int) {
	for ; ; numbers++ {
		end := strings.IndexFunc(p.skipSpace(), func(c rune) bool { return c == ',' || c == ')' || unicode.IsSpace(c) })
		if end <= 0 {
			return position, numbers
		}
		value, err := number(p.rest[:end])
		switch {
		case err != nil:
			return position, 0
		case numbers == 0:
			position.X = value
		case numbers == 1:
			position.Y = value
		}
		p.rest = p.rest[end:]
	}
}

// list reads EMPTY, or items in brackets.
func (p *wktParser) list(item func()) {
	if p.accept("EMPTY") {
		return
	}
	for more := p.accept("("); more && p.err == nil; more = p.accept(",") {
		p.fail(p.count(1))
		if item(); p.accept(")") {
			return
		}
	}
	p.failHere()
}

// keyword reads the name of a type, if one is next, and drops its Z and M.
func (p *wktParser) keyword() string {
	end := strings.IndexFunc(p.skipSpace(), func(c rune) bool { return !unicode.IsLetter(c) && !unicode.IsDigit(c) })
	if end <= 0 || strings.EqualFold(p.rest[:end], "EMPTY") {
		return ""
	}
	word := strings.ToUpper(p.rest[:end])
	p.rest = p.rest[end:]
	p.accept("Z")
	p.accept("M")
	return strings.TrimRight(word, "ZM")
}

func (p *wktParser) accept(word string) bool {
	if rest := p.skipSpace(); len(rest) < len(word) || !strings.EqualFold(rest[:len(word)], word) {
		return false
	}
	p.rest = p.rest[len(word):]
	return true
}

func (p *wktParser) skipSpace() string {
	p.rest = strings.TrimLeftFunc(p.rest, unicode.IsSpace)
	return p.rest
}

func (p *wktParser) fail(err error) {
	if p.err == nil {
		p.err = err
	}
}

func (p *wktParser) failHere() {
	if p.err == nil {
		p.err = wktError(p.skipSpace())
	}
}

func wktError(rest string) error {
	if rest == "" {
		return invalid("the WKT cannot be read: it ends before its brackets close")
	}
	return invalid(`the WKT cannot be read near %.60q: write it as POLYGON((7.4 43.7, 7.5 43.7, 7.5 43.8))`, rest)
}
