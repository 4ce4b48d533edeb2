package pbf_test

import (
	"bytes"
	"errors"
	"maps"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"testing"

	"freshet/core/osm"
	"freshet/core/osm/model"
	"freshet/core/osm/osmtest"
	"freshet/core/osm/pbf"
)

type change struct {
	action osm.Action
	object model.Object
}

func record(changes *[]change) pbf.Report {
	return func(c pbf.Change) error {
		*changes = append(*changes, change{c.Action, model.ObjectAt(c.Object())})
		return nil
	}
}

func changesBetween(before, after model.World) (changes []change) {
	for _, o := range before.Changes(after) {
		switch old, existed := before[o.Key()]; {
		case o.Deleted:
			changes = append(changes, change{osm.Delete, old})
		case existed:
			changes = append(changes, change{osm.Modify, o})
		default:
			changes = append(changes, change{osm.Create, o})
		}
	}
	return changes
}

func patch(t *testing.T, base *pbf.File, edits osm.Batch) (path string, changes []change) {
	t.Helper()
	path, layout := write(t, pbf.Header{}, func(w *pbf.Writer) error {
		return pbf.Patch(t.Context(), base, edits, w, record(&changes))
	})
	file := open(t, path)
	if check(t, file.Survey(t.Context())); !reflect.DeepEqual(file.Layout(), layout) {
		t.Fatalf("the writer's layout is %v, the file's %v", layout, file.Layout())
	}
	return path, changes
}

// chop writes a world in blocks of a few objects, some with several kinds.
func chop(t *testing.T, world model.World, random *rand.Rand) string {
	var blocks []osm.Batch
	for objects := range slices.Chunk(world.Sorted(), 1+random.IntN(30)) {
		blocks = append(blocks, model.Batch(objects...))
	}
	path := t.TempDir() + "/chopped.osm.pbf"
	check(t, os.WriteFile(path, pbf.EncodeMixed(blocks), 0o600))
	return path
}

func TestPatchAndCompareAgainstAMap(t *testing.T) {
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 1))
		editor := model.NewEditor(seed, 1+random.IntN(60))
		if seed%5 == 0 {
			maps.DeleteFunc(editor.World, func(key model.Key, _ model.Object) bool { return seed%4 == 3 || key.Kind == osm.Kind(seed%4) })
		}
		path := chop(t, editor.World, random)
		for round := range 4 {
			before := maps.Clone(editor.World)
			repeats := before.Sorted()[:random.IntN(len(before)+1)] // edits that change nothing
			edits := osm.Merge(model.Batch(repeats...), model.Batch(editor.Edit(random.IntN(1<<(2*round)+1))...))
			base, want := open(t, path), changesBetween(before, editor.World)

			var patched, compared []change
			path, patched = patch(t, base, edits)
			got, _ := osmtest.Read(t, path)
			if difference := got.Difference(editor.World); difference != "" {
				t.Fatalf("seed %d, round %d: %s", seed, round, difference)
			}
			check(t, pbf.Compare(t.Context(), base, open(t, path), record(&compared)))
			if !reflect.DeepEqual(patched, want) || !reflect.DeepEqual(compared, want) {
				t.Fatalf("seed %d, round %d:\n  Patch %v\nCompare %v\n   want %v", seed, round, patched, compared, want)
			}
		}
	}
}

// nodes returns n nodes, with the ids first, first+2 and so on.
func nodes(first int64, n int) osm.Batch {
	batch := osm.NewBatch()
	for i := range int64(n) {
		batch[osm.Node].Add(osm.Head{ID: first + 2*i, Version: 1})
	}
	return batch
}

func TestPatchSplitsEvenlyAndCopiesTheRest(t *testing.T) {
	old, oldLayout := writeBatch(t, pbf.Header{}, nodes(2, 3*8000))
	path, _ := patch(t, open(t, old), nodes(20_001, 1))
	file := open(t, path)
	var sizes []int
	check(t, file.Scan(t.Context(), osm.Node, pbf.IDs, nil, func(b *osm.Block) func() error {
		n := b.Len()
		return func() error { sizes = append(sizes, n); return nil }
	}))
	if want := []int{8000, 4001, 4000, 8000}; !slices.Equal(sizes, want) {
		t.Fatalf("blocks of %v, want %v", sizes, want)
	}

	// A block that is damaged behind the reader's back passes only if it is never read.
	data, err := os.ReadFile(old)
	check(t, err)
	last := oldLayout[osm.Node][2]
	clear(data[len(data)-8:])
	check(t, os.WriteFile(old, data, 0o600))
	base := open(t, old)
	base.SetLayout(oldLayout)
	var out bytes.Buffer
	_, err = pbf.Write(&out, pbf.Header{}, func(w *pbf.Writer) error {
		return pbf.Patch(t.Context(), base, nodes(1, 1), w, record(new([]change)))
	})
	if err != nil || !bytes.HasSuffix(out.Bytes(), data[last.Offset:]) {
		t.Errorf("the last block was not copied as it is: %v", err)
	}
}

func TestReportCanEndPatchAndCompare(t *testing.T) {
	stop := errors.New("stop")
	report := func(pbf.Change) error { return stop }
	before, _ := writeBatch(t, pbf.Header{}, nodes(2, 5))
	after, _ := writeBatch(t, pbf.Header{}, nodes(1, 5))
	if err := pbf.Compare(t.Context(), open(t, before), open(t, after), report); !errors.Is(err, stop) {
		t.Errorf("Compare: %v", err)
	}
	if err := pbf.Patch(t.Context(), open(t, before), nodes(1, 1), pbf.NewWriter(new(bytes.Buffer), pbf.Header{}), report); !errors.Is(err, stop) {
		t.Errorf("Patch: %v", err)
	}
}
