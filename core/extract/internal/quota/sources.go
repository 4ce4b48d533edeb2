package quota

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"freshet/core/auth"
	"freshet/core/db"
	"freshet/core/extract/internal/catalog"
	"freshet/core/extract/internal/source"
	"freshet/core/fault"
	"freshet/core/osm"
	"freshet/core/units"
)

// Sources limits the size of the sources that a user's extracts are cut from.
type Sources struct {
	DB     *db.DB
	Budget *source.Budget
}

// ErrUnsized means that a source came into use after the sizes were asked for.
var ErrUnsized = errors.New("the size of a source is not known")

// Sizes has the bytes of sources, by id. Asking for them may take a request, so it comes before a transaction.
type Sizes map[string]int64

// Sizes returns those of an owner's sources and of some more. One that cannot be had counts as nothing,
// and is asked for again before its download.
func (s Sources) Sizes(ctx context.Context, owner int64, more source.Set) (Sizes, error) {
	b, err := auth.BudgetOf(ctx, s.DB, owner)
	if err != nil || b.MaxDownload == auth.Unlimited {
		return nil, err
	}
	ids, err := sourcesOf(ctx, s.DB, owner, `TRUE`)
	sizes := Sizes{}
	for _, id := range append(ids, more.IDs()...) {
		sizes[id] = s.Budget.DownloadSize(ctx, id)
	}
	return sizes, err
}

// Check is for a download, of which one runs at a time. It counts only the extracts that have a file, so
// that two which wait for the same source cannot each pass because the other has it.
func (s Sources) Check(ctx context.Context, e catalog.Extract, set source.Set) error {
	for {
		sizes, sizesErr := s.Sizes(ctx, e.OwnerID, set)
		b, err := auth.BudgetOf(ctx, s.DB, e.OwnerID)
		if err = cmp.Or(sizesErr, err); err == nil {
			err = sizes.check(ctx, s.DB, e.OwnerID, b, set, `id <> $2 AND version > 0`, e.ID)
		}
		if !errors.Is(err, ErrUnsized) {
			return err
		}
	}
}

// Check refuses to give the extract with an id a set of sources, if that adds one and all come to too much.
func (sizes Sizes) Check(ctx context.Context, q db.Querier, owner int64, b auth.Budget, id int64, set source.Set) error {
	return sizes.check(ctx, q, owner, b, set, `id <> $2`, id)
}

func (sizes Sizes) check(ctx context.Context, q db.Querier, owner int64, b auth.Budget, set source.Set, isOther string, id int64) error {
	if b.MaxDownload == auth.Unlimited || set == "" {
		return nil
	}
	others, err := sourcesOf(ctx, q, owner, isOther, id)
	added := slices.DeleteFunc(set.IDs(), func(name string) bool { return slices.Contains(others, name) })
	if err != nil || len(added) == 0 {
		return err
	}
	var total int64
	for _, name := range append(others, added...) {
		bytes, known := sizes[name]
		if !known {
			return ErrUnsized
		}
		total += bytes
	}
	if !auth.Exceeds(total, b.MaxDownload) {
		return nil
	}
	return fault.New(fault.Forbidden, "with %s, the sources of the owner's tasks would pass their budget of %s (maxDownload=%d)",
		strings.Join(added, ", "), units.Size(b.MaxDownload), b.MaxDownload)
}

// sourcesOf returns once each source of those of an owner's extracts that meet a condition.
func sourcesOf(ctx context.Context, q db.Querier, owner int64, condition string, args ...any) ([]string, error) {
	sets, err := db.All[source.Set](ctx, q, `SELECT DISTINCT sources FROM tasks JOIN task_progress ON task_id = id
		WHERE owner_id <> 0 AND owner_id = $1 AND `+condition, append([]any{owner}, args...)...)
	var ids []string
	for _, set := range sets {
		ids = append(ids, set.IDs()...)
	}
	return osm.Distinct(ids), err
}
