package shapes

import (
	"encoding/xml"
	"errors"
	"io"
	"slices"
	"strings"
)

const maxXMLDepth = 200 // folders nest freely

// kmlParser takes the geometries of a document, wherever they lie in it.
type kmlParser struct {
	*reader
	path    []string // the open elements, in lower case
	text    strings.Builder
	isKML   bool
	hasLink bool
}

func (r *reader) kml(text string) error {
	d := xml.NewDecoder(strings.NewReader(text))
	d.Strict = false // descriptions often hold HTML's entities and bare ampersands
	// Only ASCII matters here, and the text has been decoded, whatever it declares.
	d.CharsetReader = func(_ string, text io.Reader) (io.Reader, error) { return text, nil }
	p, before := kmlParser{reader: r}, r.positions
	for {
		token, err := d.Token()
		if errors.Is(err, io.EOF) {
			return p.finish(r.positions > before)
		}
		if err != nil {
			return invalid("the KML cannot be read: %.200s", err)
		}
		if err := p.token(token); err != nil {
			return err
		}
	}
}

func (p *kmlParser) finish(found bool) error {
	if !p.isKML {
		return invalid("this is XML but not KML: save the area as KML, GeoJSON or a GeoPackage")
	}
	if p.hasLink && !found {
		p.linesErr = invalid("the KML only links to another file (NetworkLink): export it again with its data")
	}
	return nil
}

func (p *kmlParser) token(token xml.Token) error {
	switch t := token.(type) {
	case xml.StartElement:
		if len(p.path) == maxXMLDepth {
			return invalid("the KML is nested more than %d deep", maxXMLDepth)
		}
		return p.open(strings.ToLower(t.Name.Local))
	case xml.CharData:
		if p.ancestor(0) == "coordinates" {
			p.text.Write(t)
		}
	case xml.EndElement:
		defer func() { p.path = p.path[:len(p.path)-1] }()
		if p.ancestor(0) == "coordinates" {
			return p.addCoordinates()
		}
	}
	return nil
}

func (p *kmlParser) open(name string) error {
	if len(p.path) == 0 {
		p.isKML = slices.Contains([]string{"kml", "document", "folder", "placemark", "multigeometry", "polygon"}, name)
	}
	p.path = append(p.path, name)
	p.hasLink = p.hasLink || name == "networklink"
	if name != "polygon" {
		return nil
	}
	p.Polygons = append(p.Polygons, nil)
	return p.count(1)
}

// ancestor returns the name of the open element, or of one some levels above it.
func (p *kmlParser) ancestor(levels int) string {
	if levels >= len(p.path) {
		return ""
	}
	return p.path[len(p.path)-1-levels]
}

func (p *kmlParser) addCoordinates() error {
	line, err := p.kmlLine(p.text.String())
	p.text.Reset()
	switch parent := p.ancestor(1); {
	case parent == "linearring" && (p.ancestor(2) == "polygon" || p.ancestor(3) == "polygon"):
		last := &p.Polygons[len(p.Polygons)-1]
		*last = append(*last, line)
	case parent == "linearring" || parent == "linestring":
		p.lines = append(p.lines, Polygon{line})
	default:
		p.hasPoints = true
		return nil
	}
	return err
}

// kmlLine reads "lon,lat,height lon,lat,height", also with spaces round the commas.
func (r *reader) kmlLine(text string) (line Line, err error) {
	var tuple string
	for field := range strings.FieldsSeq(text) {
		if tuple != "" && field[0] != ',' && !strings.HasSuffix(tuple, ",") || len(tuple) > 200 {
			if line, err = r.appendTuple(line, tuple); err != nil {
				return nil, err
			}
			tuple = ""
		}
		tuple += field
	}
	if tuple == "" {
		return nil, nil
	}
	return r.appendTuple(line, tuple)
}

func (r *reader) appendTuple(line Line, tuple string) (Line, error) {
	lon, rest, _ := strings.Cut(tuple, ",")
	lat, height, _ := strings.Cut(rest, ",")
	x, lonErr := number(lon)
	y, latErr := number(lat)
	if lonErr != nil || latErr != nil || strings.Contains(height, ",") {
		return nil, invalid(`the KML has the position %.60q: write positions as "7.4,43.7 7.5,43.8"`, tuple)
	}
	return append(line, Position{x, y}), r.count(1)
}
