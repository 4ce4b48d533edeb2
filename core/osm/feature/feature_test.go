package feature

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/peterstace/simplefeatures/geom"

	"freshet/core/osm"
)

// drawing is ways whose node ids spell their positions: 37 is at 3° east, 7° north.
type drawing [][]int64

func (drawing) Node(id int64) (osm.Point, bool) {
	return osm.Point{Lon: int32(id / 10 * osm.Degree), Lat: int32(id % 10 * osm.Degree)}, id < 100
}

func (d drawing) Way(id int64) ([]int64, bool) { return d[id], d[id] != nil }

// assemble builds a multipolygon of all the ways, and has another library check that it is valid.
func (d drawing) assemble(t *testing.T) (area geom.Geometry, err error) {
	t.Helper()
	block := &osm.Block{Kind: osm.Relation}
	for _, tag := range [][2]string{{"type", "multipolygon"}, {"natural", "water"}} {
		block.Tags = append(block.Tags, osm.Tag{Key: block.Strings.Add([]byte(tag[0])), Value: block.Strings.Add([]byte(tag[1]))})
	}
	for id := range d {
		block.Refs, block.RefKinds, block.Roles = append(block.Refs, int64(id)), append(block.RefKinds, osm.Way), append(block.Roles, 0)
	}
	block.Add(osm.Head{ID: 1})
	err = (&Builder{Members: d}).Build(block, 0, func(f *Feature) {
		var invalid error
		if area, invalid = geom.UnmarshalWKB(f.AppendWKB(nil)); invalid != nil {
			t.Fatalf("%v gives an invalid area: %v", d, invalid)
		}
		if fromJSON, err := geom.UnmarshalGeoJSON(f.AppendGeoJSON(nil)); err != nil || !geom.ExactEquals(fromJSON, area) {
			t.Fatalf("%v gives %s, but in WKB %s: %v", d, f.AppendGeoJSON(nil), area.AsText(), err)
		}
		if !geom.ExactEquals(area.ForceCCW(), area) {
			t.Fatalf("%v gives rings that run the wrong way: %s", d, area.AsText())
		}
	})
	return area, err
}

func TestProblemsAreNamed(t *testing.T) {
	for want, d := range map[string]drawing{
		"no ways":             {},
		"way 1 is missing":    {{0, 20, 22, 0}, nil},
		"node 100 is missing": {{0, 20, 100, 0}},
		"not closed":          {{0, 20, 22}},
		"crosses itself":      {{0, 22, 20, 2, 0}},
		"between two nodes":   {{0, 40, 44, 4, 0}, {20, 32, 12, 20}},
		"along itself":        {{0, 40, 44, 0}, {0, 20, 21, 0}},
		"encloses nothing":    {{0, 20, 22, 0}, {0, 22, 20, 0}},
	} {
		if _, err := d.assemble(t); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v gives %v, want %q", d, err, want)
		}
	}
}

// Random triangles of a grid touch and nest in every way, and their area is known.
func TestAnyTrianglesOfAGridAssemble(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 150 {
		d, density := drawing{{88, 98, 99, 88}}, random.Float64()
		for corner := range int64(70) {
			for _, third := range []int64{corner + 1, corner + 10} {
				if corner%10 < 7 && random.Float64() < density {
					d = append(d, []int64{corner, third, corner + 11, corner})
				}
			}
		}
		area, err := d.assemble(t)
		if want := float64(len(d)) / 2; err != nil || area.Area() != want {
			t.Fatalf("%v gives an area of %v and %v, want %v", d, area.Area(), err, want)
		}
	}
}

func FuzzAssemble(f *testing.F) {
	f.Add([]byte{0, 90, 99, 9, 0, 255, 11, 81, 88, 18, 11, 255, 22, 72, 77, 22})
	f.Add([]byte{0, 22, 20, 2})
	f.Fuzz(func(t *testing.T, data []byte) {
		d := drawing{{}}
		for _, b := range data[:min(len(data), 60)] {
			if last := &d[len(d)-1]; b < 200 {
				*last = append(*last, int64(b%100))
			} else {
				d = append(d, []int64{})
			}
		}
		area, err := d.assemble(t)
		slices.Reverse(d)
		for _, way := range d {
			slices.Reverse(way)
		}
		if again, errAgain := d.assemble(t); (err == nil) != (errAgain == nil) || !geom.ExactEquals(area, again) {
			t.Errorf("%v gives %s, but backwards %s", d, again.AsText(), area.AsText())
		}
	})
}
