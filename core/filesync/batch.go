package filesync

import (
	"context"
	"strings"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"freshet/core/db"
)

// A transaction takes rows until it has so many, or so many files in them.
const rowsPerCommit, filesPerCommit = 1000, 50_000

// batcher cuts a listing into batch rows.
type batcher struct {
	*plan
	tally Job // only its counts are used

	open     []file
	rows     []batchRow
	refusals []Failure
}

type batchRow struct {
	number int64
	files  int
	packed []byte
}

// batch replaces whatever rows an earlier attempt made.
func (p *plan) batch(ctx context.Context) error {
	b := &batcher{plan: p}
	err := p.step(ctx, func(tx *db.Tx, j Job) error {
		for _, table := range []string{"sync_batches", "sync_batch_files", "sync_failures"} {
			if _, err := tx.Exec(ctx, `DELETE FROM `+table+` WHERE sync = $1`, j.number); err != nil {
				return err
			}
		}
		return b.save(ctx, tx, j)
	})
	if err != nil {
		return err
	}
	if err := p.spool.read(func(f file) error { return b.add(ctx, f) }); err != nil {
		return err
	}
	b.cut()
	if err := b.commit(ctx); err != nil {
		return err
	}
	return b.checkNotEmpty()
}

func (b *batcher) add(ctx context.Context, f file) error {
	if b.tally.Files.Listed++; !b.order.wants(strings.TrimPrefix(f.Path, below(b.job.Path, ""))) {
		b.tally.Files.Excluded++
		return nil
	}
	b.tally.Files.Total++
	if reason := b.refusal(f); reason != "" {
		b.tally.Files.Failed++
		b.refusals = append(b.refusals, Failure{f.Path, reason})
	} else {
		b.tally.Bytes.Total += f.Size
		b.open = append(b.open, f)
	}
	if len(b.open) == b.job.BatchSize {
		b.cut()
	}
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
		b.tally.Batches.Total++
		b.rows, b.open = append(b.rows, batchRow{b.tally.Batches.Total, len(b.open), packFiles(b.open)}), b.open[:0]
	}
}

func (b *batcher) commit(ctx context.Context) error {
	defer func() { b.rows, b.refusals = nil, nil }()
	return b.step(ctx, func(tx *db.Tx, j Job) error { return b.save(ctx, tx, j) })
}

func (b *batcher) save(ctx context.Context, tx *db.Tx, j Job) error {
	var batches, contents [][]any
	for _, row := range b.rows {
		batches = append(batches, []any{j.number, row.number, Pending, row.files})
		contents = append(contents, []any{j.number, row.number, row.packed})
	}
	if err := tx.Insert(ctx, `sync_batches (sync, number, status, files)`, batches, ""); err != nil {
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
