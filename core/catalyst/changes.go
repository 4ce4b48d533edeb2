package catalyst

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"freshet/core/fetch"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	pageSize  = 500  // the most that a server sends
	maxOffset = 5000 // the most that it skips
	maxRows   = 100 * pageSize

	// A row that is further ahead of our clock is delivered but does not move the
	// cursor, which would pass over all that is deployed until then.
	cursorAhead = 10 * time.Minute
)

// Cursor is a place in one server's pointer changes. With only Time set, it is
// before the rows of that time.
type Cursor struct {
	Time   int64
	LastID string // the last row of Time that was read
	Offset int    // rows after that to step over, since they gave no key
}

// Page is a stretch of pointer changes, oldest first.
type Page struct {
	Deployments []Deployment
	Invalid     []error
	Next        Cursor // never before the cursor that was asked for
	More        bool   // even a short or empty page may have more after it
}

// changes is a server's reply. Its link to the next page is left unread: it is
// built for a descending order whatever was asked for.
type changes struct {
	Deltas     capped[jsontext.Value] `json:"deltas"`
	Pagination struct {
		Limit    int  `json:"limit"`
		MoreData bool `json:"moreData"`
	} `json:"pagination"`
}

// Changes returns the page of pointer changes that follows a cursor. Rows can
// appear behind a cursor later, so the caller should look back now and then.
func (c *Client) Changes(ctx context.Context, server string, from Cursor) (Page, error) {
	if from.Time <= 0 {
		from = Cursor{Offset: from.Offset} // a server takes from=0 as absent, and then ignores lastId
	}
	address := join(server, "/pointer-changes")
	page, err := c.page(ctx, address, from, pageSize)
	if err != nil {
		return Page{}, fetch.Explain(ctx, address, err)
	}
	return page, nil
}

func (c *Client) page(ctx context.Context, address string, from Cursor, limit int) (Page, error) {
	if from.Offset > maxOffset {
		return Page{}, fmt.Errorf("more than %d rows in a row after time %d are hidden or unreadable, and a server skips no more", maxOffset, from.Time)
	}
	reply := changes{Deltas: capped[jsontext.Value]{limit: maxRows}}
	err := c.getJSON(ctx, address+"?"+from.query(limit), &reply)
	switch {
	case err == nil:
		return reply.page(from, limit)
	case !errors.Is(err, errTooLarge):
		return Page{}, err
	case limit > 1:
		return c.page(ctx, address, from, max(limit/8, 1))
	}
	skipped := fmt.Errorf("a row after time %d: %w", from.Time, err)
	from.Offset++
	return Page{Invalid: []error{skipped}, Next: from, More: true}, nil
}

func (c Cursor) query(limit int) string {
	query := url.Values{"sortingField": {"local_timestamp"}, "sortingOrder": {"ASC"}, "limit": {strconv.Itoa(limit)}}
	query.Set("from", strconv.FormatInt(c.Time, 10))
	if c.LastID != "" {
		query.Set("lastId", c.LastID)
	}
	if c.Offset > 0 {
		query.Set("offset", strconv.Itoa(c.Offset))
	}
	return query.Encode()
}

func (r *changes) page(from Cursor, limit int) (Page, error) {
	if r.Deltas.items == nil {
		return Page{}, errors.New("the reply has no deltas")
	}
	page := Page{Next: Cursor{Time: from.Time, LastID: from.LastID}, More: r.Pagination.MoreData}
	keyed, ordered := false, true
	for _, raw := range r.Deltas.items {
		if key := page.add(raw); key.usable() {
			keyed, ordered = true, ordered && key.Time >= page.Next.Time
			if key.Time >= page.Next.Time {
				page.Next = key // as served: ties are in the order of the server's collation
			}
		}
	}
	switch {
	case !page.More:
	case !ordered:
		return Page{}, errors.New("the server does not send its rows in ascending order")
	case !keyed:
		page.Next.Offset = from.Offset + r.covered(limit)
	case page.Next.Time == from.Time && strings.EqualFold(page.Next.LastID, from.LastID):
		return Page{}, fmt.Errorf("the server makes no progress past time %d", from.Time)
	}
	return page, nil
}

// covered returns how many rows a page stands for, hidden ones included.
func (r *changes) covered(asked int) int {
	if r.Pagination.Limit > 0 {
		return min(r.Pagination.Limit, asked)
	}
	return asked
}

// add takes a row, valid or not, and returns its key.
func (p *Page) add(raw []byte) Cursor {
	deployment, err := parseRow(raw, true)
	if err == nil {
		p.Deployments = append(p.Deployments, deployment)
		return Cursor{Time: deployment.LocalTime, LastID: deployment.ID}
	}
	p.Invalid = append(p.Invalid, err)
	var key struct {
		ID   string   `json:"entityId"`
		Time *float64 `json:"localTimestamp"`
	}
	if decode(raw, &key) != nil {
		return Cursor{}
	}
	at, _ := timestamp("localTimestamp", key.Time) // 0 is no key
	return Cursor{Time: at, LastID: key.ID}
}

// usable reports whether a row's key can be kept and sent back as a cursor.
func (c Cursor) usable() bool {
	printable := !strings.ContainsFunc(c.LastID, func(r rune) bool { return r < ' ' || r > '~' })
	return c.Time > 0 && c.Time <= time.Now().Add(cursorAhead).UnixMilli() &&
		c.LastID != "" && len(c.LastID) <= 256 && printable
}
