package handlers

import (
	"testing"

	"freshet/core/osm"
)

func FuzzParseBox(f *testing.F) {
	for _, seed := range []string{"1,2,3,4", " -190, -95 ,190,95", "3,2,1,4", "NaN,1,2,3,4", "1e999,0,0,0", "1,2,3", ",,,"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		box, err := parseBox(text)
		if err == nil && text != "" && (!osm.Globe.Contains(box.Min) || !osm.Globe.Contains(box.Max) || !box.Contains(box.Middle())) {
			t.Errorf("%q gives %v", text, box)
		}
	})
}
