package shapes

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// place is a result of Nominatim.
type place struct {
	name     string
	geometry *object
	text     string    // the outline as WKT or KML
	sides    []float64 // west, south, east, north
}

// placesIn returns nil unless the objects are a reply of Nominatim.
func placesIn(objects []*object) (places []place) {
	for _, o := range objects {
		switch {
		case o == nil:
		case o.member("place_id") != nil && o.kind() != "feature" && o.Coordinates == nil:
			places = append(places, placeOf(o))
		case o.member("licence") != nil || o.member("geocoding") != nil:
			places = append(places, placesOfFeatures(o.Features)...)
		}
	}
	return places
}

// placeOf reads the formats json and jsonv2, and the reply of /details.
func placeOf(o *object) place {
	p := place{geometry: o.Geometry}
	// A member that is missing or of another type stays blank.
	var box []jsontext.Value
	for name, into := range map[string]any{"display_name": &p.name, "geojson": &p.geometry, "geotext": &p.text, "geokml": &p.text, "boundingbox": &box} {
		if value := o.member(name); value != nil {
			_ = decode(value, into)
		}
	}
	// Whoever asked for an outline does not mean the box, which is a mere guess round a point.
	askedForOutline := p.geometry != nil || p.text != "" || o.member("svg") != nil
	if len(box) == 4 && !askedForOutline { // south, north, west, east
		for _, n := range []int{2, 0, 3, 1} {
			if side, err := number(strings.Trim(string(box[n]), `"`)); err == nil {
				p.sides = append(p.sides, side)
			}
		}
	}
	return p
}

// placesOfFeatures reads the formats geojson and geocodejson.
func placesOfFeatures(features []*object) (places []place) {
	for _, f := range features {
		var properties struct {
			Name      string `json:"display_name"`
			Geocoding struct{ Label string }
		}
		if f == nil || decode(f.Properties, &properties) != nil || properties.Name+properties.Geocoding.Label == "" {
			return nil
		}
		p := place{name: cmp.Or(properties.Name, properties.Geocoding.Label), geometry: f.Geometry}
		_ = decode(f.BBox, &p.sides) // geocodejson has none
		places = append(places, p)
	}
	return places
}

func (p place) hasOutline() bool {
	return p.geometry != nil && strings.HasSuffix(p.geometry.kind(), "polygon") ||
		strings.Contains(p.text, "POLYGON") || strings.Contains(p.text, "<Polygon")
}

// nominatim reads the place that a reply is about. Later results of the same name,
// or without an outline where the first has one, are no rivals to it.
func (r *reader) nominatim(places []place) error {
	first := places[0]
	rivals := slices.DeleteFunc(slices.Clone(places[1:]), func(p place) bool {
		return p.name != "" && p.name == first.name || first.hasOutline() && !p.hasOutline()
	})
	if len(rivals) > 0 {
		return invalid("the reply of Nominatim has %d places, such as %.100q and %.100q: keep the one that you mean, or ask with limit=1",
			len(rivals)+1, first.name, rivals[0].name)
	}
	switch p := places[max(slices.IndexFunc(places, place.hasOutline), 0)]; {
	case p.hasOutline() && strings.HasPrefix(p.text, "<"):
		return r.kml(p.text)
	case p.hasOutline() && p.text != "":
		_, err := r.rows(p.text)
		return err
	case p.hasOutline():
		return r.objects(nil, p.geometry)
	case len(p.sides) == 4:
		return r.boxIn(Position{p.sides[0], p.sides[1]}, Position{p.sides[2], p.sides[3]}, nil)
	}
	return invalid("the reply of Nominatim has no outline: ask with polygon_geojson=1, for a place that has a boundary")
}
