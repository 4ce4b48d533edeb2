package plan

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"freshet/core/db"
	"freshet/core/disk"
	"freshet/core/fault"
	"freshet/core/filesync/internal/listing"
	"freshet/core/filesync/internal/syncjob"
	"freshet/core/store"
	"freshet/core/units"
)

// ListAndBatch leaves the job with all its batches, and the tileset checked.
func (a *Attempt) ListAndBatch(ctx context.Context) error {
	from, to, err := a.stores.Ends(a.Job)
	if err != nil {
		return syncjob.Failf("%w", err)
	}
	if err := a.dropRows(ctx); err != nil {
		return err
	}
	b := &batcher{attempt: a, source: listing.Source{Store: from, Folder: a.Job.Path, Paths: a.Spec.Paths, Filter: a.Spec.Filter}, to: to}
	if a.Job.Mirror {
		mirror := a.newMirror()
		defer mirror.Close()
		b.mirror, err = a.listBoth(ctx, b.source, to, mirror)
	} else {
		err = a.listSource(ctx, b.source, to)
	}
	if err != nil {
		return err
	}
	if err := a.placeSingleFile(ctx, to); err != nil {
		return err
	}
	found, err := b.source.Crawl(ctx, a.Spool, listing.Model{Tileset: a.Spec.Tileset, Required: a.Job.Product != "", Files: a.Job.Files.Listed}, a.Retry)
	if err != nil {
		return err
	}
	return b.run(ctx, found)
}

// dropRows removes those of earlier generations and attempts. It first waits for their
// leases to be given up: a lease names temporary files, and its worker could otherwise
// put an old version of a file over a new one, or delete a file that has come back.
func (a *Attempt) dropRows(ctx context.Context) error {
	const thisOrEarlierRun = `s.number = $1 OR s.saved = $2 AND s.saved <> 0 AND s.ended_at IS NOT NULL`
	if err := a.rows.AwaitLeases(ctx, thisOrEarlierRun, a.Job.Number, a.Job.Saved); err != nil {
		return err
	}
	return a.Change(ctx, func(tx *db.Tx, j syncjob.Job) error {
		for _, table := range []string{"sync_batches", "sync_batch_files", "sync_failures", "sync_changes"} {
			if _, err := tx.Exec(ctx, `DELETE FROM `+table+` WHERE sync = $1`, j.Number); err != nil {
				return err
			}
		}
		return nil
	})
}

// listSource keeps the spool of an earlier attempt.
func (a *Attempt) listSource(ctx context.Context, source listing.Source, to store.Store) error {
	if !a.Job.External {
		if err := a.Retry(ctx, func() error { return a.probe(ctx, to) }); err != nil {
			return err
		}
	}
	if _, err := os.Stat(string(a.Spool)); err == nil {
		return nil
	}
	return a.Retry(ctx, func() error { return a.list(ctx, source, func(listing.File) error { return nil }) })
}

func (a *Attempt) newMirror() *listing.Mirror {
	sorter := func(folder string) listing.Sorter {
		return listing.Sorter{Folder: folder, Dir: filepath.Dir(string(a.Spool)), MinFree: a.minFree}
	}
	return &listing.Mirror{Source: sorter(a.Job.Path), Destination: sorter(a.Job.DestinationPath), Filter: a.Spec.Filter}
}

// listBoth always lists afresh, since what is deleted must go by both sides as they are now.
// It returns no mirror if the source is a single file, which leaves nothing to delete.
func (a *Attempt) listBoth(ctx context.Context, source listing.Source, to store.Store, m *listing.Mirror) (*listing.Mirror, error) {
	if err := disk.MakeDir(m.Source.Dir); err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(ctx)
	var there errgroup.Group
	defer func() { stop(); _ = there.Wait() }() // its error matters only below
	there.Go(fault.Guard(func() error { return a.Retry(ctx, func() error { return m.ListDestination(ctx, to) }) }))
	err := a.Retry(ctx, func() error {
		m.Source.Close()
		return a.list(ctx, source, m.Source.Add)
	})
	if err != nil || a.isSingleFile() {
		return nil, err
	}
	if err := m.Source.Finish(); err != nil {
		return nil, unlessFull(err, err)
	}
	a.Job.Fresh = false
	if err := there.Wait(); err != nil {
		return nil, unlessFull(err, unlistable(err))
	}
	return m, nil
}

func unlistable(err error) error { return syncjob.Failf("the destination cannot be listed: %w", err) }

// unlessFull returns otherwise, unless err comes from a full disk.
func unlessFull(err, otherwise error) error {
	if store.DiskFull(err) {
		return syncjob.OutOfSpace(err)
	}
	return otherwise
}

var errFirstSeen = errors.New("the first entry is enough")

func (a *Attempt) isSingleFile() (single bool) {
	_ = a.Spool.Read(func(f listing.File) error { // the crawl meets any other error again
		single = f.Path == a.Job.Path
		return errFirstSeen
	})
	return single
}

// placeSingleFile sends one file into the destination path, if that is a folder that the request chose.
func (a *Attempt) placeSingleFile(ctx context.Context, to store.Store) error {
	if j := a.Job; j.IntoFolder || j.External || j.DestinationPath == j.Path || !a.isSingleFile() {
		return nil
	}
	_, _, err := to.Browse(ctx, a.Job.DestinationPath, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return unlistable(err)
	}
	a.Job.IntoFolder = true
	return a.Set(ctx, `into_folder = TRUE`)
}

// probe asks once whether the destination is empty, which spares asking about
// each file. A refusal must not pass for "empty", or everything is copied again.
func (a *Attempt) probe(ctx context.Context, to store.Store) error {
	occupied, err := to.Probe(ctx, a.Job.DestinationPath)
	if err != nil {
		return unlistable(err)
	}
	// A dry run looks at each file's place, where an empty folder may be in the way.
	a.Job.Fresh = !occupied && (!a.Job.DryRun || to.Kind() == store.Bucket)
	return nil
}

// list writes the spool, and shows each file to also.
func (a *Attempt) list(ctx context.Context, source listing.Source, also func(listing.File) error) error {
	a.Job.Files.Listed = 0
	shown := time.Now()
	err := a.Spool.Write(a.minFree, func(add func(listing.File) error) error {
		return source.List(ctx, func(f listing.File) error {
			if !f.EmptyFolder() {
				a.Job.Files.Listed++
			}
			if time.Since(shown) > syncjob.WatchInterval {
				// The count is only for show, and batching sets it again.
				_ = a.Set(ctx, `stage = $2, files_listed = $3`, syncjob.Listing, a.Job.Files.Listed)
				shown = time.Now()
			}
			if err := also(f); err != nil {
				return err
			}
			return add(f)
		})
	})
	switch url := source.Store.URL(source.Folder); {
	case err == nil:
		return nil
	case errors.Is(err, fs.ErrNotExist) && a.Job.Files.Listed == 0:
		return syncjob.Failf("the source %s does not exist: %w", url, err)
	default:
		return unlessFull(err, syncjob.Failf("the listing of %s failed after %s: %w", url, units.Counted(a.Job.Files.Listed, "file"), err))
	}
}
