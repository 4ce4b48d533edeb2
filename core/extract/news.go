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
	from, to := cmp.Or(e.Announced, e.Current.Number-1), e.Current.Number
	totals, err := a.totals.Sum(ctx, e.ID, from, to)
	if err != nil {
		return n, err
	} else if totals != nil {
		n.Changes = newAnnouncedChanges(e, from, to, totals)
	}
	deletions, err := a.files.MassDeletions(ctx, e.ID, from, to, 1)
	for _, d := range deletions {
		n.MassDeletion = &announcedDeletion{d.Number, d.MassDeleted, d.DeletedShare(), e.VersionURL(d.Before)}
	}
	return n, err
}

func newAnnouncedChanges(e Extract, from, to int64, totals change.Totals) *announcedChanges {
	return &announcedChanges{from, to, e.SiteURL("/api/tasks/%d/changes?from=%d&to=%d", e.ID, from, to), totals}
}

// themes returns those in which something changed, or nil if that is not known.
func (n news) themes() []string {
	if n.Changes == nil {
		return nil
	}
	return slices.Collect(maps.Keys(n.Changes.Totals))
}

// after adds the news of an unsent message that this one replaces, so that an outage loses none of it.
func (n news) after(replaced []byte, e Extract) news {
	var earlier news
	_ = json.Unmarshal(replaced, &earlier) // what cannot be read is not known
	n.MassDeletion = cmp.Or(earlier.MassDeletion, n.MassDeletion)
	switch {
	case earlier.Changes == nil || n.Changes == nil:
		n.Changes = nil
	case earlier.Changes.To > n.Changes.From: // the same version, announced again
		n.Changes = cmp.Or(earlier.Changes.ifEndsAt(n.Changes.To), n.Changes)
	default:
		earlier.Changes.Totals.Add(n.Changes.Totals)
		n.Changes = newAnnouncedChanges(e, earlier.Changes.From, n.Changes.To, earlier.Changes.Totals)
	}
	return n
}

func (c *announcedChanges) ifEndsAt(number int64) *announcedChanges {
	if c.To != number {
		return nil
	}
	return c
}
