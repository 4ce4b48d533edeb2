package plan

import (
	"context"

	"freshet/core/filesync/internal/listing"
	"freshet/core/store"
)

// compare is Mirror.Compare, made safe for a destination that ignores letter case. There a file
// renamed from A to a seems absent and A extra, but they are one, and deleting A would delete
// the copy. So such a file is Blocked, and the deletions come before it.
func (b *batcher) compare(ctx context.Context, visit func(listing.File) error, remove func(listing.Extra) error) (filesThere int64, err error) {
	if b.to.Kind() != store.Directory || b.mirror.InOtherCase == "" {
		return b.mirror.Compare(visit, remove)
	}
	there, err := b.to.Begin(ctx, "compare")
	if err != nil {
		return 0, unlistable(err)
	}
	defer there.Close()
	ignoresCase, err := exists(ctx, there, b.mirror.InOtherCase)
	if err != nil {
		return 0, err
	}
	return b.mirror.Compare(func(f listing.File) (err error) {
		if ignoresCase && f.Absent && !f.Blocked && f.Type == store.RegularFile && f.Problem == "" && b.source.Wants(f) {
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
