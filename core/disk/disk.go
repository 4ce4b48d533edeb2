// Package disk writes files that appear whole or not at all, and that outlast
// a power cut once they have appeared.
package disk

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

const draftSuffix = ".draft"

// Draft is a file that has no lasting name yet.
type Draft struct {
	*os.File
	kept bool
}

// NewDraft creates an empty draft in dir, which must be on the file system of
// the draft's destination.
func NewDraft(dir string) (*Draft, error) {
	file, err := os.OpenFile(filepath.Join(dir, rand.Text()+draftSuffix), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return nil, err
	}
	return &Draft{File: file}, nil
}

// Keep syncs and closes the draft and moves it to path.
func (d *Draft) Keep(path string) error {
	return KeepAll(filepath.Dir(path), map[string]*Draft{filepath.Base(path): d})
}

// KeepAll is Keep for drafts that go to one folder, by name. They share the waits for the disk.
func KeepAll(dir string, drafts map[string]*Draft) error {
	var syncs errgroup.Group
	for name, d := range drafts {
		syncs.Go(func() error {
			if err := errors.Join(d.Sync(), d.Close()); err != nil {
				return err
			}
			err := os.Rename(d.Name(), filepath.Join(dir, name))
			d.kept = err == nil
			return err
		})
	}
	if err := syncs.Wait(); err != nil {
		return err
	}
	return SyncDir(dir)
}

// Discard removes the draft unless it was kept.
func (d *Draft) Discard() {
	if !d.kept {
		// What cannot be removed now is left to RemoveDrafts.
		_ = d.Close()
		_ = os.Remove(d.Name())
	}
}

// Write makes the file at path from what fill writes.
func Write(path string, fill func(*os.File) error) error {
	draft, err := NewDraft(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer draft.Discard()
	stop := sync.OnceValue(syncMeanwhile(draft.File))
	defer func() { _ = stop() }() // in case fill panics
	if err := cmp.Or(fill(draft.File), stop()); err != nil {
		return err
	}
	return draft.Keep(path)
}

// syncMeanwhile has the disk take a large file while it is written, so that the last sync
// has little left to wait for. stop returns its failure, which the system reports only once.
func syncMeanwhile(file *os.File) (stop func() error) {
	const every, bytes = 50 * time.Millisecond, 16 << 20
	var syncs errgroup.Group
	done := make(chan struct{})
	syncs.Go(func() error {
		for synced := int64(0); ; {
			select {
			case <-done:
				return nil
			case <-time.After(every):
			}
			if info, err := file.Stat(); err == nil && info.Size()-synced >= bytes {
				if err := file.Sync(); err != nil {
					return err
				}
				synced = info.Size()
			}
		}
	})
	return func() error { close(done); return syncs.Wait() }
}

// MakeDir creates a folder and its parents, and makes its own entry durable.
func MakeDir(dir string) error {
	if info, err := os.Stat(dir); err == nil && info.IsDir() {
		return nil
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(dir))
}

// SyncDir makes the names in a folder durable.
func SyncDir(dir string) error {
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// Sweep removes every entry of dir that keep does not accept. A missing folder
// has nothing to remove.
func Sweep(dir string, keep func(name string) bool) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if !keep(entry.Name()) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}

// RemoveDrafts removes what a killed process left in dir and below. Nothing may be
// writing there.
func RemoveDrafts(dir string) error {
	return filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err == nil && filepath.Ext(path) == draftSuffix {
			err = os.Remove(path)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
}
