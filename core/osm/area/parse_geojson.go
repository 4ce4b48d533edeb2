package area

import (
	"encoding/json"
	"errors"
	"strconv"
	"strings"
)

// object is any GeoJSON object. Properties, ids and the old crs member are not
// read, so nothing in them can spoil an outline.
type object struct {
	Type        string          `json:"type"`
	Coordinates json.RawMessage `json:"coordinates"`
	Geometry    *object         `json:"geometry"`
	Geometries  []*object       `json:"geometries"`
	Features    []*object       `json:"features"`
}

// ordinate is a number that, unlike a float64, does not read null as zero.
type ordinate float64

func (o *ordinate) UnmarshalJSON(text []byte) error {
	value, err := strconv.ParseFloat(string(text), 64)
	*o = ordinate(value)
	return err
}

type position []ordinate

func (r *reader) geoJSON(text string) ([]polygon, error) {
	if err := checkDepth(text); err != nil {
		return nil, err
	}
	var root object
	err := json.Unmarshal([]byte(text), &root)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, invalid("the GeoJSON cannot be read at line %d: %w", 1+strings.Count(text[:syntax.Offset], "\n"), err)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return nil, invalid("the GeoJSON has an unexpected %s in %q", mismatch.Value, mismatch.Field)
	}
	if err != nil {
		return nil, invalid("the GeoJSON cannot be read: %w", err)
	}
	return r.objects(&root)
}

func (r *reader) objects(objects ...*object) (parts []polygon, err error) {
	for _, o := range objects {
		if o == nil {
			continue
		}
		more, err := r.object(o)
		if err != nil {
			return nil, err
		}
		parts = append(parts, more...)
	}
	return parts, nil
}

func (r *reader) object(o *object) ([]polygon, error) {
	switch strings.ToLower(strings.TrimSpace(o.Type)) {
	case "featurecollection":
		return r.objects(o.Features...)
	case "geometrycollection":
		return r.objects(o.Geometries...)
	case "feature":
		return r.objects(o.Geometry)
	case "polygon":
		var rings [][]position
		if json.Unmarshal(o.Coordinates, &rings) != nil {
			return nil, invalid("a Polygon's coordinates must be numbers, nested as [[[longitude, latitude], ...]]")
		}
		return r.polygons(rings)
	case "multipolygon":
		var polygons [][][]position
		if json.Unmarshal(o.Coordinates, &polygons) != nil {
			return nil, invalid("a MultiPolygon's coordinates must be numbers, nested as [[[[longitude, latitude], ...]]]")
		}
		return r.polygons(polygons...)
	case "point", "multipoint", "linestring", "multilinestring":
		r.notAreal = true
		return nil, nil
	case "":
		return nil, invalid(`an object in the GeoJSON has no "type"`)
	}
	return nil, invalid("the GeoJSON has the type %.40q: it needs a Polygon or MultiPolygon, alone or in features", o.Type)
}

func (r *reader) polygons(polygons ...[][]position) ([]polygon, error) {
	parts := make([]polygon, len(polygons))
	for n, rings := range polygons {
		for _, positions := range rings {
			vertices := make([]vertex, 0, len(positions)+1)
			for _, p := range positions {
				if len(p) < 2 {
					return nil, invalid("the GeoJSON position %v needs a longitude and a latitude", p)
				}
				vertices = append(vertices, r.vertex(float64(p[0]), float64(p[1])))
			}
			parts[n] = append(parts[n], closed(vertices))
		}
	}
	return parts, nil
}
