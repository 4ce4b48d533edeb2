package osc

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"freshet/core/osm"
	"freshet/core/osm/model"
	"freshet/core/testenv"
)

func save(tb testing.TB, file []byte) string {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), "diff.osc.gz")
	if err := os.WriteFile(path, file, 0o600); err != nil {
		tb.Fatal(err)
	}
	return path
}

func load(tb testing.TB, path string) []byte {
	tb.Helper()
	file, err := os.ReadFile(path)
	if err != nil {
		tb.Fatal(err)
	}
	return file
}

// osmiumLines returns a line for each object that osmium reads, less the content
// of deleted ones.
func osmiumLines(t *testing.T, path string) (lines []string) {
	for line := range strings.Lines(testenv.Run(t, "osmium", "cat", path, "-f", "opl,add_metadata=version+timestamp")) {
		if fields := strings.Fields(line); fields[2] == "dD" {
			line = strings.Join(fields[:4], " ")
		}
		lines = append(lines, line)
	}
	return lines
}

func TestRealDiffsMeanTheSameToOsmium(t *testing.T) {
	paths := append(testenv.SharedFiles(t, "data/osm", "planet-minute/*.osc.gz"),
		testenv.SharedFiles(t, "data/osm", "geofabrik/*/updates/*/*/*.osc.gz")...)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			objects, err := readAll(load(t, path))
			if err != nil {
				t.Fatal(err)
			}
			got, want := osmiumLines(t, save(t, writeAll(t, objects...))), osmiumLines(t, path)
			if len(got) != len(want) {
				t.Fatalf("%d objects, want %d", len(got), len(want))
			}
			for i := range got {
				if got[i] != want[i] {
					t.Fatalf("\n got %s\nwant %s", got[i], want[i])
				}
			}
		})
	}
}

func TestOsmiumReadsWhatXMLCannotHold(t *testing.T) {
	odd := model.Object{Kind: osm.Way, Head: osm.Head{ID: 1, Time: 1 << 40}, Tags: [][2]string{
		{"a\x00\x1b\xff\uFFFE\uFFFFz", "\r\n\t<&>\"'"},
		{"long", strings.Repeat("\x01", maxString)},
	}}
	got := osmiumLines(t, save(t, writeAll(t, odd)))
	want := "w1 v0 dV t Ta" + strings.Repeat("%fffd%", 5) + "z=%0d%%0a%%09%<&>\"',long=" + strings.Repeat("%fffd%", maxString/3) + " N\n"
	if !slices.Equal(got, []string{want}) {
		t.Errorf("got %q", got)
	}
}

// BenchmarkDiff works on forty real planet minutes as one file, so that the time
// osmium takes to start is lost in the rest. Speeds are in bytes of XML.
func BenchmarkDiff(b *testing.B) {
	minute := testenv.Shared(b, "data/osm/planet-minute/olu-427.osc.gz")
	path := filepath.Join(b.TempDir(), "forty.osc.gz")
	testenv.Run(b, "osmium", append([]string{"cat", "-o", path}, slices.Repeat([]string{minute}, 40)...)...)
	file := load(b, path)
	size := int64(len(unzip(b, file)))
	var batches []osm.Batch
	if err := Read(bytes.NewReader(file), 1<<16, func(batch osm.Batch) error { batches = append(batches, batch); return nil }); err != nil {
		b.Fatal(err)
	}
	run := func(name string, work func(*testing.B) error) {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(size)
			b.ReportAllocs()
			for b.Loop() {
				if err := work(b); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	osmium := func(args ...string) func(*testing.B) error {
		return func(b *testing.B) error { testenv.Run(b, "osmium", args...); return nil }
	}
	run("read", func(*testing.B) error { return Read(bytes.NewReader(file), 1<<16, discard) })
	run("write", func(*testing.B) error { return writeBatches(batches) })
	run("osmium-read", osmium("fileinfo", "-e", "--no-crc", path))
	run("osmium-read-and-write", osmium("cat", path, "-f", "osc.gz,add_metadata=version+timestamp"))
}

func BenchmarkSmallWrite(b *testing.B) {
	batches := []osm.Batch{model.Batch(model.NewEditor(1, 100).Edit(20)...)}
	b.ReportAllocs()
	for b.Loop() {
		if err := writeBatches(batches); err != nil {
			b.Fatal(err)
		}
	}
}

func writeBatches(batches []osm.Batch) error {
	w := NewWriter(io.Discard)
	for _, batch := range batches {
		for _, block := range batch {
			for i := range block.Len() {
				if err := w.Write(osm.Modify, block, i); err != nil {
					return err
				}
			}
		}
	}
	return w.Close()
}
