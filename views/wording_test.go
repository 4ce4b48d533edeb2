package views

import "testing"

func TestPagesNameNoFieldsOfTheAPI(t *testing.T) {
	for message, want := range map[string]string{
		"destinationPath: out:a overlaps the source":                 "To folder: out:a overlaps the source",
		"give the task sources=east,west, or raise osm-max-download": "put east,west in the task's “Cut from” field, or raise osm-max-download",
		"open path: no such file":                                    "open path: no such file",
	} {
		if got := inPageWords(message); got != want {
			t.Errorf("%q became %q", message, got)
		}
	}
}
