package standin

import (
	"cmp"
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

// changesQuery is a request for pointer changes. A bound of 0 is absent.
type changesQuery struct {
	from, to            int64
	lastID              string
	types               []string
	offset, limit       int
	ascending, byEntity bool
}

func parseChangesQuery(values url.Values, pageSize int) (changesQuery, error) {
	number := func(name string) int64 {
		n, _ := strconv.ParseInt(values.Get(name), 10, 64)
		return n
	}
	order, field := values.Get("sortingOrder"), values.Get("sortingField")
	q := changesQuery{
		from: number("from"), to: number("to"), lastID: values.Get("lastId"), types: values["entityType"],
		offset: max(int(number("offset")), 0), limit: int(number("limit")),
		ascending: order == "ASC", byEntity: field == "entity_timestamp",
	}
	if q.limit < 1 || q.limit > pageSize {
		q.limit = pageSize
	}
	switch {
	case !slices.Contains([]string{"", "ASC", "DESC"}, order):
		return q, fmt.Errorf("unknown sortingOrder %q", order)
	case !slices.Contains([]string{"", "local_timestamp", "entity_timestamp"}, field):
		return q, fmt.Errorf("unknown sortingField %q", field)
	case slices.ContainsFunc(q.types, func(kind string) bool { return !slices.Contains(EntityTypes, kind) }):
		return q, fmt.Errorf("unknown entityType among %q", q.types)
	case q.offset > 5000:
		return q, fmt.Errorf("offset %d is above 5000", q.offset)
	}
	return q, nil
}

func (q changesQuery) timeOf(c change) int64 {
	if q.byEntity {
		return c.entity.Time
	}
	return c.localTime
}

func (q changesQuery) matches(c change) bool {
	at := q.timeOf(c)
	if at < q.from || q.to != 0 && at > q.to || q.types != nil && !slices.Contains(q.types, c.entity.Type) {
		return false
	}
	switch {
	case q.lastID == "":
		return true
	case q.ascending:
		return q.from == 0 || compareKeys(at, c.entity.ID, q.from, q.lastID) > 0
	}
	return q.to == 0 || compareKeys(at, c.entity.ID, q.to, q.lastID) < 0
}

// rows returns a page before the deny list is applied, and whether more follow.
func (q changesQuery) rows(all []change) (page []change, more bool) {
	if q.byEntity {
		all = slices.SortedFunc(slices.Values(all), func(a, b change) int {
			return compareKeys(a.entity.Time, a.entity.ID, b.entity.Time, b.entity.ID)
		})
	}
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

// next is the real server's link, which is right only for a descending order.
func (q changesQuery) next(last change) string {
	link := url.Values{
		"to": {strconv.FormatInt(last.localTime, 10)}, "limit": {strconv.Itoa(q.limit)},
		"lastId": {last.entity.ID}, "entityType": q.types,
	}
	if q.from != 0 {
		link.Set("from", strconv.FormatInt(q.from, 10))
	}
	return "?" + link.Encode()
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
	body = fmt.Appendf(appendDeltas([]byte(`{"deltas":[`), page),
		`],"filters":{"entityTypes":[],"from":%d,"includeAuthChain":false},"pagination":{"offset":%d,"limit":%d,"moreData":%t`,
		q.from, q.offset, q.limit, more)
	if more && len(page) > 0 {
		body = fmt.Appendf(body, `,"next":%q`, q.next(page[len(page)-1]))
	}
	return http.StatusOK, append(body, "}}"...)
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
