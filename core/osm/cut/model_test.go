package cut_test

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"freshet/core/osm"
	"freshet/core/osm/cut"
	"freshet/core/osm/filter"
	"freshet/core/osm/layer"
	"freshet/core/osm/model"
	"freshet/core/osm/osmtest"
	"freshet/core/osm/pbf"
)

type box osm.Box

func (b box) Contains(p osm.Point) bool { return osm.Box(b).Contains(p) }
func (b box) Boxes() []osm.Box          { return []osm.Box{osm.Box(b)} }

func square(west, south, side int32) box {
	return box{
		Min: osm.Point{Lon: west * osm.Degree, Lat: south * osm.Degree},
		Max: osm.Point{Lon: (west + side) * osm.Degree, Lat: (south + side) * osm.Degree},
	}
}

// extract is a selection with its file.
type extract struct {
	area      box
	strategy  cut.Strategy
	filter    *filter.Filter
	selection *cut.Selection
	path      string
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newLayer(t *testing.T, world model.World, tombstones bool) *layer.Layer {
	path := osmtest.Write(t, world, pbf.Header{Tombstones: tombstones})
	l := must(layer.Open(t.Context(), path, path+".index"))
	t.Cleanup(func() { check(t, l.Close()) })
	return l
}

func changesLayer(t *testing.T, edits []model.Object) *layer.Layer {
	newest := model.World{}
	for _, o := range edits {
		newest[o.Key()] = o
	}
	return newLayer(t, newest, true)
}

func cutAll(t *testing.T, data layer.Stack, extracts []*extract) {
	var outputs []cut.Output
	for _, e := range extracts {
		e.selection, e.path = cut.NewSelection(e.area, e.strategy), filepath.Join(t.TempDir(), "cut.osm.pbf")
		e.selection.SetFilter(e.filter)
		file := must(os.Create(e.path))
		defer file.Close()
		outputs = append(outputs, cut.Output{Selection: e.selection, Out: pbf.NewWriter(file, pbf.Header{})})
	}
	check(t, cut.Cut(t.Context(), data, outputs...))
	for _, output := range outputs {
		must(output.Out.(*pbf.Writer).Close())
	}
}

func (e *extract) update(ctx context.Context, t *testing.T, view *layer.View, changed []*layer.Layer, restore bool) {
	base := must(pbf.Open(e.path))
	defer base.Close()
	if restore && e.filter == nil {
		e.selection = cut.NewSelection(e.area, e.strategy)
		check(t, e.selection.Restore(ctx, base))
	}
	mayAffect := must(cut.Summarize(ctx, changed)).MayAffect(e.selection)
	edits := must(e.selection.Update(ctx, view, changed, base)).Edits
	if !mayAffect && edits.Len() > 0 {
		t.Fatalf("the summary ruled out %d edits", edits.Len())
	}
	check(t, os.Remove(e.path))
	file := must(os.Create(e.path))
	defer file.Close()
	out := pbf.NewWriter(file, pbf.Header{})
	check(t, pbf.Patch(ctx, base, edits, out, func(pbf.Change) error { return nil }))
	must(out.Close())
}

func (e *extract) expect(t *testing.T, world model.World, when string) {
	t.Helper()
	got, _ := osmtest.Read(t, e.path)
	want := world.CutCompleting(e.area.Contains, e.strategy.CompletedTypes()...).Filter(e.filter)
	if difference := got.Difference(want); difference != "" {
		t.Fatalf("%s, %s in %v with %q: %s", when, e.strategy, e.area, e.filter, difference)
	}
	if got, want := e.selection.MissingNodes(), want.MissingNodes(); got != want {
		t.Fatalf("%s, %s in %v with %q: %d missing nodes, want %d", when, e.strategy, e.area, e.filter, got, want)
	}
}

func someExtracts() (extracts []*extract) {
	for _, area := range []box{square(0, 0, 2), square(1, 1, 4), square(2, 2, 8)} {
		extracts = append(extracts, &extract{area: area, strategy: cut.CompleteWays}, &extract{area: area, strategy: cut.Smart})
	}
	return append(extracts,
		&extract{area: square(1, 1, 5), strategy: cut.CompleteBoundaries},
		&extract{area: square(1, 1, 6), strategy: cut.Smart, filter: must(filter.Parse("w/name=*1*", "n/name=*2*", "a/name=*3*"))},
		&extract{area: square(2, 2, 7), strategy: cut.CompleteWays, filter: must(filter.Parse("r/name"))},
		&extract{area: square(0, 0, 4), strategy: cut.CompleteBoundaries, filter: must(filter.Parse("type!=multipolygon", "nw/name=*4*"))},
	)
}

// The first layer of changes is older than the source, as after a handover with
// a margin, and some updates are told of changes that they have seen before.
func TestCutsAndUpdatesEqualTheModel(t *testing.T) {
	for seed := range uint64(60) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			editor := model.NewEditor(seed, 10+int(seed))
			replayed := editor.Edit(20)
			layers := []*layer.Layer{newLayer(t, maps.Clone(editor.World), false)}
			extracts := someExtracts()
			cutAll(t, layer.Files(layers), extracts)
			for _, e := range extracts {
				e.expect(t, editor.World, "first cut")
			}

			for step := range 12 {
				layers = append(layers, changesLayer(t, append(replayed, editor.Edit(1+step)...)))
				replayed = nil
				view, changed := layer.NewView(layers...), layers[max(1, len(layers)-1-step%2):]
				for _, e := range extracts {
					e.update(t.Context(), t, view, changed, (int(seed)+step)%7 == 0)
					e.expect(t, editor.World, fmt.Sprint("update ", step))
				}
			}

			cutAll(t, layer.Files(layers), extracts)
			for _, e := range extracts {
				e.expect(t, editor.World, "cut of all layers")
			}
		})
	}
}

func TestAWorldOfManyBlocksEqualsTheModel(t *testing.T) {
	editor := model.NewEditor(1, 40_000)
	layers := []*layer.Layer{newLayer(t, editor.World, false), changesLayer(t, editor.Edit(30_000))}
	extracts := slices.Concat(someExtracts()[3:4], someExtracts()[8:9])
	cutAll(t, layer.Files(layers), extracts)
	layers = append(layers, changesLayer(t, editor.Edit(500)))
	for _, e := range extracts {
		e.update(t.Context(), t, layer.NewView(layers...), layers[2:], false)
		e.expect(t, editor.World, "update")
	}
}

func TestAFullPassKeepsItsAreasApart(t *testing.T) {
	editor := model.NewEditor(2, 300)
	var extracts []*extract
	for n := range int32(cut.PerPass) {
		extracts = append(extracts, &extract{area: square(n%8, n/8, 2), strategy: cut.Smart})
		if n%3 == 0 {
			extracts[n].filter = must(filter.Parse(fmt.Sprint("name=*", n%10)))
		}
	}
	cutAll(t, layer.Files([]*layer.Layer{newLayer(t, editor.World, false)}), extracts)
	for _, e := range extracts {
		e.expect(t, editor.World, "cut")
	}
}
