package extract

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"

	"freshet/core/osm/change"
)

// news is what a message says of the versions since the one that was announced before.
type news struct {
	Changes      *announcedChanges  `json:"changes"` // nil if they are not known
	MassDeletion *announcedDeletion `json:"massDeletion"`
}

type announcedChanges struct {
	From   int64         `json:"from"`
	To     int64         `json:"to"`
	URL    string        `json:"URL"`
	Totals change.Totals `json:"totals"`
}

// announcedDeletion is the first mass deletion among the versions.
type announcedDeletion struct {
	Version   int64   `json:"version"`
	Deleted   int64   `json:"deleted"`
	Share     float64 `json:"share"`
	BeforeURL string  `json:"beforeURL,omitempty"`
}

func (a *announcer) newsOf(ctx context.Context, e Extract) (n news, err error) {
	from, to := min(e.Reported, e.Current.Number-1), e.Current.Number // a version may be announced again
	if n.Changes, err = a.changesSince(ctx, e, from); err != nil {
		return n, err
	}
	deletions, err := a.files.MassDeletions(ctx, e.ID, from, to, 1)
	for _, d := range deletions {
		n.MassDeletion = &announcedDeletion{d.Number, d.MassDeleted, d.DeletedShare(), e.VersionURL(d.Before)}
	}
	return n, err
}

// changesSince returns nil if the changes after a version are not known.
func (a *announcer) changesSince(ctx context.Context, e Extract, from int64) (*announcedChanges, error) {
	to := e.Current.Number
	totals, err := a.totals.Sum(ctx, e.ID, from, to)
	if totals == nil {
		return nil, err
	}
	return &announcedChanges{from, to, e.SiteURL("/api/tasks/%d/changes?from=%d&to=%d", e.ID, from, to), totals}, nil
}

// themes returns those in which something changed, or nil if that is not known.
func (n news) themes() []string {
	if n.Changes == nil {
		return nil
	}
	return slices.Collect(maps.Keys(n.Changes.Totals))
}

// absorb adds the news of an unsent message that this one replaces, so that an outage loses none of it.
func (a *announcer) absorb(ctx context.Context, e Extract, n news, replaced []byte) news {
	var earlier news
	_ = json.Unmarshal(replaced, &earlier) // what cannot be read is not known
	if n.MassDeletion = cmp.Or(earlier.MassDeletion, n.MassDeletion); earlier.Changes == nil || n.Changes == nil {
		n.Changes = nil
	} else {
		n.Changes, _ = a.changesSince(ctx, e, min(earlier.Changes.From, n.Changes.From)) // likewise
	}
	return n
}
