package source

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"freshet/core/db"
	"freshet/core/disk"
	"freshet/core/fault"
	"freshet/core/fetch"
)

const (
	longestDownloadDelay = 10 * time.Minute

	// A file may be started from its first byte so often in a day: as many times
	// as fit in dailyBytes, within these bounds.
	dailyBytes                     = 1 << 30
	fewestDownloads, mostDownloads = 3, 20
)

// Downloader gets the sources that are not on disk.
type Downloader struct {
	files     *files
	regions   *Regions
	budget    *Budget
	installer *installer
	client    *fetch.Client
	db        *db.DB
	space     disk.Space
	log       *slog.Logger
}

// Fetch downloads and indexes those of the sources that are not on disk, within the
// budget. After a failure it waits longer each time, unless asked again since.
func (d *Downloader) Fetch(ctx context.Context, c Choice, asked time.Time) error {
	for _, id := range c.All.IDs() {
		if err := d.fetch(ctx, id, c, asked); err != nil {
			return fmt.Errorf("source %s: %w", id, err)
		}
	}
	return nil
}

func (d *Downloader) fetch(ctx context.Context, id string, c Choice, asked time.Time) error {
	if _, ready, err := d.files.record(ctx, id); ready || err != nil {
		return err
	}
	s := d.files.state(id)
	s.moving.Lock()
	defer s.moving.Unlock()
	former, ready, err := d.files.record(ctx, id)
	if ready || err != nil {
		return err
	}
	if id == local {
		return d.installer.installLocal(ctx, former, asked)
	}
	if err := s.fetching.pending(asked); err != nil {
		return err
	}
	if err := d.budget.Afford(ctx, c); err != nil {
		return err
	}
	var refusal error // concerns this choice alone, so it must not delay others
	began := time.Now()
	err = d.download(ctx, id, func() error {
		refusal = d.budget.Afford(ctx, c)
		return refusal
	})
	if refusal != nil {
		return refusal
	}
	defer s.fetching.atLeast(fetch.RetryAfter(err))
	return s.fetching.note(ctx, began, err, longestDownloadDelay)
}

// download makes the region's newest file the source. It calls afford once the size is known.
func (d *Downloader) download(ctx context.Context, id string, afford func() error) error {
	path := filepath.Join(d.files.incoming(id), "downloaded.osm.pbf")
	if _, err := os.Stat(path); err != nil {
		err := d.transfer(ctx, id, path, false, afford)
		if fetch.Moved(err) {
			err = d.transfer(ctx, id, path, true, afford)
		}
		if err != nil {
			return err
		}
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	return d.installer.install(ctx, record{ID: id, Origin: fmt.Sprint(info.Size())}, path)
}

func (d *Downloader) transfer(ctx context.Context, id, path string, freshIndex bool, afford func() error) error {
	region, err := d.regions.region(ctx, id, freshIndex)
	if err != nil {
		return err
	}
	if err := disk.MakeDir(d.files.incoming(id)); err != nil {
		return err
	}
	s := d.files.state(id)
	defer s.size.Store(0)
	var uncounted bool // a download counts once bytes flow, so that a bad gateway uses up nothing
	return d.client.Download(ctx, fetch.Download{
		URL: region.PBF, Path: path,
		Begin: func(size, have int64) error {
			uncounted = have == 0
			s.remote.Store(&remoteSize{bytes: size, asked: time.Now()})
			if err := afford(); err != nil {
				return err
			}
			return d.allow(ctx, id, size, have)
		},
		Progress: func(have, size int64) {
			if uncounted && have > 0 {
				uncounted = false
				d.count(ctx, id, size)
			}
			s.have.Store(have)
			s.size.Store(size)
		},
	})
}

// Progress returns the bytes fetched so far, and in all, of the set's download
// that is under way. Both are 0 if there is none, or its size is unknown.
func (d *Downloader) Progress(set Set) (have, size int64) {
	for _, id := range set.IDs() {
		s := d.files.state(id)
		if size := s.size.Load(); size > 0 {
			return s.have.Load(), size
		}
	}
	return 0, 0
}

func (d *Downloader) allow(ctx context.Context, id string, size, have int64) error {
	if err := d.space.Check(Room(max(0, size)) - have); err != nil || have > 0 {
		return err
	}
	if _, err := d.db.Exec(ctx, `DELETE FROM source_downloads WHERE started_at < $1`, time.Now().Add(-24*time.Hour)); err != nil {
		return err
	}
	started, err := db.One[int64](ctx, d.db, `SELECT count(*) FROM source_downloads WHERE source_id = $1`, id)
	if started >= min(max(dailyBytes/max(1, size), fewestDownloads), mostDownloads) {
		return fault.New(fault.Unavailable, "its download was started %d times in the last day; waiting, to spare the server", started)
	}
	return err
}

func (d *Downloader) count(ctx context.Context, id string, size int64) {
	d.log.Info("downloading a source", "source", id, "bytes", size)
	if _, err := d.db.Exec(ctx, `INSERT INTO source_downloads (source_id, started_at) VALUES ($1, $2)`, id, time.Now()); err != nil {
		d.log.Warn("a download goes uncounted", "source", id, "error", err)
	}
}

// Room is the disk that a source takes at its peak: two generations, with indexes.
func Room(size int64) int64 { return 2 * preparedGrowth * size }

// upstream marks an error as another server's, whatever that server said.
func upstream(err error) error {
	if err == nil {
		return nil
	}
	return fault.New(fault.Unavailable, "%w", err)
}
