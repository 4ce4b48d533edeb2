package filesync

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"freshet/core/db"
	"freshet/core/store"
)

// A transaction takes rows until it has so many, or so many files in them.
const rowsPerCommit, filesPerCommit = 1000, 50_000

// batcher cuts a listing into batch rows: the other files as they were listed, then
// the tilesets by level.
type batcher struct {
	*plan
	tally Job // only its counts are used

	levels   map[string]int64 // of the tilesets
	tilesets []file
	refused  failedFiles

	open     []file
	level    int64 // of the last file placed
	lowerEnd int64 // the last batch with a file below that level
	rows     []batchRow
	refusals []Failure
}

type batchRow struct {
	number, waitsFor int64
	files            int
	packed           []byte
}

// batch makes the job's rows, and records what the crawl found amiss.
func (p *plan) batch(ctx context.Context, from store.Store, found *crawl) error {
	b := &batcher{plan: p, levels: found.tilesets.levels(below(p.job.Path, p.order.Tileset)), refused: failedFiles{}}
	if err := b.commit(ctx); err != nil {
		return err
	}
	if err := p.spool.read(func(f file) error { return b.add(ctx, f) }); err != nil {
		return err
	}
	if err := b.placeTilesets(ctx, from); err != nil {
		return err
	}
	b.cut()
	if err := b.commit(ctx); err != nil {
		return err
	}
	if err := b.checkNotEmpty(); err != nil {
		return err
	}
	return p.step(ctx, func(tx *db.Tx, j Job) error {
		if err := addFailures(ctx, tx, j, 0, found.missing); err != nil {
			return err
		}
		return update(ctx, tx, j, `files_missing = $2, warning = $3`, len(found.missing), db.Text(found.warning()))
	})
}

func (p *plan) wants(f file) bool {
	return p.order.wants(strings.TrimPrefix(f.Path, below(p.job.Path, "")))
}

func (b *batcher) add(ctx context.Context, f file) error {
	b.tally.Files.Listed++
	if !b.wants(f) {
		b.tally.Files.Excluded++
		return nil
	}
	b.tally.Files.Total++
	if reason := b.refusal(f); reason != "" {
		b.tally.Files.Failed++
		b.refusals, b.refused[f.Path] = append(b.refusals, Failure{f.Path, reason}), errors.New(reason)
		return b.commitIfDue(ctx)
	}
	b.tally.Bytes.Total += f.Size
	if f.Level = b.levels[f.Path]; f.Level > 0 {
		b.tilesets = append(b.tilesets, f)
		return nil
	}
	return b.place(ctx, f)
}

// placeTilesets fails the job if a tileset names a file that a Job Manager cannot
// take, since that would publish the model without it.
func (b *batcher) placeTilesets(ctx context.Context, from store.Store) error {
	slices.SortStableFunc(b.tilesets, func(x, y file) int { return cmp.Compare(x.Level, y.Level) })
	for _, f := range b.tilesets {
		if err := b.refused.holdBack(ctx, from, f.Path); err != nil {
			return cmp.Or(b.commit(ctx), failf("the tileset %q cannot be handed over: %w", f.Path, err))
		}
		if err := b.place(ctx, f); err != nil {
			return err
		}
	}
	return nil
}

// place takes files in order of level.
func (b *batcher) place(ctx context.Context, f file) error {
	if f.Level > b.level {
		b.level, b.lowerEnd = f.Level, b.tally.Batches.Total+int64(min(len(b.open), 1))
	}
	if b.open = append(b.open, f); len(b.open) == b.job.BatchSize {
		b.cut()
	}
	return b.commitIfDue(ctx)
}

func (b *batcher) commitIfDue(ctx context.Context) error {
	if len(b.rows)+len(b.refusals) < rowsPerCommit && len(b.rows)*b.job.BatchSize < filesPerCommit {
		return nil
	}
	return b.commit(ctx)
}

// refusal says why a file cannot go to a Job Manager, whose workers give up on a
// batch at its first bad file. Our own lanes report such files themselves.
func (b *batcher) refusal(f file) string {
	switch {
	case !b.job.external:
		return ""
	case !utf8.ValidString(f.Path) || strings.ContainsRune(f.Path, 0):
		return "its name is not UTF-8 text, so a Job Manager cannot take it"
	}
	return f.Problem
}

// cut closes the open batch.
func (b *batcher) cut() {
	if len(b.open) > 0 {
		waitsFor := min(b.lowerEnd, b.tally.Batches.Total)
		b.tally.Batches.Total++
		b.rows, b.open = append(b.rows, batchRow{b.tally.Batches.Total, waitsFor, len(b.open), packFiles(b.open)}), b.open[:0]
	}
}

func (b *batcher) commit(ctx context.Context) error {
	defer func() { b.rows, b.refusals = nil, nil }()
	var size int
	for _, row := range b.rows {
		size += len(row.packed)
	}
	// SQLite writes the rows to its log, and then to its file.
	if err := b.cfg.minFree().Check(2 * int64(size)); store.DiskFull(err) {
		return outOfSpace(err)
	}
	return b.step(ctx, func(tx *db.Tx, j Job) error { return b.save(ctx, tx, j) })
}

func (b *batcher) save(ctx context.Context, tx *db.Tx, j Job) error {
	var batches, contents [][]any
	for _, row := range b.rows {
		batches = append(batches, []any{j.number, row.number, Pending, row.files, row.waitsFor})
		contents = append(contents, []any{j.number, row.number, row.packed})
	}
	if err := tx.Insert(ctx, `sync_batches (sync, number, status, files, waits_for)`, batches, ""); err != nil {
		return err
	}
	if err := tx.Insert(ctx, `sync_batch_files (sync, batch, files)`, contents, ""); err != nil {
		return err
	}
	if err := addFailures(ctx, tx, j, 0, b.refusals); err != nil {
		return err
	}
	t := b.tally
	return update(ctx, tx, j, `stage = $2, fresh = $3, batches = $4, files_listed = $5, files_excluded = $6,
		files_total = $7, files_failed = $8, bytes_total = $9, files_missing = 0, warning = ''`,
		batching, b.job.fresh, t.Batches.Total, max(t.Files.Listed, b.job.Files.Listed), t.Files.Excluded, t.Files.Total, t.Files.Failed, t.Bytes.Total)
}

// checkNotEmpty fails a job with nothing to copy: an unmounted share looks like that.
func (b *batcher) checkNotEmpty() error {
	switch counts := b.tally.Files; {
	case counts.Listed == 0:
		return failf("the source is empty: there are no files in %s", b.cfg.Stores[b.job.Source].URL(b.job.Path))
	case counts.Total == 0:
		return failf("there is nothing to copy: the blacklist or the patterns leave out all %s", files(counts.Listed))
	case b.tally.Batches.Total == 0:
		return failf("there is nothing to copy: none of the %s can be copied", files(counts.Total))
	}
	return nil
}

func files(n int64) string { return humanize.Comma(n) + " " + english.PluralWord(int(n), "file", "") }
