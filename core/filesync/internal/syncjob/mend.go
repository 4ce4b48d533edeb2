package syncjob

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"freshet/core/db"
	"freshet/core/filesync/internal/listing"
)

// FailureLasts is how long a failed job counts as a problem, unless it is mended sooner.
const FailureLasts = 24 * time.Hour

// unmended is spelt as its index is. $1 is the earliest end.
const unmended = `WHERE status = 'Failed' AND NOT mended AND ended_at > $1`

const pathsPerQuery = 500

// LastVerdicts selects the number of each saved sync's newest run that completed or failed.
const LastVerdicts = `SELECT COALESCE((SELECT number FROM syncs WHERE saved = saved_syncs.id AND NOT dry_run
	AND status IN ('Completed', 'Failed') ORDER BY number DESC LIMIT 1), 0) FROM saved_syncs`

// Unmended returns the recent failed jobs whose work no later jobs have done, newest first.
// Nobody may be watching a saved sync, so its last verdict counts however old it is, and also
// if it is only incomplete.
func (r *Rows) Unmended(ctx context.Context) ([]Job, error) {
	return Select(ctx, r.DB, `WHERE number IN (SELECT number FROM syncs `+unmended+` UNION `+LastVerdicts+`)
		AND NOT mended AND (status = 'Failed' OR files_missing > 0) ORDER BY ended_at DESC`, time.Now().Add(-FailureLasts))
}

// scope is a job with what was asked of it, which together say what it writes.
type scope struct {
	Job
	spec Spec
}

func scopeOf(ctx context.Context, q db.Querier, j Job) (scope, error) {
	spec, err := readSpec(ctx, q, j)
	return scope{j, spec}, err
}

// mendEarlier marks the failed jobs that a completed one has made good. It is worked out
// here, once, because the problems are read several times a second.
func mendEarlier(ctx context.Context, tx *db.Tx, completed Job) error {
	// A job that listed the source before the failed one was asked for may have missed a file.
	began := completed.Created
	if completed.Generation > 1 {
		began = cmp.Or(completed.Started, completed.Ended)
	}
	failed, err := Select(ctx, tx, unmended+` AND destination = $2 AND created_at <= $3 ORDER BY number`,
		time.Now().Add(-FailureLasts), completed.Destination, began)
	failed = slices.DeleteFunc(failed, func(j Job) bool { return !mayMend(completed, j) })
	if err != nil || len(failed) == 0 {
		return err
	}
	later, err := scopeOf(ctx, tx, completed)
	for i := 0; err == nil && i < len(failed); i++ {
		err = later.mend(ctx, tx, failed[i])
	}
	return err
}

func mayMend(later, failed Job) bool {
	if later.Deletion {
		return listing.Within(failed.DestinationPath, later.DestinationPath)
	}
	return later.Source == failed.Source && !failed.Deletion && (failed.DryRun || !later.DryRun) &&
		(later.Mirror || !failed.Mirror) && (later.Verify || !failed.Verify) &&
		(listing.Within(failed.Path, later.Path) || listing.Within(later.Path, failed.Path))
}

func (s scope) mend(ctx context.Context, tx *db.Tx, j Job) error {
	failed, err := scopeOf(ctx, tx, j)
	if err != nil {
		return err
	}
	mended := s.Deletion || s.covers(failed)
	if !mended && j.leftOnlyItsFailures() {
		if mended, err = s.mendFiles(ctx, tx, j); err != nil {
			return err
		}
	}
	if !mended {
		return nil
	}
	return Update(ctx, tx, j, `mended = TRUE`)
}

// covers reports whether s took in every file that the other could have, and to the same place.
func (s scope) covers(other scope) bool {
	if !listing.Within(other.Path, s.Path) || s.Target(other.Path) != other.DestinationPath {
		return false
	}
	sameFolder := s.Path == other.Path
	allNamed := s.spec.Paths == nil ||
		sameFolder && other.spec.Paths != nil && !slices.ContainsFunc(other.spec.Paths, func(path string) bool { return !s.names(path) })
	a, b := s.spec.Filter, other.spec.Filter
	sameFilter := sameFolder && slices.Equal(a.Include, b.Include) && slices.Equal(a.Exclude, b.Exclude) && slices.Equal(a.Blacklist, b.Blacklist)
	return allNamed && (s.Files.Excluded == 0 && !other.Mirror || sameFilter || a.Empty())
}

// names relies on the paths being sorted.
func (s scope) names(path string) bool {
	_, found := slices.BinarySearch(s.spec.Paths, path)
	return found
}

// leftOnlyItsFailures reports whether the job tried every file, and so has a row for each
// that did not arrive. A Job Manager's workers report no files.
func (j Job) leftOnlyItsFailures() bool {
	return !j.External && !j.Mirror && j.Files.Failed > 0 && j.Files.Copied+j.Files.Skipped+j.Files.Failed == j.Files.Total
}

// mendFiles marks the failed job's files that s took in, and reports whether no other is left.
func (s scope) mendFiles(ctx context.Context, tx *db.Tx, failed Job) (bool, error) {
	paths, err := db.All[string](ctx, tx, `SELECT path FROM sync_failures WHERE sync = $1 AND batch > 0 AND NOT mended`, failed.Number)
	var taken []any
	wants := s.wants()
	for _, path := range paths {
		if listing.Within(path, s.Path) && wants(path) && s.Target(path) == failed.Target(path) {
			taken = append(taken, []byte(path))
		}
	}
	if err != nil || len(taken) == len(paths) {
		return err == nil, err
	}
	for some := range slices.Chunk(taken, pathsPerQuery) {
		_, err := tx.Exec(ctx, `UPDATE sync_failures SET mended = TRUE WHERE sync = $1 AND path IN (`+db.List(1, len(some))+`)`, append([]any{failed.Number}, some...)...)
		if err != nil {
			return false, err
		}
	}
	return false, nil
}

// wants returns a test of the paths in the job's folder. Named paths are below that folder,
// or else all begin with it.
func (s scope) wants() func(path string) bool {
	prefix := listing.Join(s.Path, "")
	fromTop := !slices.ContainsFunc(s.spec.Paths, func(path string) bool { return !strings.HasPrefix(path, prefix) })
	return func(path string) bool {
		below := strings.TrimPrefix(path, prefix)
		return s.spec.Wants(below) && (s.spec.Paths == nil || s.names(below) || fromTop && s.names(path))
	}
}
