package plan

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/dustin/go-humanize/english"

	"freshet/core/db"
	"freshet/core/filesync/internal/listing"
	"freshet/core/filesync/internal/syncjob"
	"freshet/core/store"
	"freshet/core/units"
)

// A transaction takes rows until it has so many, or so many files in them.
const rowsPerCommit, filesPerCommit = 1000, 50_000

// changesPerRow is how many changes weigh as much as one other row.
const changesPerRow = 10

// batcher cuts a listing into batch rows, in order of rank: the other files as they were
// listed, then those that a mirror must first make way for, then the tilesets by level.
type batcher struct {
	attempt *Attempt
	source  listing.Source
	to      store.Store
	mirror  *listing.Mirror  // nil unless the job may delete
	levels  map[string]int64 // of the tilesets
	counts  syncjob.Job      // only its counts are used
	stamps  store.Stamps

	ignoresCase bool              // the destination does, where that matters
	clashes     map[string]string // see Source.CaseClashes

	tilesets []listing.File
	blocked  int64 // other files that are, and are yet to be placed
	respelt  bool  // some file is there under a name in another letter case
	refused  listing.Failed
	open     []listing.File
	rank     int64 // of the last file placed
	lowerEnd int64 // the last batch with a file below that rank
	changes  int64

	unsaved struct {
		batches  []batchRow
		refusals []listing.Failure
		changes  []syncjob.Change
	}
}

type batchRow struct {
	number, waitsFor int64
	files            int
	packed           []byte
}

// run makes the job's rows, and records what the crawl found amiss.
func (b *batcher) run(ctx context.Context, found listing.Tilesets) error {
	b.levels, b.refused, b.counts.MaxDelete = found.Levels, listing.Failed{}, b.attempt.Job.MaxDelete
	for _, step := range []func(context.Context) error{b.commit, b.checkLetterCase, b.addAll, b.placeBlocked, b.placeTilesets, b.addFinalBatch, b.commit} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	if err := b.checkNotEmpty(); err != nil {
		return err
	}
	if err := b.counts.CheckDeletions(); err != nil && !b.attempt.Job.DryRun {
		return err
	}
	return b.attempt.Change(ctx, func(tx *db.Tx, j syncjob.Job) error {
		if err := syncjob.AddFailures(ctx, tx, j, 0, found.Missing); err != nil {
			return err
		}
		if b.respelt { // only the file system knows which extra file is the same one
			if _, err := tx.Exec(ctx, `UPDATE sync_changes SET in_the_way = TRUE WHERE sync = $1 AND action = $2`, j.Number, syncjob.Delete); err != nil {
				return err
			}
		}
		return syncjob.Update(ctx, tx, j, `files_missing = $2, warning = $3`, len(found.Missing), db.Text(b.warning(found.Warning)))
	})
}

func (b *batcher) addAll(ctx context.Context) (err error) {
	add := func(f listing.File) error { return b.add(ctx, f) }
	if b.mirror == nil {
		return b.attempt.Spool.Read(add)
	}
	b.stamps = store.StampsOf(b.source.Store)
	b.counts.Files.There, err = b.compare(ctx, add, func(e listing.Extra) error {
		change := syncjob.Change{
			Action: syncjob.Delete, Path: e.Path, Type: e.Type, InTheWay: e.InTheWay,
			Size: e.Size, Modified: e.Modified, Changed: e.Changed, SharedInode: e.SharedInode,
		}
		if change.IsFile() {
			b.counts.Files.Extra++
		}
		return b.addChange(ctx, change)
	})
	return err
}

func (b *batcher) addChange(ctx context.Context, c syncjob.Change) error {
	b.changes++
	c.Number = b.changes
	b.unsaved.changes = append(b.unsaved.changes, c)
	return b.commitIfDue(ctx)
}

// toFolder reports whether our own workers copy to a directory.
func (b *batcher) toFolder() bool {
	return !b.attempt.Job.External && b.to.Kind() == store.Directory
}

func (b *batcher) addFolder(ctx context.Context, f listing.File) error {
	if !b.source.Wants(f) {
		return nil
	}
	b.counts.EmptyFolders++
	if !b.toFolder() || b.mirror != nil && !f.Absent {
		return nil
	}
	return b.addChange(ctx, syncjob.Change{Action: syncjob.MakeFolder, Path: b.attempt.Job.Target(f.Path), Type: store.Folder})
}

// warning adds to the crawl's.
func (b *batcher) warning(crawl string) string {
	if n := b.counts.EmptyFolders; n > 0 && !b.toFolder() {
		folders := english.Plural(int(n), "empty folder was", "empty folders were")
		return strings.TrimPrefix(crawl+"; "+folders+" left out, since the destination takes only files", "; ")
	}
	return crawl
}

func (b *batcher) add(ctx context.Context, f listing.File) error {
	if f.EmptyFolder() {
		return b.addFolder(ctx, f)
	}
	b.counts.Files.Listed++
	if !b.source.Wants(f) {
		b.counts.Files.Excluded++
		return nil
	}
	b.counts.Files.Total++
	f.Problem = cmp.Or(f.Problem, b.clash(f))
	if reason := b.refusal(f); reason != "" {
		b.counts.Files.Failed++
		b.unsaved.refusals, b.refused[f.Path] = append(b.unsaved.refusals, listing.Failure{Path: f.Path, Reason: reason}), errors.New(reason)
		return b.commitIfDue(ctx)
	}
	b.counts.Bytes.Total += f.Size
	if f.Level = b.levels[f.Path]; f.Level > 0 {
		b.tilesets = append(b.tilesets, f)
		return nil
	}
	if f.Blocked {
		b.blocked++
		return nil
	}
	if b.isUnchanged(f) {
		b.counts.Files.Skipped++
		b.counts.Bytes.Skipped += f.Size
		return nil
	}
	return b.place(ctx, f)
}

// isUnchanged goes by a mirror's two listings. Leaving such files out of the batches brings the
// changed ones together in a few groups, each of which must wait for the disk.
func (b *batcher) isUnchanged(f listing.File) bool {
	return b.mirror != nil && b.toFolder() && !b.attempt.Job.Verify && !f.Absent && f.Problem == "" && b.stamps.Match(f.Path, f.Listed(), f.There.Stored())
}

// placeBlocked compares again instead of keeping them: one file may have become a folder of millions.
func (b *batcher) placeBlocked(ctx context.Context) error {
	if b.blocked == 0 {
		return nil
	}
	_, err := b.compare(ctx, func(f listing.File) error {
		if !f.Blocked || b.levels[f.Path] > 0 {
			return nil
		}
		b.blocked--
		f.Problem = cmp.Or(f.Problem, b.clash(f))
		return b.place(ctx, f)
	}, func(listing.Extra) error { return nil })
	if err == nil && b.blocked != 0 {
		return syncjob.Failf("the destination changed while it was being compared")
	}
	return err
}

// addFinalBatch also serves a mirror with nothing to do, since it is a worker that ends a job.
func (b *batcher) addFinalBatch(context.Context) error {
	if b.cut(); b.changes > 0 || b.mirror != nil && b.counts.Batches.Total == 0 {
		b.unsaved.batches = append(b.unsaved.batches, batchRow{b.counts.FinalBatch(), b.counts.Batches.Total, 0, listing.Pack(nil)})
	}
	return nil
}

// placeTilesets fails the job if a tileset names a file that a Job Manager cannot
// take, since that would publish the model without it.
func (b *batcher) placeTilesets(ctx context.Context) error {
	slices.SortStableFunc(b.tilesets, func(x, y listing.File) int { return cmp.Compare(x.Rank(), y.Rank()) })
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

// place takes files in order of rank.
func (b *batcher) place(ctx context.Context, f listing.File) error {
	if f.Rank() > b.rank {
		b.rank, b.lowerEnd = f.Rank(), b.counts.Batches.Total+int64(min(len(b.open), 1))
	}
	b.open = append(b.open, f)
	if len(b.open) == b.attempt.Job.BatchSize {
		b.cut()
	}
	return b.commitIfDue(ctx)
}

func (b *batcher) commitIfDue(ctx context.Context) error {
	if u := b.unsaved; len(u.batches)+len(u.refusals)+len(u.changes)/changesPerRow < rowsPerCommit && len(u.batches)*b.attempt.Job.BatchSize < filesPerCommit {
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
		b.unsaved.batches, b.open = append(b.unsaved.batches, batchRow{b.counts.Batches.Total, waitsFor, len(b.open), listing.Pack(b.open)}), b.open[:0]
	}
}

func (b *batcher) commit(ctx context.Context) error {
	defer func() { b.unsaved.batches, b.unsaved.refusals, b.unsaved.changes = nil, nil, nil }()
	var size int
	for _, row := range b.unsaved.batches {
		size += len(row.packed)
	}
	for _, c := range b.unsaved.changes {
		size += len(c.Path)
	}
	// SQLite writes the rows to its log, and then to its file.
	if err := b.attempt.minFree.Check(2 * int64(size)); store.DiskFull(err) {
		return syncjob.OutOfSpace(err)
	}
	return b.attempt.Change(ctx, func(tx *db.Tx, j syncjob.Job) error { return b.save(ctx, tx, j) })
}

func (b *batcher) save(ctx context.Context, tx *db.Tx, j syncjob.Job) error {
	var batches, contents [][]any
	for _, row := range b.unsaved.batches {
		batches = append(batches, []any{j.Number, row.number, syncjob.Pending, row.files, row.waitsFor})
		contents = append(contents, []any{j.Number, row.number, row.packed})
	}
	if err := tx.Insert(ctx, `sync_batches (sync, number, status, files, waits_for)`, batches, ""); err != nil {
		return err
	}
	if err := tx.Insert(ctx, `sync_batch_files (sync, batch, files)`, contents, ""); err != nil {
		return err
	}
	if err := syncjob.AddFailures(ctx, tx, j, 0, b.unsaved.refusals); err != nil {
		return err
	}
	if err := syncjob.AddChanges(ctx, tx, j, b.unsaved.changes); err != nil {
		return err
	}
	t := b.counts
	return syncjob.Update(ctx, tx, j, `stage = $2, fresh = $3, batches = $4, files_listed = $5, files_excluded = $6,
		files_total = $7, files_failed = $8, bytes_total = $9, files_there = $10, files_extra = $11, empty_folders = $12,
		files_skipped = $13, bytes_skipped = $14, files_missing = 0, warning = ''`,
		syncjob.Batching, b.attempt.Job.Fresh, t.Batches.Total, max(t.Files.Listed, b.attempt.Job.Files.Listed), t.Files.Excluded, t.Files.Total, t.Files.Failed, t.Bytes.Total,
		t.Files.There, t.Files.Extra, t.EmptyFolders, t.Files.Skipped, t.Bytes.Skipped)
}

// checkNotEmpty fails a job with nothing to copy: an unmounted share looks like that.
func (b *batcher) checkNotEmpty() error {
	switch counts := b.counts.Files; {
	case counts.Listed == 0:
		return syncjob.Failf("the source is empty: there are no files in %s", b.source.Store.URL(b.source.Folder))
	case counts.Total == 0:
		return syncjob.Failf("there is nothing to copy: the blacklist or the patterns leave out all %s", units.Counted(counts.Listed, "file"))
	case counts.Failed == counts.Total:
		return syncjob.Failf("there is nothing to copy: none of the %s can be copied", units.Counted(counts.Total, "file"))
	}
	return nil
}
