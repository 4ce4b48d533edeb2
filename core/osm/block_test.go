package osm_test

import (
	"reflect"
	"slices"
	"testing"

	"freshet/core/osm"
	"freshet/core/osm/model"
)

func objectsOf(blocks ...*osm.Block) (objects []model.Object) {
	for _, b := range blocks {
		for i := range b.Len() {
			objects = append(objects, model.ObjectAt(b, i))
		}
	}
	return objects
}

func TestSameSeesEveryDifference(t *testing.T) {
	edits := map[string]func(*model.Object){
		"id":        func(o *model.Object) { o.ID++ },
		"version":   func(o *model.Object) { o.Version++ },
		"time":      func(o *model.Object) { o.Time++ },
		"deleted":   func(o *model.Object) { o.Deleted = true },
		"point":     func(o *model.Object) { o.Point.Lat++ },
		"key":       func(o *model.Object) { o.Tags[0][0] = "x" },
		"value":     func(o *model.Object) { o.Tags[0][1] = "x" },
		"tag count": func(o *model.Object) { o.Tags = nil },
		"ref":       func(o *model.Object) { o.Members[0].ID++ },
		"ref kind":  func(o *model.Object) { o.Members[0].Kind++ },
		"role":      func(o *model.Object) { o.Members[0].Role = "x" },
	}
	common := []string{"id", "version", "time", "deleted", "key", "value", "tag count"}
	for kind, own := range map[osm.Kind][]string{osm.Node: {"point"}, osm.Way: {"ref"}, osm.Relation: {"ref", "ref kind", "role"}} {
		object := func() model.Object {
			return model.Object{Kind: kind, Tags: [][2]string{{"a", "b"}}, Members: []model.Member{{Role: "c"}}}
		}
		original := model.Batch(object())[kind]
		for _, name := range slices.Concat(common, own) {
			edited := object()
			edits[name](&edited)
			if both := model.Batch(edited, object())[kind]; original.Same(0, both, 0) || !original.Same(0, both, 1) {
				t.Errorf("%s: Same is wrong about the %s", kind, name)
			}
		}
	}
}

func TestLookingIntoObjects(t *testing.T) {
	batch := model.Batch(model.NewEditor(1, 40).World.Sorted()...)
	for _, b := range batch[osm.Way:] {
		for i, o := range objectsOf(b) {
			var seen []model.Key
			b.AnyRef(i, func(kind osm.Kind, id int64) bool { seen = append(seen, model.Key{Kind: kind, ID: id}); return false })
			if !slices.EqualFunc(seen, o.Members, func(key model.Key, m model.Member) bool { return key == m.Key }) ||
				b.AnyRef(i, func(osm.Kind, int64) bool { return true }) != (len(o.Members) > 0) {
				t.Errorf("AnyRef saw %v in %+v", seen, o)
			}
			if b.HasTag(i, "type", "multipolygon") != slices.Contains(o.Tags, [2]string{"type", "multipolygon"}) || b.HasTag(i, "type", "route") {
				t.Errorf("HasTag is wrong about %+v", o)
			}
		}
	}
}

func TestResetLeavesNothingBehind(t *testing.T) {
	batch, b := model.Batch(model.NewEditor(1, 40).World.Sorted()...), new(osm.Block)
	for _, kind := range []osm.Kind{osm.Relation, osm.Node, osm.Way, osm.Relation, osm.Node} {
		if b.Reset(kind); b.Footprint() != 0 {
			t.Errorf("an empty block takes %d bytes", b.Footprint())
		}
		if b.Gather(osm.Spans{batch[kind].All()}); !reflect.DeepEqual(objectsOf(b), objectsOf(batch[kind])) {
			t.Errorf("a reused block holds other %ss", kind)
		}
	}
}
