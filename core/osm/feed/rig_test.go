package feed_test

import (
	"bytes"
	"cmp"
	"io"
	"maps"
	"path/filepath"
	"testing"
	"time"

	"freshet/core/osm"
	"freshet/core/osm/feed"
	"freshet/core/osm/layer"
	"freshet/core/osm/model"
	"freshet/core/osm/osc"
	"freshet/core/osm/osmtest"
	"freshet/core/osm/pbf"
)

const startTime = 1_700_000_000

// history is the versions of an extract. Diff n leads to file n, and diff 0 is empty.
type history struct {
	*testing.T
	files   []model.World
	diffs   [][]byte
	entries [][]model.Object
	deletes []feed.Deletes
}

func newHistory(t *testing.T, first model.World) *history {
	return &history{T: t, files: []model.World{first}, diffs: [][]byte{nil}, entries: [][]model.Object{nil}}
}

func (h *history) check(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

// nextTime is the time of the next diff.
func (h *history) nextTime() int64 { return startTime + int64(len(h.files)) }

func (h *history) open(world model.World) *layer.Layer {
	path := osmtest.Write(h, world, pbf.Header{Tombstones: true})
	l, err := layer.Open(h.Context(), path, filepath.Join(filepath.Dir(path), "index"))
	h.check(err)
	h.Cleanup(func() { h.check(l.Close()) })
	return l
}

// publish adds a file that was cut from data, which may hold tombstones.
func (h *history) publish(step feed.Step, data, file model.World) error {
	step.Time, step.Deletes = time.Unix(h.nextTime(), 0), h.deletes
	step.Before, step.Data = h.open(h.files[len(h.files)-1]).File, layer.NewView(h.open(data))
	var out bytes.Buffer
	diff := feed.NewDiff(&out, step)
	h.check(pbf.Compare(h.Context(), step.Before, h.open(file).File, func(c pbf.Change) error {
		return diff.Add(h.Context(), c)
	}))
	if err := diff.Close(h.Context()); err != nil {
		return err
	}
	deletes, err := feed.ReadDeletes(bytes.NewReader(out.Bytes()))
	h.files, h.diffs, h.deletes = append(h.files, file), append(h.diffs, out.Bytes()), append(h.deletes, deletes)
	h.entries = append(h.entries, h.read(&out))
	return err
}

// read fails if a diff has an object twice.
func (h *history) read(diff io.Reader) (entries []model.Object) {
	seen := map[model.Key]bool{}
	h.check(osc.Read(diff, 1000, func(batch osm.Batch) error {
		for _, block := range batch {
			for i := range block.IDs {
				o := model.ObjectAt(block, i)
				if seen[o.Key()] {
					h.Errorf("a diff has %v twice", o.Key())
				}
				seen[o.Key()], entries = true, append(entries, o)
			}
		}
		return nil
	}))
	return entries
}

// randomHistory edits a world and moves the area's edge to and fro. Some edits are
// dated in the second of their diff, and some after it.
func randomHistory(t *testing.T, seed uint64, steps int) *history {
	editor := model.NewEditor(seed, 60)
	cut := func(step int) model.World {
		edge := int32(3+step/2%3*2) * osm.Degree
		return editor.World.Cut(func(p osm.Point) bool { return p.Lon < edge }, seed%2 == 0)
	}
	h, data := newHistory(t, cut(0)), maps.Clone(editor.World)
	for step := 1; step <= steps; step++ {
		editor.Time = h.nextTime() + []int64{-1, 0, 5}[step%3]
		for _, o := range editor.Edit(12) {
			data[o.Key()] = o
		}
		h.check(h.publish(feed.Step{Recut: step%2 == 0}, data, cut(step)))
	}
	return h
}

// mergeByVersion applies entries as clients do: the highest version wins, then the
// latest time. They disagree about ties.
func mergeByVersion(file model.World, entries []model.Object, laterWinsTie bool) model.World {
	merged := maps.Clone(file)
	for _, o := range entries {
		held, ok := merged[o.Key()]
		if order := cmp.Or(cmp.Compare(o.Version, held.Version), cmp.Compare(o.Time, held.Time)); !ok || order > 0 || order == 0 && laterWinsTie {
			merged[o.Key()] = o
		}
	}
	maps.DeleteFunc(merged, func(_ model.Key, o model.Object) bool { return o.Deleted })
	return merged
}

// difference allows a client's object to have a later time than the file's.
func difference(client, file model.World) string {
	client = maps.Clone(client)
	for key, o := range client {
		o.Time = min(o.Time, file[key].Time)
		client[key] = o
	}
	return client.Difference(file)
}
