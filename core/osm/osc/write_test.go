package osc

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"testing"

	"github.com/klauspost/compress/gzip"

	"freshet/core/osm"
	"freshet/core/osm/model"
)

func writeAll(tb testing.TB, objects ...model.Object) []byte {
	tb.Helper()
	var out bytes.Buffer
	w := NewWriter(&out)
	for _, o := range objects {
		if err := w.Write(osm.Modify, model.Batch(o)[o.Kind], 0); err != nil {
			tb.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		tb.Fatal(err)
	}
	return out.Bytes()
}

func unzip(tb testing.TB, file []byte) []byte {
	tb.Helper()
	gz, err := gzip.NewReader(bytes.NewReader(file))
	if err != nil {
		tb.Fatal(err)
	}
	text, err := io.ReadAll(gz)
	if err != nil {
		tb.Fatal(err)
	}
	return text
}

func TestWriteActions(t *testing.T) {
	nodes := model.Batch(model.Object{
		Head: osm.Head{ID: 1, Version: 5, Time: 86400, Point: osm.Point{Lon: -1, Lat: 15_000_000}},
		Tags: [][2]string{{"a", "b\n\tc"}},
	}, model.Object{Head: osm.Head{ID: 2}})[osm.Node]
	var out bytes.Buffer
	w := NewWriter(&out)
	err := errors.Join(w.Write(osm.Create, nodes, 0), w.Write(osm.Create, nodes, 1), w.Write(osm.Delete, nodes, 0), w.Close())
	want := prologue + `<create>
 <node id="1" version="5" timestamp="1970-01-02T00:00:00Z" lat="1.5" lon="-0.0000001">
  <tag k="a" v="b&#10;&#9;c"/>
 </node>
 <node id="2" lat="0" lon="0"/>
</create>
<delete>
 <node id="1" version="5" timestamp="1970-01-02T00:00:00Z"/>
</delete>
</osmChange>
`
	if got := string(unzip(t, out.Bytes())); err != nil || got != want {
		t.Errorf("%v\n%s", err, got)
	}
	if w.Write(osm.Create, nodes, 0) == nil || w.Close() == nil {
		t.Error("a closed writer still works")
	}
}

func TestRandomEditsRoundTrip(t *testing.T) {
	for seed := range uint64(10) {
		edits := model.NewEditor(seed, 100).Edit(int(seed * seed * 20))
		file := writeAll(t, edits...)
		got, err := readAll(file)
		if err != nil || len(got) != len(edits) || len(got) > 0 && !reflect.DeepEqual(got, edits) {
			t.Fatalf("seed %d: %d of %d objects, or other ones: %v", seed, len(got), len(edits), err)
		}
		if !bytes.Equal(writeAll(t, edits...), file) {
			t.Fatalf("seed %d: a used compressor gives other bytes", seed)
		}
	}
}

func TestWriteErrorSurfaces(t *testing.T) {
	in, out := io.Pipe()
	in.Close()
	if err := NewWriter(out).Close(); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
}
