package geocoder

import (
	"cmp"
	"encoding/json"
	"strings"

	"freshet/core/osm/area"
)

// entry is one place in a reply of the format jsonv2.
type entry struct {
	OSMType     string      `json:"osm_type"`
	OSMID       json.Number `json:"osm_id"`
	DisplayName string      `json:"display_name"`
	AddressType string
	Type        string
	BoundingBox [4]json.Number // south, north, west, east
	GeoJSON     json.RawMessage
}

func placesOf(entries []entry) (places []Place) {
	for _, e := range entries {
		box := e.BoundingBox
		place := Place{
			Name: e.DisplayName, Kind: strings.ReplaceAll(cmp.Or(e.AddressType, e.Type), "_", " "),
			Box: string(box[2] + "," + box[0] + "," + box[3] + "," + box[1]),
		}
		if id, err := e.OSMID.Int64(); err == nil && e.OSMType == "relation" {
			place.Relation = id
		}
		places = append(places, place)
	}
	return places
}

// storedOutline is cached in place of a reply, which may be a hundred times its size.
// A refusal is cached too, so that a script's retries do not reach the server.
type storedOutline struct {
	Text       string // as area.Load reads it
	Simplified float64
	Problem    string // why there is no text
}

func outlineOf(entries []entry) storedOutline {
	if len(entries) == 0 || entries[0].GeoJSON == nil {
		return storedOutline{Problem: "the geocoder knows only named boundaries and areas, and this is not among them"}
	}
	var simplified float64
	outline, err := area.Parse(entries[0].GeoJSON)
	if err == nil {
		outline, simplified, err = outline.Simplify(area.MaxTaskPoints)
	}
	if err != nil {
		return storedOutline{Problem: err.Error()}
	}
	return storedOutline{Text: outline.String(), Simplified: simplified}
}
