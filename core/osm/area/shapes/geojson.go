package shapes

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"freshet/core/osm/area/crs"
)

// objects reads objects that are in the inherited system, unless they state their own.
func (r *reader) objects(inherited system, objects ...*object) error {
	for _, o := range objects {
		if o == nil {
			continue
		}
		stated := inherited
		if isSet(o.CRS) {
			stated = geoJSONSystem(o.CRS)
		} else if reference := o.member("spatialReference"); reference != nil {
			stated = esriSystem(reference)
		}
		if err := r.object(o, stated); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) object(o *object, stated system) error {
	switch o.kind() {
	case "featurecollection":
		return r.objects(stated, o.Features...)
	case "geometrycollection":
		return r.objects(stated, o.Geometries...)
	case "feature":
		return r.objects(stated, o.Geometry)
	case "topology":
		return r.in(func() (system, error) { return stated, r.topology(o) })
	}
	if o.Type == "" || o.member("rings") != nil {
		return r.esri(o, stated)
	}
	return r.in(func() (system, error) { return stated, r.geometry(o) })
}

func (r *reader) geometry(o *object) error {
	switch o.kind() {
	case "polygon":
		return r.coordinates(&r.Polygons, o.Coordinates, 1, "a Polygon's coordinates")
	case "multipolygon":
		return r.coordinates(&r.Polygons, o.Coordinates, 0, "a MultiPolygon's coordinates")
	case "linestring":
		return r.coordinates(&r.lines, o.Coordinates, 2, "a LineString's coordinates")
	case "multilinestring":
		return r.coordinates(&r.lines, o.Coordinates, 1, "a MultiLineString's coordinates")
	case "point", "multipoint":
		r.hasPoints = true
		return nil
	}
	return invalid("the GeoJSON has the type %.40q: it needs a Polygon or MultiPolygon, alone or in features", o.Type)
}

// coordinates adds lists that have some levels of brackets fewer than a MultiPolygon.
func (r *reader) coordinates(to *[]Polygon, value jsontext.Value, fewer int, subject string) error {
	var polygons []Polygon
	err := decode(slices.Concat([]byte("[["[:fewer]), value, []byte("]]"[:fewer])), &polygons)
	if errors.Is(err, errShortPosition) {
		return invalid("each position in %s needs a longitude and a latitude", subject)
	}
	if err != nil {
		return invalid("%s must be numbers, nested as %slongitude, latitude], ...%s", subject, "[[[["[fewer:], "]]]"[fewer:])
	}
	*to = append(*to, polygons...)
	positions := 0
	for _, line := range slices.Concat(polygons...) {
		positions += max(len(line), 1)
	}
	return r.count(positions)
}

// blankCRS matches a crs member that has only the format's own words, and so states nothing.
var blankCRS = regexp.MustCompile(`(?i)^(?:[\s{}:,]|null|"(?:type|name|properties)?")*$`)

// geoJSONSystem reads the crs member of the GeoJSON of 2008, which GDAL and PostGIS still write.
func geoJSONSystem(value jsontext.Value) system {
	var member struct {
		Properties struct {
			Name, Href string
			Code       jsontext.Value
		}
	}
	if blankCRS.Match(value) {
		return nil
	}
	_ = decode(value, &member) // one of another shape is its own name, and is refused by that
	name := cmp.Or(member.Properties.Name, member.Properties.Href, string(member.Properties.Code), string(value))
	return sync.OnceValues(func() (crs.System, error) { return crs.FromName(strings.Trim(name, `"`)) })
}
