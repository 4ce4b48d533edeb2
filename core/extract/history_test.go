package extract_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"freshet/core/extract"
	"freshet/core/fault"
)

// addLarge starts the service and adds an extract of several blocks of each kind.
func (r *rig) addLarge() int64 {
	r.planet.AddRegion("land", land)
	r.start()
	return r.add("0,0,9,9")
}

// expectDiskSize waits until an extract's folder holds what the extract says it does.
func (r *rig) expectDiskSize(id int64) (size int64) {
	r.Helper()
	r.until("the folder to have its stated size", func() bool {
		size = 0
		for _, entry := range must(os.ReadDir(filepath.Dir(r.ownPack(id)))) {
			if info, err := entry.Info(); err == nil {
				size += info.Size()
			}
		}
		return size == r.get(id).DiskSize()
	})
	return size
}

func TestEveryPastVersionKeepsItsBytesAndItsMoment(t *testing.T) {
	r := largeRig(t, 20_000)
	id := r.addLarge()
	versions, files := []extract.Version{r.get(id).Current}, [][]byte{r.download(id, 0)}
	for n := range 12 {
		switch r.edit(1 + n%3*40); n {
		case 4:
			r.update(id)
			r.change(id, extract.Request{Coverage: coverage("1,1,10,10")})
		case 8:
			r.start()
		}
		must(r.Ask(r.Context(), id))
		if v := r.current(id).Current; v.Number > versions[len(versions)-1].Number {
			versions, files = append(versions, v), append(files, r.download(id, 0))
		}
	}
	r.expect(id, r.editor.World)
	for i, v := range versions {
		if !bytes.Equal(r.download(id, v.Number), files[i]) {
			r.Errorf("version %d has other bytes than it had", v.Number)
		}
		if !bytes.Equal(r.drain(must(r.Files.OpenAt(r.Context(), id, v.DataTime.Add(time.Second)))), files[i]) {
			r.Errorf("a second after %v is not version %d", v.DataTime, v.Number)
		}
	}
	oldest := versions[0].DataTime
	if _, err := r.Files.OpenAt(r.Context(), id, oldest.Add(-time.Second)); fault.CodeOf(err) != fault.NotFound || !strings.Contains(err.Error(), oldest.Format(time.RFC3339)) {
		r.Errorf("before the first version: %v", err)
	}
}

func TestUpdatesShareBlocksWithinABoundAndDisturbNoDownload(t *testing.T) {
	r := largeRig(t, 20_000)
	id := r.addLarge()
	first, firstPack := r.download(id, 0), r.ownPack(id)
	reading := must(r.Files.Open(r.Context(), id, 0))
	for n := range 25 {
		r.edit(1 + n%5*10)
		must(r.Ask(r.Context(), id))
		e := r.current(id)
		if packs := r.expectDiskSize(id) - e.HistorySize; packs > 2*e.Current.Size {
			r.Fatalf("version %d takes %d bytes for a file of %d", e.Current.Number, packs, e.Current.Size)
		}
	}
	r.commit(node(2, 1, 3, 3))
	r.update(id)
	if added, size := must(os.Stat(r.ownPack(id))).Size(), r.get(id).Current.Size; added > size/2 {
		r.Errorf("one node cost %d bytes of a file of %d", added, size)
	}
	if _, err := os.Stat(firstPack); err == nil {
		r.Error("the first pack was never emptied")
	}
	if !bytes.Equal(r.drain(reading), first) {
		r.Error("the download that began at the first version has other bytes")
	}
}

func TestALostRecordEndsTheHistoryAndNothingElse(t *testing.T) {
	eachInLand(t, func(r *rig) {
		id := r.add(town)
		for range 3 {
			r.edit(40)
			r.update(id)
		}
		r.check(os.Truncate(filepath.Join(r.cfg.DataDir, "extracts/1", r.files("extracts/1", "3-*.record")[0]), 200))
		if _, err := r.Files.Open(r.Context(), id, 2); fault.CodeOf(err) != fault.NotFound || len(r.objects(r.download(id, 3))) == 0 {
			r.Errorf("opening the version before the lost record: %v", err)
		}
		r.edit(40)
		r.update(id)
	})
}
