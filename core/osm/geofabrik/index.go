// Package geofabrik reads Geofabrik's index of regions, finds a region by what
// a user calls it, and chooses the regions from which to cut an area.
//
// It makes no requests. An Index never changes, and is safe for concurrent use.
package geofabrik

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"

	"freshet/core/fault"
	"freshet/core/fetch"
	"freshet/core/osm/area"
	"freshet/core/textio"
)

// MaxIndexBytes is the size of the largest index that ReadIndex reads, some
// fifteen times that of Geofabrik's.
const MaxIndexBytes = 64 << 20

// Region is one of Geofabrik's extracts. Callers must not change it.
type Region struct {
	ID      string // unique, such as "togo" or "us/georgia"
	Name    string // plain text, and not unique
	Parent  string // an ID, or empty; it implies neither path nor containment
	Path    string // its place on the server, such as "africa/togo"
	PBF     string // the URL of its latest extract
	Updates string // the URL of its replication directory, or empty

	outline *area.Area // nil if the index has no usable one
	size    float64    // of the outline, in square kilometres
	keys    keys

	wideOnce sync.Once
	wide     bool
}

// Area returns the outline that the extract is cut with, which runs a little
// outside the region's border. It is a fault.Invalid if the index lacks one.
func (r *Region) Area() (*area.Area, error) {
	if r.outline == nil {
		return nil, fault.New(fault.Invalid, "Geofabrik publishes no outline for %s: give the area as a polygon or a box", r.ID)
	}
	return r.outline, nil
}

// Index is the regions that have an extract to download.
type Index struct {
	regions []*Region // by ID
	byID    map[string]*Region
}

type feature struct {
	Properties struct {
		ID, Name, Parent string
		URLs             struct{ PBF, Updates string }
		Countries        []string `json:"iso3166-1:alpha2"`
		Subdivisions     []string `json:"iso3166-2"`
	}
	Geometry json.RawMessage
}

// FetchIndex also returns the index as it was sent.
func FetchIndex(ctx context.Context, client *fetch.Client, url string) (index *Index, data []byte, err error) {
	if data, err = client.Bytes(ctx, url, MaxIndexBytes); err == nil {
		index, err = ReadIndex(data)
	}
	return index, data, err
}

// ReadIndex reads index-v1.json. It leaves out entries that have no PBF URL.
// Those without a usable outline can be found, but are never a source.
func ReadIndex(data []byte) (*Index, error) {
	if len(data) > MaxIndexBytes {
		return nil, fmt.Errorf("read region index: larger than %d MiB", MaxIndexBytes>>20)
	}
	var file struct{ Features []entry }
	if err := json.Unmarshal(textio.Decode(data), &file); err != nil {
		return nil, fmt.Errorf("read region index: %w", err)
	}
	index := &Index{byID: map[string]*Region{}}
	for _, e := range file.Features {
		if r := e.region; r != nil && index.byID[r.ID] == nil {
			index.regions, index.byID[r.ID] = append(index.regions, r), r
		}
	}
	if len(index.regions) == 0 {
		return nil, errors.New("read region index: it lists no region with a PBF file")
	}
	slices.SortFunc(index.regions, func(a, b *Region) int { return strings.Compare(a.ID, b.ID) })
	return index, nil
}

// entry decodes by itself, so that a malformed one costs only its own region.
type entry struct{ region *Region }

func (e *entry) UnmarshalJSON(data []byte) error {
	var f feature
	if json.Unmarshal(data, &f) == nil && f.Properties.ID != "" && f.Properties.URLs.PBF != "" {
		e.region = f.region()
	}
	return nil
}

func (f *feature) region() *Region {
	p := f.Properties
	r := &Region{
		ID: p.ID, Name: plainName(p.Name, p.ID), Parent: p.Parent,
		Path: pathOf(p.URLs.PBF), PBF: p.URLs.PBF, Updates: p.URLs.Updates,
	}
	r.keys = keysOf(r)
	r.keys.codes = codesOf(r.ID, slices.Concat(p.Countries, p.Subdivisions))
	if outline, err := area.Load(string(f.Geometry)); err == nil {
		r.outline, r.size = outline, outline.SquareKilometres()
	}
	return r
}

// Region returns the region with exactly this ID.
func (x *Index) Region(id string) (*Region, bool) {
	r, ok := x.byID[id]
	return r, ok
}

var htmlTag = regexp.MustCompile(`<[^>]*>`)

// plainName drops markup, and makes "New York" of the name "us/new-york".
func plainName(name, id string) string {
	name = strings.Join(strings.Fields(html.UnescapeString(htmlTag.ReplaceAllString(name, " "))), " ")
	if name != "" && name != id {
		return name
	}
	name = cases.Title(language.English).String(strings.ReplaceAll(path.Base(id), "-", " "))
	return strings.NewReplacer("Us ", "US ", " Of ", " of ").Replace(name)
}

// pathOf gives "europe/monaco" for the address europe/monaco-latest.osm.pbf
// and for europe/monaco/monaco-latest.osm.pbf, its newer form.
func pathOf(address string) string {
	p := strings.Trim(aroundPath.ReplaceAllString(address, ""), "/")
	if dir := path.Dir(p); p != "" && path.Base(dir) == path.Base(p) {
		return dir
	}
	return p
}

var aroundPath = regexp.MustCompile(`^\w+://[^/]*|((-latest)?\.osm\.pbf|\.html)(\?.*)?$`)
