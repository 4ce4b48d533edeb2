package extract

import (
	"context"
	"slices"
	"strings"
	"time"

	"freshet/core/extract/internal/gis"
	"freshet/core/fault"
	"freshet/core/osm/export"
	"freshet/core/retry"
)

// A version is announced without the GIS files that have not been made by then, or in so many tries.
const longestPreparation, preparationTries = 30 * time.Minute, 2

// The wait is longer than the time for which a failure is remembered.
var preparationBackoff = retry.Backoff{First: 4 * time.Second, Longest: 4 * time.Second}

// preparation makes the GIS files that a version's announcement includes. It works in the
// background, so that the announcer goes on with other extracts, and keeps to its version,
// so that an extract that changes faster than its files are made is still announced.
type preparation struct {
	of   Extract
	stop context.CancelFunc // also closes the files
	done chan struct{}
	over <-chan struct{} // closed once it is stopped

	// These may be read once it is done.
	files    []*gis.File
	failures map[export.Format]error
}

// prepare calls wake once every file is made or has failed.
func prepare(ctx context.Context, files *gis.Store, e Extract, wake func()) *preparation {
	ctx, stop := context.WithCancel(ctx)
	p := &preparation{of: e, stop: stop, done: make(chan struct{}), over: ctx.Done(), failures: map[export.Format]error{}}
	go func() {
		p.makeAll(ctx, files)
		close(p.done)
		wake()
		<-ctx.Done()
		for _, file := range p.files {
			_ = file.Close() // only read from
		}
	}()
	return p
}

func (p *preparation) makeAll(ctx context.Context, files *gis.Store) {
	ctx, cancel := context.WithTimeout(ctx, longestPreparation)
	defer cancel()
	for name := range strings.SplitSeq(p.of.Formats, ",") {
		format, _ := gis.FormatNamed(name) // it was checked when it was stored
		transient := func(err error) bool { return fault.CodeOf(err) != fault.NotFound }
		if err := preparationBackoff.Do(ctx, preparationTries, transient, func() error { return p.make(ctx, files, format) }); err != nil {
			p.failures[format] = err
		}
	}
}

func (p *preparation) make(ctx context.Context, files *gis.Store, format export.Format) error {
	spec, err := files.Resolve(ctx, p.of, gis.Request{Format: format, Number: p.of.Current.Number})
	if err != nil {
		return err
	}
	file, err := files.Prepare(ctx, spec)
	if err == nil {
		p.files = append(p.files, file)
	}
	return err
}

// serves reports whether the preparation is still of use for an extract as it is now.
func (p *preparation) serves(e Extract) bool {
	return !isClosed(p.over) && p.of.Formats == e.Formats && p.of.Current.Number > e.Announced
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

// preparations holds those of the extracts of one store, by id. One goroutine uses it.
type preparations map[int64]*preparation

func (all preparations) drop(id int64) {
	if p := all[id]; p != nil {
		p.stop()
		delete(all, id)
	}
}

// keepOnly drops those of the extracts that are not among the ids, which are sorted.
func (all preparations) keepOnly(ids []int64) {
	for id := range all {
		if _, found := slices.BinarySearch(ids, id); !found {
			all.drop(id)
		}
	}
}
