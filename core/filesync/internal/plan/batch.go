package plan

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"freshet/core/db"
	"freshet/core/filesync/internal/listing"
	"freshet/core/filesync/internal/syncjob"
	"freshet/core/store"
)

// A transaction takes rows until it has so many, or so many files in them.
const rowsPerCommit, filesPerCommit = 1000, 50_000

// batcher cuts a listing into batch rows: the other files as they were listed, then
// the tilesets by level.
type batcher struct {
	attempt *Attempt
	source  listing.Source
	levels  map[string]int64 // of the tilesets
	counts  syncjob.Job      // only its counts are used

	tilesets []listing.File
	refused  listing.Failed
	open     []listing.File
	level    int64 // of the last file placed
	lowerEnd int64 // the last batch with a file below that level

	rows     []batchRow
	refusals []listing.Failure
}

type batchRow struct {
	number, waitsFor int64
	files            int
	packed           []byte
}

// batch makes the job's rows, and records what the crawl found amiss.
func (a *Attempt) batch(ctx context.Context, source listing.Source, found listing.Tilesets) error {
	b := &batcher{attempt: a, source: source, levels: found.Levels, refused: listing.Failed{}}
	if err := b.commit(ctx); err != nil {
		return err
	}
	if err := a.Spool.Read(func(f listing.File) error { return b.add(ctx, f) }); err != nil {
		return err
	}
	if err := b.placeTilesets(ctx); err != nil {
		return err
	}
	b.cut()
	if err := b.commit(ctx); err != nil {
		return err
	}
	if err := b.checkNotEmpty(); err != nil {
		return err
	}
	return a.Change(ctx, func(tx *db.Tx, j syncjob.Job) error {
		if err := syncjob.AddFailures(ctx, tx, j, 0, found.Missing); err != nil {
			return err
		}
		return syncjob.Update(ctx, tx, j, `files_missing = $2, warning = $3`, len(found.Missing), db.Text(found.Warning))
	})
}

func (b *batcher) add(ctx context.Context, f listing.File) error {
	b.counts.Files.Listed++
	if !b.source.Wants(f) {
		b.counts.Files.Excluded++
		return nil
	}
	b.counts.Files.Total++
	if reason := b.refusal(f); reason != "" {
		b.counts.Files.Failed++
		b.refusals, b.refused[f.Path] = append(b.refusals, listing.Failure{Path: f.Path, Reason: reason}), errors.New(reason)
		return b.commitIfDue(ctx)
	}
	b.counts.Bytes.Total += f.Size
	if f.Level = b.levels[f.Path]; f.Level > 0 {
		b.tilesets = append(b.tilesets, f)
		return nil
	}
	return b.place(ctx, f)
}

// placeTilesets fails the job if a tileset names a file that a Job Manager cannot
// take, since that would publish the model without it.
func (b *batcher) placeTilesets(ctx context.Context) error {
	slices.SortStableFunc(b.tilesets, func(x, y listing.File) int { return cmp.Compare(x.Level, y.Level) })
	for _, f := range b.tilesets {
		if err := b.refused.HoldBack(ctx, b.source.Store, f.Path)[0]; err != nil {
			return cmp.Or(b.commit(ctx), syncjob.Failf("the tileset %q cannot be handed over: %w", f.Path, err))
		}
		if err := b.place(ctx, f); err != nil {
			return err
		}
	}
	return nil
}

// place takes files in order of level.
func (b *batcher) place(ctx context.Context, f listing.File) error {
	if f.Level > b.level {
		b.level, b.lowerEnd = f.Level, b.counts.Batches.Total+int64(min(len(b.open), 1))
	}
	b.open = append(b.open, f)
	if len(b.open) == b.attempt.Job.BatchSize {
		b.cut()
	}
	return b.commitIfDue(ctx)
}

func (b *batcher) commitIfDue(ctx context.Context) error {
	if len(b.rows)+len(b.refusals) < rowsPerCommit && len(b.rows)*b.attempt.Job.BatchSize < filesPerCommit {
		return nil
	}
	return b.commit(ctx)
}

// refusal says why a file cannot go to a Job Manager, whose workers give up on a
// batch at its first bad file. Our own copy workers report such files themselves.
func (b *batcher) refusal(f listing.File) string {
	switch {
	case !b.attempt.Job.External:
		return ""
	case !utf8.ValidString(f.Path) || strings.ContainsRune(f.Path, 0):
		return "its name is not UTF-8 text, so a Job Manager cannot take it"
	}
	return f.Problem
}

// cut closes the open batch.
func (b *batcher) cut() {
	if len(b.open) > 0 {
		waitsFor := min(b.lowerEnd, b.counts.Batches.Total)
		b.counts.Batches.Total++
		b.rows, b.open = append(b.rows, batchRow{b.counts.Batches.Total, waitsFor, len(b.open), listing.Pack(b.open)}), b.open[:0]
	}
}

func (b *batcher) commit(ctx context.Context) error {
	defer func() { b.rows, b.refusals = nil, nil }()
	var size int
	for _, row := range b.rows {
		size += len(row.packed)
	}
	// SQLite writes the rows to its log, and then to its file.
	if err := b.attempt.minFree.Check(2 * int64(size)); store.DiskFull(err) {
		return syncjob.OutOfSpace(err)
	}
	return b.attempt.Change(ctx, func(tx *db.Tx, j syncjob.Job) error { return b.save(ctx, tx, j) })
}

func (b *batcher) save(ctx context.Context, tx *db.Tx, j syncjob.Job) error {
	var batches, contents [][]any
	for _, row := range b.rows {
		batches = append(batches, []any{j.Number, row.number, syncjob.Pending, row.files, row.waitsFor})
		contents = append(contents, []any{j.Number, row.number, row.packed})
	}
	if err := tx.Insert(ctx, `sync_batches (sync, number, status, files, waits_for)`, batches, ""); err != nil {
		return err
	}
	if err := tx.Insert(ctx, `sync_batch_files (sync, batch, files)`, contents, ""); err != nil {
		return err
	}
	if err := syncjob.AddFailures(ctx, tx, j, 0, b.refusals); err != nil {
		return err
	}
	t := b.counts
	return syncjob.Update(ctx, tx, j, `stage = $2, fresh = $3, batches = $4, files_listed = $5, files_excluded = $6,
		files_total = $7, files_failed = $8, bytes_total = $9, files_missing = 0, warning = ''`,
		syncjob.Batching, b.attempt.Job.Fresh, t.Batches.Total, max(t.Files.Listed, b.attempt.Job.Files.Listed), t.Files.Excluded, t.Files.Total, t.Files.Failed, t.Bytes.Total)
}

// checkNotEmpty fails a job with nothing to copy: an unmounted share looks like that.
func (b *batcher) checkNotEmpty() error {
	switch counts := b.counts.Files; {
	case counts.Listed == 0:
		return syncjob.Failf("the source is empty: there are no files in %s", b.source.Store.URL(b.source.Folder))
	case counts.Total == 0:
		return syncjob.Failf("there is nothing to copy: the blacklist or the patterns leave out all %s", listing.CountFiles(counts.Listed))
	case b.counts.Batches.Total == 0:
		return syncjob.Failf("there is nothing to copy: none of the %s can be copied", listing.CountFiles(counts.Total))
	}
	return nil
}
