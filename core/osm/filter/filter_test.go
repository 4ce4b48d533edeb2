package filter_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"freshet/core/fault"
	"freshet/core/osm"
	"freshet/core/osm/filter"
	"freshet/core/osm/model"
	"freshet/core/osm/osmtest"
	"freshet/core/osm/pbf"
	"freshet/core/testenv"
)

func TestLinesAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]string{
		"":                                    "",
		" \r\n# roads\n":                      "",
		"Roads, HEALTH\r\nroads":              "roads\nhealth",
		"  w/highway=primary \rn/amenity\r":   "w/highway=primary\nn/amenity",
		"water\nnwr/water\nnwr/water":         "water\nnwr/water",
		"colour=#ff0000":                      "colour=#ff0000",
		"nwr/website=https://example.org/a b": "nwr/website=https://example.org/a b",
	} {
		if f, err := filter.Parse(text); err != nil || f.String() != want || (f == nil) != (want == "") {
			t.Errorf("%q gives %q, %v; want %q", text, f, err, want)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	var many strings.Builder
	for n := range 501 {
		fmt.Fprintln(&many, "ref=", n)
	}
	for text, want := range map[string]string{
		"w/highway n/amenity":     "a line of its own",
		"way/highway":             "letters n, w, r and a",
		"website=http://example":  "start with nwr/",
		"w/":                      "names no key",
		"!=yes":                   "names no key",
		"-R":                      "option",
		`"highway=primary"`:       "quotation mark",
		"name=\xff":               "not text",
		strings.Repeat("k", 5000): "longer than 4096",
		many.String():             "more than 500",
	} {
		if _, err := filter.Parse(text); fault.CodeOf(err) != fault.Invalid || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q gives %v, want %q", text, err, want)
		}
	}
	if _, err := filter.ParseThemes("roads,rivers"); err == nil || !strings.Contains(err.Error(), `"rivers"; the themes are roads, buildings`) {
		t.Errorf("an unknown theme gives %v", err)
	}
}

var expressions = []string{
	"highway", "/highway", "W/highway", "n/amenity", "r/type", "*", "w/*=primary", "name=", "highway!=primary", "highway!=primary, path",
	"name=Old*", "name=*Mill", "name=*ld M*", "name=Old*,x", "addr:*", "*city", "name,name:de = Old Mill", "a/building", "a/*", "an/building", "name!=*",
}

// sample has each of some tags on a node, on ways that are open, closed and closed but too
// short, and on relations of three types.
func sample() model.World {
	world, id := model.World{}, int64(0)
	nodes := func(ids ...int64) (members []model.Member) {
		for _, id := range ids {
			members = append(members, model.Member{Key: model.Key{ID: 1000 + id}})
		}
		return members
	}
	for _, tag := range [][2]string{
		{"highway", "primary"},
		{"highway", "path"},
		{"highway", "service"},
		{"amenity", "school"},
		{"building", "yes"},
		{"building", "no"},
		{"name", "Old Mill"},
		{"name:de", "Old Mill"},
		{"name", "Millpond"},
		{"name", ""},
		{"name", "Old*"},
		{"addr:city", "Ordino"},
		{"Highway", "primary"},
	} {
		add := func(kind osm.Kind, members []model.Member, more ...[2]string) {
			id++
			world.Apply(model.Object{Kind: kind, Head: osm.Head{ID: id, Version: 1}, Tags: append(more, tag), Members: members})
		}
		add(osm.Node, nil)
		for _, way := range [][]model.Member{nodes(1, 2, 3, 4), nodes(1, 2, 3, 1), nodes(1, 2, 1)} {
			add(osm.Way, way)
		}
		for _, name := range []string{"multipolygon", "boundary", "route"} {
			add(osm.Relation, nil, [2]string{"type", name})
		}
	}
	return world
}

func TestMatchesEqualOsmiums(t *testing.T) {
	world := sample()
	source, out := osmtest.Write(t, world, pbf.Header{}), filepath.Join(t.TempDir(), "out.osm.pbf")
	for _, text := range append(slices.Clone(expressions), "roads", "buildings", "education") {
		f, err := filter.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		testenv.Run(t, "osmium", append([]string{"tags-filter", "-R", "-O", "-o", out, source}, f.Expressions()...)...)
		want, _ := osmtest.Read(t, out)
		if difference := world.Filter(f).Difference(want); difference != "" {
			t.Errorf("%q: %s", text, difference)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, text := range append(slices.Clone(expressions), "roads\r\n# a\nwater, health") {
		f.Add(text)
	}
	batch := model.Batch(sample().Sorted()...)
	f.Fuzz(func(t *testing.T, text string) {
		parsed, _ := filter.Parse(text)
		if parsed == nil {
			return
		}
		again, err := filter.Parse(parsed.String())
		if err != nil || !slices.Equal(again.Expressions(), parsed.Expressions()) {
			t.Fatalf("%q is stored as %q, which gives %q, %v", text, parsed, again.Expressions(), err)
		}
		for _, block := range batch {
			matcher := parsed.For(block)
			for i := range block.Len() {
				if matcher.Matches(i) && !parsed.CanMatch(block.Kind) {
					t.Fatalf("%q matches a %s", text, block.Kind)
				}
			}
		}
	})
}
