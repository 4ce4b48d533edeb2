package extract

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"strings"
	"unicode"
	"unicode/utf8"

	"freshet/core/db"
	"freshet/core/extract/internal/catalog"
	"freshet/core/fault"
	"freshet/core/geocoder"
	"freshet/core/osm/area"
)

const (
	maxNameBytes = 300 // above that of any region, or its address
	smallOutline = 64 << 10
)

// largeOutlines is a semaphore. Reading a million points takes seconds and hundreds of megabytes.
var largeOutlines = make(chan struct{}, 2)

// Coverage is an area as a request gives it: an outline, an OSM relation, or the name of a region.
type Coverage struct {
	Outline    *area.Area // of at most area.MaxTaskPoints
	Simplified float64    // metres by which it had to grow for that
	Relation   int64
	Region     string
}

var errNoCoverage = fault.Field("coverage", "is required: a polygon, a bounding box, a boundary file, an OSM relation or a Geofabrik region")

// ParseCoverage reads an outline or a relation's id, and takes any other short line for a
// region's name. The content may be binary, so it must come untrimmed.
func ParseCoverage(content string) (Coverage, error) {
	text := strings.TrimSpace(content)
	isName := len(text) <= maxNameBytes && utf8.ValidString(text) && !strings.ContainsFunc(text, isControl)
	if text == "" {
		return Coverage{}, errNoCoverage
	} else if id, ok := geocoder.ParseRelation(text); ok {
		return Coverage{Relation: id}, nil
	}
	c, err := parseOutline(content)
	if isName && errors.Is(err, area.ErrNoGeometry) {
		return Coverage{Region: text}, nil
	}
	return c, blameCoverage(err)
}

func isControl(r rune) bool { return unicode.IsControl(r) && r != '\t' }

func parseOutline(content string) (c Coverage, err error) {
	if len(content) > smallOutline || !utf8.ValidString(content) { // a small archive may unpack to much
		largeOutlines <- struct{}{}
		defer func() { <-largeOutlines }()
	}
	if c.Outline, err = area.Parse([]byte(content)); err == nil {
		c.Outline, c.Simplified, err = c.Outline.Simplify(area.MaxTaskPoints)
	}
	return c, err
}

// shape is an extract's area, with the outline that its margin was added to. A later
// margin starts from that outline again.
type shape struct {
	area, original *area.Area
	margin         int
	// Metres by which each was simplified. Those of the area include those of the original.
	simplified, originalSimplified float64
}

// widened returns the shape of an outline with a margin.
func widened(original *area.Area, simplified float64, margin int) (s shape, err error) {
	s = shape{area: original, original: original, margin: margin, originalSimplified: simplified}
	var further float64
	if margin != 0 {
		if s.area, err = original.Widen(float64(margin)); err != nil {
			return shape{}, fault.Field("margin", "%w", err)
		}
		s.area, further, err = s.area.Simplify(area.MaxTaskPoints)
	}
	s.simplified = math.Ceil((simplified+further)*10) / 10
	return s, blameCoverage(err)
}

// originalOf returns an extract's outline without its margin.
func originalOf(ctx context.Context, q db.Querier, id int64) (c Coverage, err error) {
	row, err := db.One[struct {
		Text       string
		Simplified float64
	}](ctx, q, `SELECT `+originalText+` AS text, original_simplified AS simplified FROM tasks WHERE id = $1`, id)
	if err != nil {
		return c, catalog.OrNoTask(err, id)
	}
	c.Simplified = row.Simplified
	c.Outline, err = area.Load(row.Text)
	return c, err
}

// originalText selects the outline without its margin.
const originalText = `COALESCE(NULLIF(original, ''), ` + catalog.AreaText + `)`

// storedOriginal is empty if the area itself is the original.
func (s shape) storedOriginal() string {
	if s.margin == 0 {
		return ""
	}
	return s.original.String()
}

// sketch has enough detail for a map of many areas.
func (s shape) sketch() string {
	text, _ := json.Marshal(s.area.Sketch(60)) // finite numbers
	return string(text)
}

// box returns the area's text if WKT cannot stand for it.
func (s shape) box() string {
	if text := s.area.String(); text != s.area.WKT() {
		return text
	}
	return ""
}
