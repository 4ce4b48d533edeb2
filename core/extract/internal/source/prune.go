package source

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"freshet/core/cluster"
	"freshet/core/osm/overlay"
)

// An unused source stays about as long as it would take to download again, so
// that replacing an extract with another costs no download.
const (
	slowDownload = 1 << 20 // bytes a second
	shortestStay = 2 * time.Second
)

// Pruner removes what no extract needs.
type Pruner struct {
	files    *files
	follower *Follower
	overlay  *overlay.Overlay
	node     *cluster.Node
	log      *slog.Logger

	unused map[string]time.Time // by folder: since when
}

// Prune removes the sources that none of the sets has named for a while, and the
// changes that no source needs. One call at a time may run.
func (p *Pruner) Prune(ctx context.Context, used []Set) error {
	records, err := p.files.records(ctx)
	if err != nil {
		return err
	}
	p.files.closeOthers(records)
	err = errors.Join(p.removeUnused(ctx, records, idsOf(used)), p.follower.trim(ctx), p.overlay.Merge(ctx, p.files.planetStates(records)))
	p.files.dropDamaged(err)
	return err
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
func (p *Pruner) removeUnused(ctx context.Context, records []record, inUse map[string]bool) (err error) {
	idle := map[string]string{} // ids by folder
	parents := []string{p.files.nodeDir.Path(incomingFolder)}
	if p.node.Leads() {
		parents = append(parents, p.files.dir)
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
		idle[p.files.folder(r.ID)] = r.ID
	}
	for id := range inUse {
		for _, folder := range []string{p.files.folder(id), p.files.incoming(id)} {
			delete(idle, folder)
			delete(p.unused, folder)
		}
	}
	for folder, id := range idle {
		if p.unused[folder].IsZero() {
			p.unused[folder] = time.Now()
		}
		if time.Since(p.unused[folder]) > shortestStay+time.Duration(folderSize(folder)/slowDownload)*time.Second {
			err = errors.Join(err, p.remove(ctx, id, folder))
		}
	}
	return err
}

func (p *Pruner) remove(ctx context.Context, id, folder string) error {
	s := p.files.state(id)
	if !s.moving.TryLock() {
		return nil
	}
	defer s.moving.Unlock()
	if _, err := p.node.DB.Exec(ctx, `DELETE FROM sources WHERE id = $1`, id); err != nil {
		return err
	}
	s.due = time.Time{}
	delete(p.unused, folder)
	if id != "" {
		p.log.Info("removing an unused source", "source", id)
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
