package standin

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// change is a row of the pointer changes.
type change struct {
	number    int
	localTime int64
	entity    *Entity
	row       string // served in place of the entity's, if set
}

func byLocalTime(a, b change) int {
	return compareKeys(a.localTime, a.entity.ID, b.localTime, b.entity.ID)
}

func compareKeys(aTime int64, aID string, bTime int64, bID string) int {
	if aTime != bTime {
		return cmp.Compare(aTime, bTime)
	}
	return strings.Compare(strings.ToLower(aID), strings.ToLower(bID))
}

// changesQuery is a request for pointer changes. A from of 0 is absent.
type changesQuery struct {
	from          int64
	lastID        string
	offset, limit int
	ascending     bool
}

func parseChangesQuery(values url.Values, pageSize int) (changesQuery, error) {
	number := func(name string) int64 {
		n, _ := strconv.ParseInt(values.Get(name), 10, 64)
		return n
	}
	order, field := values.Get("sortingOrder"), values.Get("sortingField")
	q := changesQuery{
		from: number("from"), lastID: values.Get("lastId"), ascending: order == "ASC",
		offset: max(int(number("offset")), 0), limit: int(number("limit")),
	}
	if q.limit < 1 || q.limit > pageSize {
		q.limit = pageSize
	}
	switch {
	case !slices.Contains([]string{"", "ASC", "DESC"}, order):
		return q, fmt.Errorf("unknown sortingOrder %q", order)
	case field != "" && field != "local_timestamp", values.Has("to"), values.Has("entityType"):
		return q, errors.New("to, entityType and any sortingField but local_timestamp are not played")
	case q.offset > 5000:
		return q, fmt.Errorf("offset %d is above 5000", q.offset)
	}
	return q, nil
}

func (q changesQuery) matches(c change) bool {
	if q.ascending && q.from != 0 && q.lastID != "" {
		return compareKeys(c.localTime, c.entity.ID, q.from, q.lastID) > 0
	}
	return c.localTime >= q.from
}

// rows returns a page before the deny list is applied, and whether more follow.
func (q changesQuery) rows(all []change) (page []change, more bool) {
	inOrder, skip := slices.Backward(all), q.offset
	if q.ascending {
		inOrder = slices.All(all)
	}
	for _, c := range inOrder {
		switch {
		case !q.matches(c):
		case skip > 0:
			skip--
		case len(page) == q.limit:
			return page, true
		default:
			page = append(page, c)
		}
	}
	return page, false
}

func (c *Catalyst) pointerChanges(values url.Values) (status int, body []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	q, err := parseChangesQuery(values, c.pageSize)
	if err != nil {
		return catalystError(http.StatusBadRequest, err.Error())
	}
	page, more := q.rows(c.changes)
	page = slices.DeleteFunc(page, func(row change) bool { return c.denied[row.entity.ID] })
	return http.StatusOK, fmt.Appendf(appendDeltas([]byte(`{"deltas":[`), page),
		`],"filters":{"entityTypes":[],"from":%d,"includeAuthChain":false},"pagination":{"offset":%d,"limit":%d,"moreData":%t}}`,
		q.from, q.offset, q.limit, more)
}

func appendDeltas(to []byte, page []change) []byte {
	for i, row := range page {
		if i > 0 {
			to = append(to, ',')
		}
		if row.row != "" {
			to = append(to, row.row...)
		} else {
			to = row.entity.appendDelta(to, row.number, row.localTime)
		}
	}
	return to
}
