// Package geocoder finds places and their outlines through a Nominatim server.
//
// It keeps to the usage policy of OpenStreetMap's own: all the nodes of a database
// together send one request at a time, a second apart, and cache the answers. The rest
// of the policy is the caller's: ask only when a person does, and show the Attribution.
package geocoder

import (
	"cmp"
	"context"
	"encoding/json"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"freshet/core/db"
	"freshet/core/fault"
	"freshet/core/fetch"
	"freshet/core/osm/area"
)

// Attribution must be shown with what was found.
const Attribution = "Found with Nominatim. Data © OpenStreetMap contributors, ODbL"

const (
	maxQueryBytes  = 300
	maxSearchBytes = 1 << 20
)

// Geocoder is safe for concurrent use.
type Geocoder struct {
	url    string
	client *fetch.Client
	cache  cache
	turns  turns
}

// New returns the geocoder for a server's base URL. With an empty one it refuses every request.
func New(baseURL, userAgent string, database *db.DB) *Geocoder {
	return &Geocoder{
		url: baseURL, client: fetch.New(userAgent).WithRetryPause(time.Second),
		cache: cache{database}, turns: turns{db: database, gap: time.Second, patience: 10 * time.Second},
	}
}

// On reports whether there is a server to ask.
func (g *Geocoder) On() bool { return g.url != "" }

// Place is a result of a search.
type Place struct {
	Name     string // with the places that it lies in
	Kind     string // such as city or county
	Relation int64  // 0 if it is a node or a way
	Box      string // west,south,east,north
}

// Coverage returns the text that gives a task this place: its outline, or else the box around it.
func (p Place) Coverage() string {
	if p.Relation == 0 {
		return p.Box
	}
	return "relation/" + strconv.FormatInt(p.Relation, 10)
}

// Search returns the places of a name, best first, or the one relation that the query refers to.
func (g *Geocoder) Search(ctx context.Context, query string) ([]Place, error) {
	query = strings.ToLower(strings.Join(strings.Fields(query), " "))
	if query == "" || len(query) > maxQueryBytes {
		return nil, fault.Field("q", "must be the name of a place, of at most %d bytes", maxQueryBytes)
	}
	address := g.address("search", url.Values{"q": {query}, "limit": {"10"}})
	if id, ok := ParseRelation(query); ok {
		address = g.address("lookup", url.Values{"osm_ids": {relationKey(id)}})
	}
	return ask(ctx, g, address, maxSearchBytes, placesOf)
}

// Outline returns the outline of a relation, simplified for a task, and the metres by which
// it was. If there is none, the error is a fault.Invalid.
func (g *Geocoder) Outline(ctx context.Context, relation int64) (outline *area.Area, simplified float64, err error) {
	found, err := ask(ctx, g, g.outlineAddress(relation), area.MaxBytes, outlineOf)
	if err != nil {
		return nil, 0, err
	} else if found.Text == "" {
		return nil, 0, fault.New(fault.Invalid, "relation %d gives no outline: %s", relation, found.Problem)
	}
	outline, err = area.Load(found.Text)
	return outline, found.Simplified, err
}

// HasOutline reports whether Outline would answer from the cache.
func (g *Geocoder) HasOutline(ctx context.Context, relation int64) bool {
	found, _ := g.cache.get(ctx, g.outlineAddress(relation), new(storedOutline)) // Outline reports the error
	return found
}

func (g *Geocoder) outlineAddress(relation int64) string {
	return g.address("lookup", url.Values{"osm_ids": {relationKey(relation)}, "polygon_geojson": {"1"}})
}

func relationKey(id int64) string { return "R" + strconv.FormatInt(id, 10) }

// address keeps the query of the base URL, where a commercial server wants its key.
func (g *Geocoder) address(endpoint string, query url.Values) string {
	base, ownQuery, _ := strings.Cut(g.url, "?")
	query.Set("format", "jsonv2")
	return strings.TrimRight(base, "/") + "/" + endpoint + "?" + strings.TrimPrefix(ownQuery+"&"+query.Encode(), "&")
}

var relationPattern = regexp.MustCompile(
	`(?i)^(?:(?:https?://)?(?:www\.)?(?:openstreetmap|osm)\.org/(?:browse/)?relation/(\d{1,18})(?:[/?#]\S*)?|(?:r|rel|relation)\s*[/:]?\s*(\d{1,18}))$`)

// ParseRelation reads relation/9407, r9407, or the address of that relation on openstreetmap.org.
func ParseRelation(text string) (id int64, ok bool) {
	m := relationPattern.FindStringSubmatch(strings.TrimSpace(text))
	if m == nil {
		return 0, false
	}
	id, _ = strconv.ParseInt(cmp.Or(m[1], m[2]), 10, 64) // 18 digits always fit
	return id, id > 0
}

// ask returns what read makes of the reply at an address, from the cache if it is there.
func ask[T any](ctx context.Context, g *Geocoder, address string, limit int64, read func([]entry) T) (result T, err error) {
	if !g.On() {
		return result, fault.New(fault.Invalid, "this server looks up no places, because its geocoder-url is none")
	}
	cached := func() (bool, error) { return g.cache.get(ctx, address, &result) }
	err = g.turns.take(ctx, cached, func(ctx context.Context) error {
		reply, err := g.client.Bytes(ctx, address, limit)
		if err != nil {
			return fault.New(fault.Unavailable, "the geocoder gave no answer: %w", err)
		}
		var entries []entry
		if json.Unmarshal(reply, &entries) != nil {
			return fault.New(fault.Unavailable, "%s does not answer as Nominatim does; check geocoder-url", fetch.Redact(address))
		}
		result = read(entries)
		return g.cache.put(ctx, address, result)
	})
	return result, err
}
