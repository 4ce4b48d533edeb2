package artifact

import (
	"context"
	"slices"
	"time"

	"freshet/core/db"
	"freshet/core/fault"
	"freshet/core/osm"
	"freshet/core/osm/change"
)

// Comparable returns a version as a file whose changes can be listed. Close the File, and not the result.
func (f *File) Comparable(ctx context.Context) (file change.File, err error) {
	if f.content.manifest == nil {
		return file, fault.New(fault.NotFound, "version %d was made by an earlier release, which recorded no changes", f.Version.Number)
	}
	for _, b := range f.content.manifest.Blocks {
		file.Checksums[b.ID.Kind] = append(file.Checksums[b.ID.Kind], b.ID.CRC)
	}
	file.File, err = f.Decodable(ctx)
	return file, err
}

// ReadStep returns what undoes some versions that follow one another, given oldest first.
// It calls pause before each, and gives up if that fails.
func (s *Store) ReadStep(ctx context.Context, id int64, versions []Version, pause func(context.Context) error) (step change.Step, err error) {
	var before [3][]*osm.Block
	var created, deleted, parents []osm.IDRanges
	for _, v := range slices.Backward(versions) {
		if err := pause(ctx); err != nil {
			return step, err
		}
		r, err := readRecord(s.path(id, v.Name+recordSuffix), func(block *osm.Block) error {
			before[block.Kind] = append(before[block.Kind], block)
			return nil
		})
		if IsLost(err) || err == nil && r.Previous == "" {
			return step, fault.New(fault.NotFound, "what task %d had before version %d is not kept", id, v.Number)
		} else if err != nil {
			return step, err
		}
		created, deleted, parents = append(created, r.Created), append(deleted, r.Deleted), append(parents, r.Parents)
	}
	for _, kind := range osm.Kinds {
		step.Before[kind] = osm.Last(before[kind]...).Gather(kind)
	}
	step.Created, step.Deleted, step.Parents = step.Created.Union(created...), step.Deleted.Union(deleted...), step.Parents.Union(parents...)
	return step, nil
}

// OldestComparable returns the first version from which changes can be listed.
func (s *Store) OldestComparable(ctx context.Context, id int64) (Version, error) {
	found, err := db.All[Version](ctx, s.db, selectVersions+` AND v.has_file AND v.encoding = $2 ORDER BY v.number LIMIT 1`, id, CurrentEncoding)
	if err == nil && len(found) == 0 {
		err = fault.New(fault.NotFound, "task %d has no version yet whose changes are recorded", id)
	}
	if err != nil {
		return Version{}, err
	}
	return found[0], nil
}

// Before returns the version before one, or the zero Version if that is not kept.
func (s *Store) Before(ctx context.Context, id, number int64) (Version, error) {
	found, err := db.All[Version](ctx, s.db, selectVersions+` AND v.number < $2 ORDER BY v.number DESC LIMIT 1`, id, number)
	if len(found) == 0 {
		return Version{}, err
	}
	return found[0], nil
}

// MassDeletion is a version that deleted an unusually large share of the data.
type MassDeletion struct {
	Version
	Before Version // zero if it is not kept
}

// MassDeletions returns up to so many after one number and up to another, oldest first.
func (s *Store) MassDeletions(ctx context.Context, id, after, last int64, limit int) ([]MassDeletion, error) {
	return s.massDeletions(ctx, id, `v.number > $2 AND v.number <= $3 ORDER BY v.number LIMIT $4`, after, last, limit)
}

// RecentMassDeletions returns up to so many that were published in the last day, newest first.
func (s *Store) RecentMassDeletions(ctx context.Context, id int64, limit int) ([]MassDeletion, error) {
	return s.massDeletions(ctx, id, `v.published_at > $2 ORDER BY v.number DESC LIMIT $3`, time.Now().Add(-24*time.Hour), limit)
}

func (s *Store) massDeletions(ctx context.Context, id int64, condition string, args ...any) ([]MassDeletion, error) {
	versions, err := db.All[Version](ctx, s.db, selectVersions+` AND v.mass_deleted > 0 AND `+condition, append([]any{id}, args...)...)
	found := make([]MassDeletion, len(versions))
	for i := 0; i < len(versions) && err == nil; i++ {
		found[i].Version = versions[i]
		found[i].Before, err = s.Before(ctx, id, versions[i].Number)
	}
	return found, err
}
