package store

import (
	"cmp"
	"fmt"
	"sync"
)

// volume flushes one file system for all the file sets that write to it, so that
// those that ask during a flush share the next.
//
// The kernel reports a failed write-back once to each descriptor that was open at
// the time. So the volume's is opened before any file set writes, and a failure
// counts against every file set that was then under way.
type volume struct {
	dir   folder
	users int // guarded by volumes

	flushing sync.Mutex

	mu                sync.Mutex
	started, finished int
	failures          int
	lastErr           error
}

var volumes = struct {
	sync.Mutex
	byDevice map[uint64]*volume
}{byDevice: map[uint64]*volume{}}

// watcher is a file set's hold on a volume.
type watcher struct {
	*volume
	failuresBefore int
	guarded        bool // by the store's MinFree
}

// watch must come before the file set's first write to a folder.
func (b *dirFileSet) watch(dir *sharedFolder) (watcher, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if w, ok := b.volumes[dir.device]; ok {
		return w, nil
	}
	own, err := dir.openChild(".")
	if err != nil {
		return watcher{}, err
	}
	v, guarded := holdVolume(dir.device, own), b.store.minFree.covers(dir)
	v.mu.Lock()
	defer v.mu.Unlock()
	b.volumes[dir.device] = watcher{v, v.failures, guarded}
	return b.volumes[dir.device], nil
}

func holdVolume(device uint64, dir folder) *volume {
	volumes.Lock()
	defer volumes.Unlock()
	v := volumes.byDevice[device]
	if v == nil {
		v = &volume{dir: dir}
		volumes.byDevice[device] = v
	} else {
		dir.Close()
	}
	v.users++
	return v
}

func (b *dirFileSet) unwatch() {
	volumes.Lock()
	defer volumes.Unlock()
	for device, w := range b.volumes {
		w.users--
		if w.users == 0 {
			delete(volumes.byDevice, device)
			w.dir.Close()
		}
	}
	clear(b.volumes)
}

func (b *dirFileSet) flush() (err error) {
	for _, w := range b.volumes {
		err = cmp.Or(err, w.flush(flushAll))
	}
	return err
}

// flush returns after a whole flush that began after the call.
func (w watcher) flush(flushAll func(folder) error) error {
	w.mu.Lock()
	needed := w.started + 1
	w.mu.Unlock()

	w.flushing.Lock()
	defer w.flushing.Unlock()
	if w.finished < needed {
		w.run(flushAll)
	}
	if w.failures > w.failuresBefore {
		return fmt.Errorf("flush to disk: %w", w.lastErr)
	}
	return nil
}

func (v *volume) run(flushAll func(folder) error) {
	v.mu.Lock()
	v.started++
	v.mu.Unlock()

	err := flushAll(v.dir)

	v.mu.Lock()
	defer v.mu.Unlock()
	v.finished++
	if err != nil {
		v.failures++
		v.lastErr = err
	}
}
