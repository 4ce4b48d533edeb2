package extract_test

import (
	"bytes"
	"cmp"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"freshet/core/db"
	"freshet/core/extract"
	"freshet/core/fault"
	"freshet/core/osm"
	"freshet/core/osm/model"
	"freshet/core/osm/osc"
)

// commit publishes edits that the test made itself.
func (r *rig) commit(edits ...model.Object) {
	r.editor.World.Apply(edits...)
	r.planet.Commit(edits...)
}

func (r *rig) entries(diff io.Reader) (changes []model.Object) {
	r.check(osc.Read(diff, 1000, func(batch osm.Batch) error {
		for _, block := range batch {
			for i := range block.IDs {
				changes = append(changes, model.ObjectAt(block, i))
			}
		}
		return nil
	}))
	return changes
}

// mergeByVersion applies entries as clients do: the highest version wins, then the
// latest time. Of equal ones the first wins, and the client's own object is first.
func mergeByVersion(file model.World, entries []model.Object) model.World {
	merged := maps.Clone(file)
	for _, o := range entries {
		if held, ok := merged[o.Key()]; !ok || cmp.Or(cmp.Compare(o.Version, held.Version), cmp.Compare(o.Time, held.Time)) > 0 {
			merged[o.Key()] = o
		}
	}
	maps.DeleteFunc(merged, func(_ model.Key, o model.Object) bool { return o.Deleted })
	return merged
}

func timeless(world model.World) model.World {
	out := model.World{}
	for key, o := range world {
		o.Time = 0
		out[key] = o
	}
	return out
}

func TestAnyRunOfDiffsLeadsToTheFile(t *testing.T) {
	eachInLand(t, func(r *rig) {
		id := r.add(town)
		files, diffs := []model.World{nil, r.read(id)}, [][]model.Object{nil, nil} // by version
		for n := range 20 {
			before := r.get(id).Current
			if n == 11 {
				r.start() // so that the deletes are read from the diffs again
			}
			if n%4 < 2 {
				r.change(id, extract.Request{Coverage: coverage([]string{"4,4,9,9", town}[n%4])})
			} else {
				r.edit(40)
			}
			r.update(id)
			v := r.get(id).Current
			if v.Number != before.Number+1 || !v.FeedTime.After(before.FeedTime) || !v.LastModified.After(before.LastModified) {
				r.Fatalf("%+v follows %+v", v, before)
			}
			files, diffs = append(files, r.read(id)), append(diffs, r.diff(id, v.Number))
		}
		mustEqual := func(what string, from, to int, got model.World) {
			if difference := timeless(got).Difference(timeless(files[to])); difference != "" {
				r.Fatalf("%s from version %d to %d: %s", what, from, to, difference)
			}
		}
		for from := 1; from < len(files); from++ {
			for to := from; to < len(files); to++ {
				mustEqual("a run", from, to, mergeByVersion(files[from], slices.Concat(diffs[from+1:to+1]...)))
				mustEqual("a replay", from, to, mergeByVersion(files[from], slices.Concat(diffs[:to+1]...)))
			}
			changes := must(r.Files.OpenChanges(r.Context(), id, int64(from)))
			entries, once := r.entries(changes), model.World{}
			r.check(changes.Close())
			for _, o := range entries {
				once[o.Key()] = o
			}
			if len(once) != len(entries) {
				r.Fatalf("the changes from version %d have %d entries for %d objects", from, len(entries), len(once))
			}
			mustEqual("the changes", from, len(files)-1, mergeByVersion(files[from], entries))
		}
		if left := r.files("nodes", "*.draft"); left != nil {
			r.Errorf("merging left %v", left)
		}
	})
}

func TestTheVersionAndTimeOfEachKindOfEntry(t *testing.T) {
	eachInLand(t, func(r *rig) {
		edited := r.planet.Head().Time.Unix()
		at := func(o model.Object) model.Object { o.Time = edited; return o }
		moves, dies, stays, enters := at(node(2, 1, 3, 3)), at(node(3, 1, 3, 3)), at(node(4, 1, 3, 3)), at(node(5, 1, 7, 7))
		r.commit(moves, dies, stays, enters)
		id := r.add(town)
		// mustHave takes time 0 for the diff's own.
		mustHave := func(heads ...osm.Head) {
			r.Helper()
			r.update(id)
			v := r.get(id).Current
			for _, want := range heads {
				want.Time = cmp.Or(want.Time, v.FeedTime.Unix())
				if !slices.ContainsFunc(r.diff(id, v.Number), func(o model.Object) bool { return o.Head == want }) {
					r.Errorf("diff %d lacks %+v", v.Number, want)
				}
			}
		}
		tombstone := osm.Head{ID: dies.ID, Version: 3, Time: edited + 30, Deleted: true}
		r.commit(at(node(2, 2, 9, 9)), at(node(3, 2, 3, 4)), model.Object{Head: tombstone})
		mustHave(tombstone, osm.Head{ID: moves.ID, Version: 1, Deleted: true})
		r.change(id, extract.Request{Coverage: coverage("6,6,8,8")})
		mustHave(enters.Head, osm.Head{ID: stays.ID, Version: 1, Deleted: true})
		r.change(id, extract.Request{Coverage: coverage(town)})
		mustHave(osm.Head{ID: stays.ID, Version: 1, Point: stays.Point})
	})
}

func TestNoChangesAreMergedAcrossADamagedDiff(t *testing.T) {
	eachInLand(t, func(r *rig) {
		id := r.add(town)
		for range 3 {
			r.edit(40)
			r.update(id)
		}
		r.check(os.Truncate(filepath.Join(r.cfg.DataDir, "extracts/1", r.files("extracts/1", "3-*.record")[0]), 200))
		for _, from := range []int64{1, 2, 5} {
			if _, err := r.Files.OpenChanges(r.Context(), id, from); fault.CodeOf(err) != fault.NotFound {
				r.Errorf("from version %d: %v", from, err)
			}
		}
		r.start()
		r.edit(40)
		r.update(id)
		r.check(must(r.Files.OpenChanges(r.Context(), id, 3)).Close())
	})
}

// makeWhole turns an extract's only version into one of encoding 1, and returns its file.
func (r *rig) makeWhole(id int64) []byte {
	r.stop()
	file, pack := r.download(id, 0), r.ownPack(id)
	r.check(os.RemoveAll(filepath.Dir(pack)))
	r.check(os.Mkdir(filepath.Dir(pack), 0o700))
	r.check(os.WriteFile(strings.TrimSuffix(pack, ".pack")+".osm.pbf", file, 0o600))
	must(r.db.Exec(r.Context(), `UPDATE task_versions SET encoding = 1, diff_size = 0, feed_time = NULL, last_modified = NULL`))
	return file
}

func TestAFileOfAnOldEncodingIsReplacedEvenWhilePaused(t *testing.T) {
	eachInLand(t, func(r *rig) {
		id := r.add(town)
		r.change(id, extract.Request{Paused: new(true)})
		old := r.get(id).Current
		was := r.makeWhole(id)
		r.start()
		v := r.await(id, "a new version", func(e extract.Extract) bool { return e.Current.Number > old.Number }).Current
		if diff := r.diff(id, old.Number+1); diff != nil || !v.FeedTime.After(old.FeedTime) || !v.DataTime.Equal(old.DataTime) {
			r.Errorf("%+v follows %+v, with the diff %v", v, old, diff)
		}
		r.expect(id, r.editor.World)
		r.change(id, extract.Request{Paused: new(false)})
		r.edit(40)
		r.update(id)
		if !bytes.Equal(r.download(id, old.Number), was) {
			r.Error("the version of the old encoding has changed")
		}
	})
}

func TestNoDiffLeadsToAFileThatIsEncodedAgainAfterARestore(t *testing.T) {
	eachInLand(t, func(r *rig) {
		id := r.add(town)
		r.change(id, extract.Request{Paused: new(true)})
		old := r.get(id).Current
		r.check(r.db.Tx(r.Context(), func(tx *db.Tx) error { return extract.SkipLostNumbers(r.Context(), tx) }))
		r.makeWhole(id)
		r.start()
		v := r.await(id, "a new version", func(e extract.Extract) bool { return e.Current.Number > old.Number }).Current
		if _, err := r.Files.OpenDiff(r.Context(), id, v.Number); fault.CodeOf(err) != fault.NotFound {
			r.Errorf("the diff from version %d to %d: %v", old.Number, v.Number, err)
		}
	})
}
