package standin

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"freshet/core/osm"
	"freshet/core/osm/area"
)

// NominatimPath is where a Nominatim expects to be served.
const NominatimPath = "/nominatim"

// Nominatim answers searches and lookups in the format jsonv2. It enforces the usage policy
// of the real one: a request with a stock User-Agent gets 403, and one too soon 429.
type Nominatim struct {
	Places []Place
	Gap    time.Duration // the least time between requests

	mu       sync.Mutex
	last     time.Time
	requests int
}

// Place is something that a Nominatim finds.
type Place struct {
	OSMType    string // node, way or relation
	ID         int64
	Name, Kind string
	Geometry   string // GeoJSON
}

// Requests returns how many have arrived, refused or not.
func (n *Nominatim) Requests() int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.requests
}

func (n *Nominatim) arrivesTooSoon() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	tooSoon := time.Since(n.last) < n.Gap
	n.last = time.Now()
	n.requests++
	return tooSoon
}

func (n *Nominatim) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	switch {
	case n.arrivesTooSoon():
		http.Error(w, "too many requests", http.StatusTooManyRequests)
	case r.UserAgent() == "" || strings.HasPrefix(r.UserAgent(), "Go-http-client"):
		http.Error(w, "name your application", http.StatusForbidden)
	case query.Get("format") != "jsonv2":
		http.Error(w, "only jsonv2 is served here", http.StatusBadRequest)
	case r.URL.Path == NominatimPath+"/search":
		n.send(w, r, func(p Place) bool { return strings.Contains(strings.ToLower(p.Name), strings.ToLower(query.Get("q"))) })
	case r.URL.Path == NominatimPath+"/lookup":
		ids := strings.Split(query.Get("osm_ids"), ",")
		n.send(w, r, func(p Place) bool { return slices.Contains(ids, fmt.Sprint(strings.ToUpper(p.OSMType[:1]), p.ID)) })
	default:
		http.NotFound(w, r)
	}
}

func (n *Nominatim) send(w http.ResponseWriter, r *http.Request, matches func(Place) bool) {
	found := []map[string]any{}
	for _, p := range n.Places {
		if !matches(p) {
			continue
		}
		entry := map[string]any{"osm_type": p.OSMType, "osm_id": p.ID, "display_name": p.Name, "addresstype": p.Kind, "boundingbox": p.boundingBox()}
		if r.URL.Query().Get("polygon_geojson") == "1" {
			entry["geojson"] = json.RawMessage(p.Geometry)
		}
		found = append(found, entry)
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(found) // fails only if the caller has left
}

// boundingBox gives south, north, west and east. They are zero unless the place is an area.
func (p Place) boundingBox() (sides []string) {
	var box osm.Box
	if outline, err := area.Load(p.Geometry); err == nil {
		box = outline.Bounds()
	}
	for _, side := range []int32{box.Min.Lat, box.Max.Lat, box.Min.Lon, box.Max.Lon} {
		sides = append(sides, string(osm.AppendDegrees(nil, side)))
	}
	return sides
}

// townPlaces lie in a Town.
var townPlaces = []Place{
	{"relation", 1, "Old Quarter, Generated Town", "suburb", `{"type":"Polygon","coordinates":[[[14.87,55.1],[14.9,55.085],[14.935,55.1],[14.9,55.15],[14.87,55.1]]]}`},
	{"relation", 2, "Harbour Quarter, Generated Town", "suburb", `{"type":"Polygon","coordinates":[[[14.845,55.065],[14.89,55.07],[14.86,55.095],[14.845,55.065]]]}`},
	{"way", 3, "Town Park, Generated Town", "park", `{"type":"Polygon","coordinates":[[[14.92,55.07],[14.94,55.07],[14.93,55.085],[14.92,55.07]]]}`},
}
