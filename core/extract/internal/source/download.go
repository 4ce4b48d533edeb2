package source

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/dustin/go-humanize"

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

// Fetch downloads and indexes those of the sources that are not on disk, within the
// budget. After a failure it waits longer each time, unless asked again since.
func (l *Library) Fetch(ctx context.Context, c Choice, asked time.Time) error {
	for _, id := range c.All.IDs() {
		if err := l.fetch(ctx, id, c, asked); err != nil {
			return fmt.Errorf("source %s: %w", id, err)
		}
	}
	return nil
}

func (l *Library) fetch(ctx context.Context, id string, c Choice, asked time.Time) error {
	if _, ready, err := l.record(ctx, id); ready || err != nil {
		return err
	}
	s := l.shelf(id)
	s.moving.Lock()
	defer s.moving.Unlock()
	former, ready, err := l.record(ctx, id)
	if ready || err != nil {
		return err
	}
	if id == local {
		return l.adoptLocal(ctx, former, asked)
	}
	if err := s.fetching.pending(asked); err != nil {
		return err
	}
	if err := l.Afford(ctx, c); err != nil {
		return err
	}
	var refusal error // concerns this choice alone, so it must not delay others
	began := time.Now()
	err = l.download(ctx, id, func() error {
		refusal = l.Afford(ctx, c)
		return refusal
	})
	if refusal != nil {
		return refusal
	}
	defer s.fetching.atLeast(fetch.RetryAfter(err))
	return s.fetching.note(ctx, began, err, longestDownloadDelay)
}

// download makes the region's newest file the source. It calls afford once the size is known.
func (l *Library) download(ctx context.Context, id string, afford func() error) error {
	path := filepath.Join(l.incoming(id), "downloaded.osm.pbf")
	if _, err := os.Stat(path); err != nil {
		err := l.transfer(ctx, id, path, false, afford)
		if fetch.Moved(err) {
			err = l.transfer(ctx, id, path, true, afford)
		}
		if err != nil {
			return err
		}
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	return l.adopt(ctx, record{id: id, origin: fmt.Sprint(info.Size())}, path)
}

func (l *Library) transfer(ctx context.Context, id, path string, freshIndex bool, afford func() error) error {
	region, err := l.region(ctx, id, freshIndex)
	if err != nil {
		return err
	}
	if err := disk.MakeDir(l.incoming(id)); err != nil {
		return err
	}
	s := l.shelf(id)
	defer s.size.Store(0)
	var uncounted bool // a download counts once bytes flow, so that a bad gateway uses up nothing
	return l.client.Download(ctx, fetch.Download{
		URL: region.PBF, Path: path,
		Begin: func(size, have int64) error {
			uncounted = have == 0
			s.remote.Store(&remoteSize{bytes: size, asked: time.Now()})
			if err := afford(); err != nil {
				return err
			}
			return l.allow(ctx, id, size, have)
		},
		Progress: func(have, size int64) {
			if uncounted && have > 0 {
				uncounted = false
				l.count(ctx, id, size)
			}
			s.have.Store(have)
			s.size.Store(size)
		},
	})
}

// Progress returns the bytes fetched so far, and in all, of the set's download
// that is under way. Both are 0 if there is none, or its size is unknown.
func (l *Library) Progress(set Set) (have, size int64) {
	for _, id := range set.IDs() {
		s := l.shelf(id)
		if size := s.size.Load(); size > 0 {
			return s.have.Load(), size
		}
	}
	return 0, 0
}

func (l *Library) allow(ctx context.Context, id string, size, have int64) error {
	if err := l.Reserve(Room(max(0, size)) - have); err != nil || have > 0 {
		return err
	}
	if _, err := l.db.Exec(ctx, `DELETE FROM source_downloads WHERE started_at < $1`, time.Now().Add(-24*time.Hour)); err != nil {
		return err
	}
	started, err := db.One[int64](ctx, l.db, `SELECT count(*) FROM source_downloads WHERE source_id = $1`, id)
	if started >= min(max(dailyBytes/max(1, size), fewestDownloads), mostDownloads) {
		return fault.New(fault.Unavailable, "its download was started %d times in the last day; waiting, to spare the server", started)
	}
	return err
}

func (l *Library) count(ctx context.Context, id string, size int64) {
	l.log.Info("downloading a source", "source", id, "bytes", size)
	if _, err := l.db.Exec(ctx, `INSERT INTO source_downloads (source_id, started_at) VALUES ($1, $2)`, id, time.Now()); err != nil {
		l.log.Warn("a download goes uncounted", "source", id, "error", err)
	}
}

// Room is the disk that a source takes at its peak: two generations, with indexes.
func Room(size int64) int64 { return size * 5 / 2 }

// Reserve fails unless so many bytes can be written with the least free space left over.
func (l *Library) Reserve(bytes int64) error {
	free, err := disk.Free(l.cfg.DataDir)
	if err == nil && free-l.cfg.MinFree < bytes {
		return fault.New(fault.NoSpace, "too little disk space: %s is needed, and %s is free, of which min-free-disk keeps %s",
			humanize.Bytes(uint64(bytes)), humanize.Bytes(uint64(free)), humanize.Bytes(uint64(l.cfg.MinFree)))
	}
	return err
}

// upstream marks an error as another server's, whatever that server said.
func upstream(err error) error {
	if err == nil {
		return nil
	}
	return fault.New(fault.Unavailable, "%w", err)
}
