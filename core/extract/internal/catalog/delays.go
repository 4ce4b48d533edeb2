package catalog

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"freshet/core/db"
	"freshet/core/extract/internal/source"
)

// Delays is what holds an extract up, or will, although none of its own runs fails.
type Delays struct {
	Download source.Set // that is under way for other extracts, and must end first
	Hidden   bool       // the viewer may not see those extracts, and so not what they download
	Diffs    DiffsFailure
}

// DiffsFailure says why a source's daily diffs cannot be had. The zero value is none.
type DiffsFailure struct {
	Source, Error string
	Since         time.Time
}

// Reason says what the failure means for an extract.
func (f DiffsFailure) Reason() string {
	return f.Error + "; updates go on from the planet feed, but take ever more disk"
}

// anyDiffsFail spares the usual reader of an extract a second query.
const anyDiffsFail = `EXISTS (SELECT 1 FROM sources WHERE diffs_error <> '')`

func (c *Catalog) addDiffsFailures(ctx context.Context, extracts []Extract) error {
	failures, err := db.All[DiffsFailure](ctx, c.DB,
		`SELECT id AS source, diffs_error AS error, diffs_failing_since AS since FROM sources WHERE diffs_error <> '' ORDER BY id`)
	for i, e := range extracts {
		if at := slices.IndexFunc(failures, func(f DiffsFailure) bool { return e.Sources.Has(f.Source) }); at >= 0 && e.IsActive() {
			extracts[i].Delays.Diffs = failures[at]
		}
	}
	return err
}

// mayAwaitDownload is true of an extract whose round is queued for the one downloader, and of
// one with no file that the dispatcher holds back while its sources are fetched for others.
func (e Extract) mayAwaitDownload() bool {
	return e.IsActive() && (e.Lease.Stage == FetchStage && !e.Lease.Downloading || e.Lease.Stage == "" && e.Sources != "" && !e.HasFile())
}

func (c *Catalog) addDownloadAhead(ctx context.Context, extracts []Extract) error {
	if !slices.ContainsFunc(extracts, Extract.mayAwaitDownload) {
		return nil
	}
	ahead, err := db.One[source.Set](ctx, c.DB, `SELECT COALESCE(MAX(sources), '') FROM task_progress WHERE stage = $1 AND downloading`, FetchStage)
	condition, args := visible(ctx, `p.downloading AND p.sources = $1`, ahead)
	shown, shownErr := db.One[bool](ctx, c.DB, `SELECT EXISTS (SELECT 1 FROM tasks t JOIN task_progress p ON p.task_id = t.id WHERE `+condition+`)`, args...)
	for i, e := range extracts {
		if e.mayAwaitDownload() && (e.Lease.Stage == FetchStage || e.Sources == ahead && shown) {
			extracts[i].Delays.Download, extracts[i].Delays.Hidden = ahead, ahead != "" && !shown
		}
	}
	return cmp.Or(err, shownErr)
}

// IsQueued reports whether the extract waits behind the download of other sources than its own.
func (e Extract) IsQueued() bool { return e.Delays.Download != "" && e.Delays.Download != e.Sources }

// DownloadDelay says which download the extract waits for, if it does.
func (e Extract) DownloadDelay() string {
	names := strings.Join(e.Delays.Download.IDs(), ", ")
	switch {
	case e.Delays.Hidden:
		return "it waits behind another download, since one runs at a time"
	case e.IsQueued():
		return "it waits behind the download of " + names + ", since one runs at a time"
	case names != "" && e.Sources != source.Local:
		return "it waits for the download of " + names + ", which another task has begun"
	}
	return ""
}

// FeedDelay says that the planet feed answers and has nothing new, if that is why the data
// is old. It goes by our own clock, since an old date alone may be a feed that is catching up.
func (e Extract) FeedDelay() string {
	if !e.Behind() || e.Error != "" || e.Advanced.IsZero() || e.CaughtUp.Sub(e.Advanced) <= usualLag {
		return ""
	}
	return fmt.Sprintf("the planet feed has stopped advancing: its newest diff is still %d, of %s", e.Sequence, inMinutes(e.DataTime))
}

func (e Extract) diffsDelay() string {
	f := e.Delays.Diffs
	if f.Error == "" {
		return ""
	}
	return "the daily diffs of its source " + f.Source + " have failed since " + inMinutes(f.Since) + ": " + f.Reason()
}

func inMinutes(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 UTC") }
