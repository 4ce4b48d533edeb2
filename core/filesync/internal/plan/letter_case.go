package plan

import (
	"context"
	"fmt"

	"freshet/core/filesync/internal/listing"
	"freshet/core/store"
)

// checkLetterCase finds out what a destination that ignores letter case would confuse.
func (b *batcher) checkLetterCase(ctx context.Context) error {
	j := b.attempt.Job
	if !b.toFolder() {
		return nil
	}
	clashes, err := b.source.CaseClashes(b.attempt.Spool, j.Files.Listed)
	if err != nil || len(clashes) == 0 && (b.mirror == nil || b.mirror.Destination.Empty()) {
		return err
	}
	// A destination that will not say, such as one that may not be written, gets the safe answer.
	if ignores, err := b.to.IgnoresCase(ctx, j.DestinationPath); ignores || err != nil {
		b.ignoresCase, b.clashes = true, clashes
	}
	return nil
}

// clash says why a file cannot be copied, if another would take its place.
func (b *batcher) clash(f listing.File) string {
	if other, ok := b.clashes[f.Path]; ok {
		return fmt.Sprintf("its name differs from %q only in letter case, which the destination may not tell apart", other)
	}
	return ""
}

// compare is Mirror.Compare, made safe for a destination that ignores letter case. There a file
// renamed from A to a seems absent and A extra, but they are one, and deleting A would delete
// the copy. So such a file is Blocked, and the deletions come before it.
func (b *batcher) compare(ctx context.Context, visit func(listing.File) error, remove func(listing.Extra) error) (filesThere int64, err error) {
	if !b.ignoresCase {
		return b.mirror.Compare(visit, remove)
	}
	there, err := b.to.Begin(ctx, "compare")
	if err != nil {
		return 0, unlistable(err)
	}
	defer there.Close()
	return b.mirror.Compare(func(f listing.File) (err error) {
		if f.Absent && !f.Blocked && f.Type == store.RegularFile && f.Problem == "" && b.source.Wants(f) {
			if f.Blocked, err = exists(ctx, there, b.attempt.Job.Target(f.Path)); err != nil {
				return err
			}
			b.respelt = b.respelt || f.Blocked
		}
		return visit(f)
	}, remove)
}

// exists leaves a lasting fault, such as a name that is too long, for the copy to report.
func exists(ctx context.Context, files store.FileSet, path string) (bool, error) {
	_, err := files.Stat(ctx, path)
	if store.Transient(err) {
		return false, unlistable(err)
	}
	return err == nil, nil
}
