package area_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"freshet/core/osm/area"
)

func sketch(t *testing.T, text string, detail int) area.Sketch {
	t.Helper()
	a, err := area.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return a.Sketch(detail)
}

func TestASketchKeepsTheShapeAndDropsDetail(t *testing.T) {
	var corners []string
	for n := range 5000 {
		sine, cosine := math.Sincos(float64(n) * 2 * math.Pi / 5000)
		corners = append(corners, fmt.Sprintf("%.7f %.7f", cosine, sine))
	}
	if got := sketch(t, "POLYGON(("+strings.Join(corners, ",")+"))", 60); len(got[0][0]) < 100 || len(got[0][0]) > 200 {
		t.Errorf("a circle keeps %d corners", len(got[0][0]))
	}
	for text, want := range map[string]string{
		"POLYGON((0 0,9 0,9 0.001,0 0))":                        "[[[[0 0] [9 0] [9 0.001] [0 0]]]]",
		"POLYGON((0 0,9 0,9 9,0 0),(5 1,5.01 1,5.01 1.01,5 1))": "[[[[0 0] [9 0] [9 9] [0 0]]]]",
		"179,1,-179,2": "[[[[179 1] [180 1] [180 2] [179 2] [179 1]]] [[[180 1] [181 1] [181 2] [180 2] [180 1]]]]",
	} {
		if got := fmt.Sprint(sketch(t, text, 60)); got != want {
			t.Errorf("%s gives %s", text, got)
		}
	}
}
