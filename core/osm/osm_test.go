package osm_test

import (
	"math"
	"strconv"
	"testing"

	"freshet/core/osm"
)

func TestBox(t *testing.T) {
	a, b := osm.Point{Lon: -5, Lat: 7}, osm.Point{Lon: 3, Lat: -2}
	box := osm.NoBox.Extend(a).Extend(b)
	if want := (osm.Box{Min: osm.Point{Lon: -5, Lat: -2}, Max: osm.Point{Lon: 3, Lat: 7}}); box != want || box.Union(osm.NoBox) != want {
		t.Errorf("got %v, want %v", box, want)
	}
	for p, want := range map[osm.Point]bool{a: true, b: true, {}: true, {Lon: -6}: false, {Lon: 4}: false, {Lat: -3}: false, {Lat: 8}: false} {
		if box.Contains(p) != want || osm.NoBox.Contains(p) {
			t.Errorf("%v is on the wrong side", p)
		}
	}
}

func TestAppendDegrees(t *testing.T) {
	for coordinate, want := range map[int32]string{
		0: "0", -1: "-0.0000001", 15_000_000: "1.5", 1_799_999_999: "179.9999999", math.MinInt32: "-214.7483648",
	} {
		if got := string(osm.AppendDegrees([]byte("x"), coordinate)); got != "x"+want {
			t.Errorf("%d: got %s, want x%s", coordinate, got, want)
		}
	}
}

func TestDegreesAreAsTheStandardLibraryWritesThem(t *testing.T) {
	for _, units := range []int32{0, 1, -1, 10_000, osm.Degree, -100 * osm.Degree, 999_999_999, 100_500_000, math.MinInt32, math.MaxInt32} {
		if got, want := string(osm.AppendDegrees(nil, units)), strconv.FormatFloat(float64(units)/osm.Degree, 'f', -1, 64); got != want {
			t.Errorf("%d gives %s, want %s", units, got, want)
		}
	}
}
