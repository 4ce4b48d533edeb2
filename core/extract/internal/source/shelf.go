package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"freshet/core/disk"
	"freshet/core/osm"
	"freshet/core/osm/layer"
	"freshet/core/osm/pbf"
)

// shelf is what this process holds in memory about a source.
type shelf struct {
	opening sync.Mutex
	opened  string // the generation that layer is
	layer   *layer.Layer

	moving   sync.Mutex // held to write or remove a generation; guards the next four
	refused  string     // the origin of the operator's file that was last tried
	due      time.Time  // of the next attempt to move it forward
	doubted  bool       // the last attempt found no way
	failures int        // attempts in a row

	fetching, covering backoff // of its download, and of the planet's diffs since it

	remote     atomic.Pointer[remoteSize]
	have, size atomic.Int64 // of a download under way
}

func (l *Library) shelf(id string) *shelf {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.shelves[id] == nil {
		l.shelves[id] = new(shelf)
	}
	return l.shelves[id]
}

// open returns the layer of a generation, indexing it if need be.
func (l *Library) open(ctx context.Context, r record) (*layer.Layer, error) {
	s := l.shelf(r.id)
	s.opening.Lock()
	defer s.opening.Unlock()
	if s.layer != nil && s.opened == r.key() {
		return s.layer, nil
	}
	opened, err := layer.Open(ctx, l.path(r.id, r.generation), l.indexPath(r.id, r.generation))
	if err == nil && r.size == 0 {
		err = l.complete(ctx, r, opened)
	}
	if err == nil {
		s.opened, s.layer = r.key(), opened
	}
	return opened, err
}

func (r record) key() string { return fmt.Sprint(r.generation, r.origin, r.time.Unix()) }

// adopt makes a file the source, and removes the earlier ones. The file is the
// operator's own, or else an incoming one.
func (l *Library) adopt(ctx context.Context, r record, path string) error {
	return l.adoptChecked(ctx, r, path, func(*record, *layer.Layer) error { return nil })
}

func (l *Library) adoptChecked(ctx context.Context, r record, path string, check func(*record, *layer.Layer) error) error {
	if err := disk.MakeDir(l.folder(r.id)); err != nil {
		return err
	}
	index := path + ".index"
	if path == l.cfg.LocalPath {
		index = l.indexPath(r.id, 0)
	}
	opened, err := layer.Open(ctx, path, index)
	if err != nil {
		l.Heal(err)
		return err
	}
	header := opened.File.Header
	if osm.InFuture(header.Time) {
		header.Time = time.Time{}
	}
	r.sequence, r.time, r.size = header.Sequence, cmp.Or(header.Time, opened.Newest), opened.File.Size()
	if err := cmp.Or(check(&r, opened), opened.Close()); err != nil {
		return err
	}
	if r.time.IsZero() {
		return errors.New("the source does not say how old it is, in its header or on its objects; " +
			"set the time with `osmium cat --output-header=osmosis_replication_timestamp=...`")
	}
	if r.feedURL == "" {
		// Done first if it can be, since extracts stand still until it is.
		brief, cancel := context.WithTimeout(ctx, handoverTimeout)
		defer cancel()
		_ = l.findHandover(brief, &r)
	}
	if l.isReplaced(r) {
		return errBeingWritten
	}
	now := time.Now()
	if r.generation = 0; path != l.cfg.LocalPath {
		r.generation = now.UnixMicro()
		_ = os.Rename(index, l.indexPath(r.id, r.generation)) // a small file has none
		if err := cmp.Or(os.Rename(path, l.path(r.id, r.generation)), disk.SyncDir(l.folder(r.id))); err != nil {
			return err
		}
	}
	if err := l.save(ctx, r); err != nil {
		return err
	}
	l.log.Info("source ready", "source", r.id, "dataTimestamp", r.time, "objects", opened.Objects)
	return l.sweep(r, now)
}

// Heal removes the source or the overlay in which err found damage, so that it
// is fetched again. It leaves the operator's own file alone.
func (l *Library) Heal(err error) {
	damage, found := errors.AsType[*pbf.FormatError](err)
	switch {
	case !found || damage.Path == l.cfg.LocalPath:
		return
	case slices.Contains([]string{l.dir, filepath.Join(l.home, "incoming")}, filepath.Dir(filepath.Dir(damage.Path))):
		err = os.RemoveAll(damage.Path)
	case filepath.Dir(damage.Path) == l.overlayDir():
		err = l.overlay.Trim()
	default:
		return
	}
	l.log.Warn("dropping damaged data, to fetch it again", "damage", damage, "error", err)
}

// sweep removes the other files that were there when r was the source. A young
// draft may be an index that some node is rebuilding.
func (l *Library) sweep(r record, when time.Time) error {
	return disk.Sweep(l.folder(r.id), func(name string) bool {
		number, _, _ := strings.Cut(name, ".")
		if generation, err := strconv.ParseInt(number, 10, 64); err == nil {
			return generation == r.generation || generation > when.UnixMicro()
		}
		info, err := os.Stat(filepath.Join(l.folder(r.id), name))
		return err != nil || time.Since(info.ModTime()) < time.Hour
	})
}
