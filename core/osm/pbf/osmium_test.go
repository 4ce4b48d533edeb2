package pbf_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"freshet/core/osm"
	"freshet/core/osm/osc"
	"freshet/core/osm/pbf"
	"freshet/core/testenv"
)

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func open(tb testing.TB, path string) *pbf.File {
	tb.Helper()
	file, err := pbf.Open(path)
	check(tb, err)
	tb.Cleanup(func() { file.Close() })
	return file
}

// write makes a file in a temporary folder.
func write(tb testing.TB, header pbf.Header, fill func(*pbf.Writer) error) (string, pbf.Layout) {
	tb.Helper()
	out, err := os.Create(filepath.Join(tb.TempDir(), "written.osm.pbf"))
	check(tb, err)
	layout, err := pbf.Write(out, header, fill)
	check(tb, errors.Join(err, out.Close()))
	return out.Name(), layout
}

func writeBatch(tb testing.TB, header pbf.Header, batch osm.Batch) (string, pbf.Layout) {
	tb.Helper()
	return write(tb, header, func(w *pbf.Writer) error {
		return errors.Join(w.Add(batch[osm.Node]), w.Add(batch[osm.Way]), w.Add(batch[osm.Relation]))
	})
}

func load(tb testing.TB, file *pbf.File) osm.Batch {
	tb.Helper()
	var batch osm.Batch
	for _, kind := range osm.Kinds {
		var spans osm.Spans
		check(tb, file.Scan(tb.Context(), kind, pbf.Whole, nil, func(b *osm.Block) func() error {
			kept := osm.Spans{b.All()}.Gather(kind)
			return func() error { spans = append(spans, kept.All()); return nil }
		}))
		batch[kind] = spans.Gather(kind)
	}
	return batch
}

// wantInOsmium holds a batch against what osmium reads in a file, passed on as XML.
func wantInOsmium(t *testing.T, path string, batch osm.Batch) {
	t.Helper()
	var zipped bytes.Buffer
	gz, _ := gzip.NewWriterLevel(&zipped, gzip.NoCompression)
	_, err := io.WriteString(gz, testenv.Run(t, "osmium", "cat", path, "-f", "osc,add_metadata=version+timestamp"))
	check(t, errors.Join(err, gz.Close()))
	var seen [3]int
	check(t, osc.Read(&zipped, 8000, func(theirs osm.Batch) error {
		for kind, block := range theirs {
			for i, id := range block.IDs {
				if seen[kind] == batch[kind].Len() || !block.Same(i, batch[kind], seen[kind]) {
					t.Fatalf("osmium reads another %s %d in %s", block.Kind, id, path)
				}
				seen[kind]++
			}
		}
		return nil
	}))
	if total := seen[osm.Node] + seen[osm.Way] + seen[osm.Relation]; total != batch.Len() {
		t.Errorf("osmium reads %d objects in %s, not %d", total, path, batch.Len())
	}
}

func underRaceDetector() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

func TestRealFilesMeanTheSameToOsmium(t *testing.T) {
	for _, pattern := range []string{"extracts/*.pbf", "geofabrik/*/*.pbf", "osmium-cases/formats/*.pbf"} {
		for _, path := range testenv.SharedFiles(t, "data/osm", pattern) {
			t.Run(filepath.Base(path), func(t *testing.T) {
				t.Parallel()
				file := open(t, path)
				if underRaceDetector() && file.Size() > 300<<10 {
					t.Skip("takes too long, and runs the same code as the smaller files")
				}
				batch := load(t, file)
				wantInOsmium(t, path, batch)
				written, _ := writeBatch(t, file.Header, batch)
				wantInOsmium(t, written, batch)
			})
		}
	}
}

func TestHeaderMeansTheSameToOsmium(t *testing.T) {
	want := pbf.Header{
		Bounds: osm.Box{Min: osm.Point{Lon: -1_800_000_000, Lat: -1}, Max: osm.Point{Lon: 35_000_000, Lat: 40_000_000}},
		Time:   time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC), Sequence: 4957, FeedURL: "http://127.0.0.1/updates",
	}
	ours, _ := writeBatch(t, want, osm.NewBatch())
	info := testenv.Run(t, "osmium", "fileinfo", ours)
	for _, line := range []string{
		"(-180,-0.0000001,3.5,4)", "osmosis_replication_timestamp=2026-01-02T03:04:05Z", "sorting=Type_then_ID",
		"osmosis_replication_sequence_number=4957", "osmosis_replication_base_url=http://127.0.0.1/updates",
	} {
		if !strings.Contains(info, line) {
			t.Errorf("no %s in\n%s", line, info)
		}
	}
	if got := open(t, ours).Header; got != want {
		t.Errorf("read back %+v", got)
	}
}

func TestRealHistoryIsRefused(t *testing.T) {
	wantRefusal(t, testenv.Shared(t, "data/osm/history/andorra.osh.pbf"), "history file")
}

func TestUnfitFilesFromOsmiumAreRefused(t *testing.T) {
	for _, c := range []struct{ objects, format, want string }{
		{"n2 x1 y1\nn1 x1 y1", "pbf", "node 1 follows 2; sort it"},
		{"w1 Nn1\nn1 x1 y1", "pbf", "not sorted as nodes, ways, relations"},
		{"n1 x1 y1\nr1\nw1", "pbf", "not sorted as nodes, ways, relations"},
		{"n1 x1 y1\nw1\nn2 x1 y1\nw2", "pbf", "not sorted as nodes, ways, relations"},
		{"r1 v1\nr1 v2", "pbf", "relation 1 more than once"},
		{"w-1\nw-2", "pbf", "negative ids"},
		{"w1 Nn1x1y1", "pbf,locations_on_ways=true", "locations on ways"},
		{"n1 x1 y1", "xml", "not a PBF file"},
	} {
		dir := t.TempDir()
		text, path := filepath.Join(dir, "in.opl"), filepath.Join(dir, "unfit.osm.pbf")
		check(t, os.WriteFile(text, []byte(c.objects+"\n"), 0o600))
		testenv.Run(t, "osmium", "cat", text, "-f", c.format, "-o", path)
		wantRefusal(t, path, c.want)
	}
}

func wantRefusal(t *testing.T, path, want string) {
	t.Helper()
	file, err := pbf.Open(path)
	if err == nil {
		defer file.Close()
		err = file.Survey(t.Context())
	}
	if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), filepath.Base(path)) {
		t.Errorf("got %v, want the file's name and %q", err, want)
	}
}
