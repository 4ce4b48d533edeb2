package shapes

import (
	"cmp"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"freshet/core/osm/area/crs"
)

// esri reads a feature set, feature or geometry of ArcGIS, none of which has a type.
func (r *reader) esri(o *object, stated system) error {
	switch {
	case string(o.member("exceededTransferLimit")) == "true":
		return invalid("the ArcGIS server sent only some of the features (exceededTransferLimit): ask it for fewer")
	case o.member("error") != nil:
		return invalid("this is a server's error and not an area: %.200s", o.member("error"))
	case o.Features != nil:
		return r.objects(stated, o.Features...)
	case o.Geometry != nil || o.member("attributes") != nil:
		return r.objects(stated, o.Geometry)
	case o.member("curveRings") != nil:
		return errCurved
	case o.member("rings") != nil:
		return r.in(func() (system, error) { return stated, r.coordinates(&r.Polygons, o.member("rings"), 1, "the rings") })
	case o.member("paths") != nil:
		return r.in(func() (system, error) { return stated, r.coordinates(&r.lines, o.member("paths"), 1, "the paths") })
	case o.member("xmin") != nil:
		return r.envelope(o, stated)
	case o.member("x") != nil || o.member("points") != nil:
		r.hasPoints = true
		return nil
	}
	return invalid(`an object in the GeoJSON has no "type"`)
}

func (r *reader) envelope(o *object, stated system) error {
	var low, high Position
	if cmp.Or(decode(o.member("xmin"), &low.X), decode(o.member("ymin"), &low.Y), decode(o.member("xmax"), &high.X), decode(o.member("ymax"), &high.Y)) != nil {
		return invalid("an envelope needs the numbers xmin, ymin, xmax and ymax")
	}
	return r.boxIn(low, high, stated)
}

func esriSystem(value jsontext.Value) system {
	var reference struct {
		WKID, LatestWKID int
		WKT, WKT2        string
	}
	if decode(value, &reference) != nil {
		return func() (crs.System, error) { return nil, invalid("the spatialReference %.100s cannot be read", value) }
	}
	definition := cmp.Or(reference.WKT, reference.WKT2)
	if code := cmp.Or(reference.LatestWKID, reference.WKID); code != 0 || definition == "" {
		return srid(code)
	}
	return sync.OnceValues(func() (crs.System, error) { return crs.FromWKT(definition) })
}
