package replication

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"freshet/core/fault"
	"freshet/core/testenv"
)

const geofabrikState = "# original OSM minutely replication sequence number 7361559\nsequenceNumber=4957\ntimestamp=2026-11-06T21\\:21\\:21Z\n"

func TestStateSpellings(t *testing.T) {
	want := State{4957, time.Date(2026, 11, 6, 21, 21, 21, 0, time.UTC), 7361559}
	if got := string(want.Text()); got != geofabrikState {
		t.Errorf("Text gives %q", got)
	}
	for _, text := range []string{
		geofabrikState,
		"\uFEFF" + strings.ReplaceAll(geofabrikState, "\n", " \r\n"),
		"timestamp = 2026-11-06T22:21:21.5+01:00\n\ntxnActiveList=\n#sequenceNumber=1\nSequenceNumber=004957\n#" + planetComment + " 7361559",
	} {
		if got, err := ParseState([]byte(text)); err != nil || got != want {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
}

func TestInvalidStates(t *testing.T) {
	texts := []string{"<html>", strings.Replace(geofabrikState, "4957", "-1", 1), strings.Replace(geofabrikState, "4957", "1000000000", 1)}
	for n := range len(geofabrikState) - 1 {
		texts = append(texts, geofabrikState[:n])
	}
	for _, text := range texts {
		if got, err := ParseState([]byte(text)); fault.CodeOf(err) != fault.Invalid {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
}

func TestRealStates(t *testing.T) {
	for pattern, regional := range map[string]bool{
		"state/*.txt": false, "geofabrik/*/updates/state.txt": true, "geofabrik/*/updates/*/*/*.txt": true,
	} {
		for _, path := range testenv.SharedFiles(t, "data/osm", pattern) {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			state, err := ParseState(text)
			if err != nil || (state.Planet != 0) != regional {
				t.Errorf("%s: got %v, %v", path, state, err)
			}
			ours := string(state.Text())
			if ours[0] != '#' {
				t.Errorf("osmupdate cannot read %q", ours)
			}
			for line := range strings.Lines(strings.TrimPrefix(ours, "# replication state\n")) {
				if !slices.Contains(strings.Split(string(text), "\n"), strings.TrimSpace(line)) {
					t.Errorf("%s has no line %q", path, line)
				}
			}
		}
	}
}

func TestPaths(t *testing.T) {
	for sequence, path := range map[int64]string{0: "000/000/000", 7361559: "007/361/559", maxSequence: "999/999/999"} {
		if got, ok := ParsePath(path); !ok || got != sequence || Path(sequence) != path {
			t.Errorf("%d gives %s, and %s gives %d", sequence, Path(sequence), path, got)
		}
	}
	for _, path := range []string{"", "7/361/559", "007361559", "+07/361/559", "007/361/559\n", "/007/361/559", "../361/559"} {
		if got, ok := ParsePath(path); ok {
			t.Errorf("%s gives %d", strconv.Quote(path), got)
		}
	}
}

func FuzzParseState(f *testing.F) {
	f.Add([]byte(geofabrikState))
	f.Add([]byte("timestamp=9999-12-31T23:59:59.9-01:00\r\nsequenceNumber=0"))
	f.Fuzz(func(t *testing.T, text []byte) {
		if state, err := ParseState(text); err == nil {
			if again, err := ParseState(state.Text()); err != nil || again != state {
				t.Fatalf("%v reads back as %v, %v", state, again, err)
			}
		}
	})
}
