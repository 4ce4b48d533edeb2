package pbf_test

import (
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"freshet/core/osm"
	"freshet/core/osm/model"
	"freshet/core/osm/osmtest"
	"freshet/core/osm/pbf"
)

func TestExtremesAndTombstonesRoundTrip(t *testing.T) {
	want := model.World{}
	for _, o := range append(model.NewEditor(1, 50).Edit(200),
		model.Object{Head: osm.Head{ID: 2, Point: osm.Point{Lon: math.MinInt32, Lat: math.MaxInt32}}, Tags: [][2]string{{"", ""}, {"a", ""}}},
		model.Object{Head: osm.Head{ID: 3, Point: osm.Point{Lon: math.MaxInt32, Lat: math.MinInt32}}},
		model.Object{Kind: osm.Way, Head: osm.Head{ID: math.MaxInt64, Version: math.MaxInt32}, Members: []model.Member{
			{Key: model.Key{ID: math.MaxInt64}}, {Key: model.Key{ID: math.MinInt64}},
		}},
	) {
		want[o.Key()] = o
	}
	got, header := osmtest.Read(t, osmtest.Write(t, want, pbf.Header{Tombstones: true}))
	if difference := got.Difference(want); difference != "" || !header.Tombstones {
		t.Errorf("%s; header %+v", difference, header)
	}
}

func TestLongStringsStayWithinTheBlockLimit(t *testing.T) {
	batch := osm.NewBatch()
	b, padding := batch[osm.Node], strings.Repeat("x", 1000)
	for id := range int64(6000) {
		for n := range 3 {
			key, value := fmt.Appendf(nil, "%s%d:%d", padding, id, n), fmt.Appendf(nil, "%d:%d%s", id, n, padding)
			b.Tags = append(b.Tags, osm.Tag{Key: b.Strings.Add(key), Value: b.Strings.Add(value)})
		}
		b.Add(osm.Head{ID: id + 1})
	}
	path, _ := writeBatch(t, pbf.Header{}, batch)
	check(t, open(t, path).Survey(t.Context()))
}

func TestScanSkipsUnwantedBlocksOnceItKnowsThem(t *testing.T) {
	path, layout := writeBatch(t, pbf.Header{}, nodes(2, 3*8000))
	file := open(t, path)
	for _, want := range [][]int64{{2, 16_002, 32_002}, {16_002}} {
		var firsts []int64
		holds := func(first, last int64) bool { return first <= 20_000 && last >= 20_000 }
		check(t, file.Scan(t.Context(), osm.Node, pbf.IDs, holds, func(b *osm.Block) func() error {
			first := b.IDs[0]
			return func() error { firsts = append(firsts, first); return nil }
		}))
		if !slices.Equal(firsts, want) {
			t.Errorf("visited the blocks at %v, want %v", firsts, want)
		}
	}
	if !reflect.DeepEqual(file.Layout(), layout) {
		t.Errorf("the writer's layout is %v, the file's %v", layout, file.Layout())
	}
}

func TestReadDecodesOnlyTheColumnsAskedFor(t *testing.T) {
	file := open(t, osmtest.Write(t, model.NewEditor(1, 50).World, pbf.Header{}))
	check(t, file.Survey(t.Context()))
	for _, kind := range osm.Kinds {
		for columns := range pbf.Whole {
			var want, got osm.Block
			frame := file.Layout()[kind][0].Frame
			check(t, errors.Join(file.Read(kind, frame, pbf.Whole, &want), file.Read(kind, frame, columns, &got)))
			if columns&pbf.Shape == 0 {
				want.Points, want.RefEnds, want.Refs, want.RefKinds, want.Roles = nil, nil, nil, nil, nil
			}
			if columns&pbf.Meta == 0 {
				want.Versions, want.Times, want.Deleted = nil, nil, nil
			}
			if columns&pbf.Tags == 0 {
				if want.TagEnds, want.Tags = nil, nil; kind != osm.Relation {
					want.Strings = osm.Strings{}
				}
			}
			if !reflect.DeepEqual(got, want) {
				t.Errorf("%s, columns %03b:\n got %+v\nwant %+v", kind, columns, got, want)
			}
		}
	}
}

func TestWriteErrorSurfaces(t *testing.T) {
	in, out := io.Pipe()
	in.Close()
	if _, err := pbf.NewWriter(out, pbf.Header{}).Close(); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
}
