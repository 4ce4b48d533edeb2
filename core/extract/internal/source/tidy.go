package source

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"freshet/core/osm/replication"
)

// An unused source stays about as long as it would take to download again, so
// that replacing an extract with another costs no download.
const (
	slowDownload = 1 << 20 // bytes a second
	shortestStay = 2 * time.Second
)

// Tidy removes the sources that none of the sets has named for a while, and the
// changes that no source needs. One call at a time may run.
func (l *Library) Tidy(ctx context.Context, used []Set) error {
	records, err := l.records(ctx)
	if err != nil {
		return err
	}
	l.closeOthers(records)
	err = errors.Join(l.removeUnused(ctx, records, idsOf(used)), l.trim(ctx), l.overlay.Merge(ctx, l.planetStates(records)))
	l.Heal(err)
	return err
}

// trim drops the changes that no source needs, unless the overlay is being added to.
func (l *Library) trim(ctx context.Context) error {
	if !l.trimming.TryLock() {
		return nil
	}
	defer l.trimming.Unlock()
	records, err := l.records(ctx)
	if err != nil {
		return err
	}
	return l.overlay.Trim(l.planetStates(records)...)
}

// planetStates returns where each source stands in the planet feed. One that has
// not been found there yet may need all that there is.
func (l *Library) planetStates(records []record) []replication.State {
	states := make([]replication.State, len(records))
	for i, r := range records {
		if l.handedOver(r) {
			states[i] = r.planet
		}
	}
	return states
}

// closeOthers lets go of the files that are no longer sources, which frees their room.
func (l *Library) closeOthers(records []record) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for id, s := range l.shelves {
		if s.opening.TryLock() {
			if !slices.ContainsFunc(records, func(r record) bool { return r.id == id && r.key() == s.opened }) {
				s.layer = nil
			}
			s.opening.Unlock()
		}
	}
}

func idsOf(sets []Set) map[string]bool {
	ids := map[string]bool{}
	for _, set := range sets {
		for _, id := range set.IDs() {
			ids[id] = true
		}
	}
	return ids
}

// removeUnused goes by folders too, since a partial download has no row.
func (l *Library) removeUnused(ctx context.Context, records []record, inUse map[string]bool) (err error) {
	idle := map[string]string{} // ids by folder
	parents := []string{filepath.Join(l.home, "incoming")}
	if l.runner.Node.Leads() {
		parents = append(parents, l.dir)
	} else {
		records, inUse = nil, nil // what it began as leader, another has finished
	}
	for _, parent := range parents {
		entries, _ := os.ReadDir(parent) // what cannot be listed stays
		for _, entry := range entries {
			idle[filepath.Join(parent, entry.Name())] = ""
		}
	}
	for _, r := range records {
		idle[l.folder(r.id)] = r.id
	}
	for id := range inUse {
		for _, folder := range []string{l.folder(id), l.incoming(id)} {
			delete(idle, folder)
			delete(l.unused, folder)
		}
	}
	for folder, id := range idle {
		if l.unused[folder].IsZero() {
			l.unused[folder] = time.Now()
		}
		if time.Since(l.unused[folder]) > shortestStay+time.Duration(folderSize(folder)/slowDownload)*time.Second {
			err = errors.Join(err, l.remove(ctx, id, folder))
		}
	}
	return err
}

func (l *Library) remove(ctx context.Context, id, folder string) error {
	s := l.shelf(id)
	if !s.moving.TryLock() {
		return nil
	}
	defer s.moving.Unlock()
	if _, err := l.db.Exec(ctx, `DELETE FROM sources WHERE id = $1`, id); err != nil {
		return err
	}
	s.due = time.Time{}
	if delete(l.unused, folder); id != "" {
		l.log.Info("removing an unused source", "source", id)
	}
	return os.RemoveAll(folder)
}

func folderSize(dir string) (size int64) {
	entries, _ := os.ReadDir(dir) // what cannot be listed counts as empty
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			size += info.Size()
		}
	}
	return size
}
