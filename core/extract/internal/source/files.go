package source

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"freshet/core/cluster"
	"freshet/core/db"
	"freshet/core/disk"
	"freshet/core/osm/layer"
	"freshet/core/osm/overlay"
	"freshet/core/osm/pbf"
)

// files knows where the sources are: their rows, their files, and what this process
// holds in memory about each.
type files struct {
	db                 *db.DB
	log                *slog.Logger
	overlay            *overlay.Overlay
	dir                string // which all nodes share
	nodeDir            cluster.NodeDir
	localPath, feedURL string

	mu     sync.Mutex
	states map[string]*sourceState
}

// sourceState is what this process holds in memory about a source.
type sourceState struct {
	opening sync.Mutex
	opened  map[layerKey]*layer.Layer

	moving    sync.Mutex // held to write or remove a generation; guards the next four
	refused   string     // the origin of the operator's file that was last tried
	due       time.Time  // of the next attempt to move it forward
	diffsGone bool       // the last attempt found no way
	failures  int        // attempts in a row

	fetching, covering throttle // of its download, and of the planet's diffs since it
	preparing          throttle

	remote     atomic.Pointer[remoteSize]
	have, size atomic.Int64 // of a download under way
}

func (f *files) state(id string) *sourceState {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.states[id] == nil {
		f.states[id] = &sourceState{opened: map[layerKey]*layer.Layer{}}
	}
	return f.states[id]
}

// layerKey tells a source's files apart. The operator's own is always generation 0.
type layerKey struct {
	generation int64
	origin     string
}

func (r record) keys() (keys []layerKey) {
	for _, g := range r.generations() {
		keys = append(keys, layerKey{g.Number, r.Origin})
	}
	return keys
}

// open returns the layers of a source, indexing them if need be.
func (f *files) open(ctx context.Context, r record) (layers []*layer.Layer, err error) {
	s := f.state(r.ID)
	s.opening.Lock()
	defer s.opening.Unlock()
	for i, key := range r.keys() {
		if s.opened[key] == nil {
			opened, err := layer.Open(ctx, f.path(r.ID, key.generation), f.indexPath(r.ID, key.generation))
			if err == nil && i == 0 && r.Size == 0 {
				err = f.complete(ctx, r, opened)
			}
			if err != nil {
				return nil, err
			}
			s.opened[key] = opened
		}
		layers = append(layers, s.opened[key])
	}
	return layers, nil
}

// incoming is where a source's next file is made.
func (f *files) incoming(id string) string {
	return f.nodeDir.Path(incomingFolder, filepath.Base(f.folder(id)))
}

// folder escapes dots too, because an id is text from the index.
func (f *files) folder(id string) string {
	if id == local {
		return filepath.Join(f.dir, "local.source")
	}
	return filepath.Join(f.dir, strings.ReplaceAll(url.QueryEscape(id), ".", "%2E"))
}

func (f *files) path(id string, generation int64) string {
	if generation == 0 {
		return f.localPath
	}
	return filepath.Join(f.folder(id), fmt.Sprintf("%d.osm.pbf", generation))
}

func (f *files) indexPath(id string, generation int64) string {
	return filepath.Join(f.folder(id), fmt.Sprintf("%d.index", generation))
}

// closeOthers lets go of the files that are no longer sources, which frees their room.
func (f *files) closeOthers(records []record) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for id, s := range f.states {
		if s.opening.TryLock() {
			maps.DeleteFunc(s.opened, func(key layerKey, _ *layer.Layer) bool {
				return !slices.ContainsFunc(records, func(r record) bool { return r.ID == id && slices.Contains(r.keys(), key) })
			})
			s.opening.Unlock()
		}
	}
}

// dropDamaged removes the source or the overlay in which err found damage, so that it
// is fetched again. It leaves the operator's own file alone.
func (f *files) dropDamaged(err error) {
	damage, found := errors.AsType[*pbf.FormatError](err)
	switch {
	case !found || damage.Path == f.localPath:
		return
	case slices.Contains([]string{f.dir, f.nodeDir.Path(incomingFolder)}, filepath.Dir(filepath.Dir(damage.Path))):
		err = os.RemoveAll(damage.Path)
	case filepath.Dir(damage.Path) == f.nodeDir.Path(overlayFolder):
		err = f.overlay.Trim()
	default:
		return
	}
	f.log.Warn("dropping damaged data, to fetch it again", "damage", damage, "error", err)
}

// sweep removes the other files that were there when r was the source. A young
// draft may be an index that some node is rebuilding.
func (f *files) sweep(r record, when time.Time) error {
	return disk.Sweep(f.folder(r.ID), func(name string) bool {
		number, _, _ := strings.Cut(name, ".")
		if generation, err := strconv.ParseInt(number, 10, 64); err == nil {
			return slices.Contains(r.keys(), layerKey{generation, r.Origin}) || generation > when.UnixMicro()
		}
		info, err := os.Stat(filepath.Join(f.folder(r.ID), name))
		return err != nil || time.Since(info.ModTime()) < time.Hour
	})
}
