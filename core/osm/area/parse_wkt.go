package area

import (
	"regexp"
	"strings"

	"github.com/peterstace/simplefeatures/geom"
)

var (
	wktStart = regexp.MustCompile(`(?i)^(SRID[\s\pZ]*=|((MULTI)?(POINT|LINESTRING|POLYGON|SURFACE)|CURVEPOLYGON|GEOMETRYCOLLECTION)[\s\pZ]*Z?M?[\s\pZ]*(\(|EMPTY|$))`)
	wktSigns = strings.NewReplacer("−", "-", "+", "")
	wktSRID  = regexp.MustCompile(`^SRID ?= ?(\d{1,9}) ?; ?`)

	// EWKT has heights without a Z, and an M joined to the keyword. Neither
	// matters here, so every dialect is reduced to two dimensions.
	wktTag   = regexp.MustCompile(`(POINT|STRING|POLYGON|COLLECTION) ?(?:ZM|Z|M)\b`)
	wktExtra = regexp.MustCompile(`([(,] ?[-\d.E]+ [-\d.E]+)(?: [-\d.E]+| NAN){1,2}`)
)

func (r *reader) wkt(text string) ([]polygon, error) {
	if !r.trusted {
		var err error
		if text, err = plainWKT(text); err != nil {
			return nil, err
		}
	}
	g, err := geom.UnmarshalWKT(text, geom.NoValidate{})
	if err != nil {
		return nil, invalid("the WKT cannot be read: %.200s", strings.TrimPrefix(err.Error(), "invalid WKT syntax: "))
	}
	r.notAreal = !g.IsEmpty()
	return polygonsOf(g, r.vertex), nil
}

// plainWKT rewrites text in the one dialect that simplefeatures reads.
func plainWKT(text string) (string, error) {
	if err := checkDepth(strings.ReplaceAll(text, `"`, "")); err != nil {
		return "", err
	}
	var spaced strings.Builder
	for word := range strings.FieldsSeq(strings.ToUpper(wktSigns.Replace(text))) {
		spaced.WriteString(word)
		spaced.WriteByte(' ')
	}
	text = strings.TrimRight(spaced.String(), "; ")
	if srid := wktSRID.FindStringSubmatch(text); srid != nil {
		if srid[1] != "4326" {
			return "", invalid("the area has SRID %s: convert it to degrees (WGS 84, SRID 4326)", srid[1])
		}
		text = text[len(srid[0]):]
	}
	if err := checkDimensions(text); err != nil {
		return "", err
	}
	return wktExtra.ReplaceAllString(wktTag.ReplaceAllString(text, "$1"), "$1"), nil
}

// checkDimensions refuses a ring whose positions differ in length, which would
// otherwise pass a forgotten comma off as a height and a measure.
func checkDimensions(text string) error {
	for list := range strings.FieldsFuncSeq(text, func(c rune) bool { return c == '(' || c == ')' }) {
		want := 0
		for position := range strings.SplitSeq(list, ",") {
			position = strings.TrimSpace(position)
			if !strings.ContainsAny(position, "0123456789") {
				continue
			}
			count := strings.Count(position, " ") + 1
			if want == 0 {
				want = count
			}
			if count != want || count < 2 || count > 4 {
				return invalid(`the WKT cannot be read near %.60q: write positions as "7.4 43.7, 7.5 43.8"`, position)
			}
		}
	}
	return nil
}
