package handlers

import (
	"cmp"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"freshet/core/extract"
	"freshet/core/fault"
	"freshet/core/osm"
	"freshet/core/osm/change"
	"freshet/core/osm/filter"
)

var (
	spanFields   = []string{"from", "to", "since", "period"}
	changeFields = []string{"from", "to", "since", "period", "theme", "bbox"}

	periods = map[string]time.Duration{"minute": time.Minute, "hour": time.Hour, "day": 24 * time.Hour, "week": 7 * 24 * time.Hour}
)

// period returns 0 for one that was left out.
func (f fields) period(name string) (time.Duration, error) {
	length, known := periods[strings.ToLower(f.text(name))]
	if !known && f.text(name) != "" {
		return 0, fault.Field(name, "must be minute, hour, day or week, not %.40q", f.text(name))
	}
	return length, nil
}

// spanRequest reads spanFields.
func spanRequest(query fields) (r extract.ChangesRequest, err error) {
	var errs [4]error
	var period time.Duration
	r.From, errs[0] = query.id("from")
	r.To, errs[1] = query.id("to")
	r.Since, errs[2] = parseDate("since", query.text("since"))
	if period, errs[3] = query.period("period"); period > 0 {
		if r.From != 0 || !r.Since.IsZero() {
			return r, fault.Field("period", "cannot be given with from or since")
		}
		r.Since = time.Now().Add(-period)
	}
	return r, cmp.Or(errs[:]...)
}

// changeQuery is a request for some of the changes of a task.
type changeQuery struct {
	fields
	task   extract.Extract
	span   extract.Span
	themes change.Themes // 0 for all
	box    *osm.Box
}

// readChangeQuery reads changeFields and the others. Unless it is nil, begin may give a beginning to a query that names none.
func readChangeQuery(c echo.Context, service *extract.Service, begin func(*extract.ChangesRequest), others ...string) (q changeQuery, err error) {
	if q.task, err = extractInPath(c, service); err != nil {
		return q, err
	}
	if q.fields, err = queryFields(c, append(others, changeFields...)...); err != nil {
		return q, err
	}
	request, spanErr := spanRequest(q.fields)
	themes, err := filter.ParseThemes(q.text("theme"))
	if err != nil {
		return q, fault.Field("theme", "%w", err)
	}
	q.themes = change.ThemesOf(themes)
	q.box, err = parseBox(q.text("bbox"))
	if err = cmp.Or(spanErr, err, q.task.CheckFile()); err != nil {
		return q, err
	}
	if begin != nil && request.From == 0 && request.Since.IsZero() {
		begin(&request)
	}
	q.span, err = service.Changes.Resolve(c.Request().Context(), q.task.ID, request)
	return q, err
}

// parseBox returns nil for no text. It cuts a box down to the globe, since a map's view may be larger.
func parseBox(text string) (*osm.Box, error) {
	if text == "" {
		return nil, nil
	}
	var edges []int32
	for n, part := range strings.Split(text, ",") {
		if degrees, err := strconv.ParseFloat(strings.TrimSpace(part), 64); err == nil && !math.IsNaN(degrees) {
			limit := []float64{180, 90}[n%2]
			edges = append(edges, int32(math.Round(min(max(degrees, -limit), limit)*osm.Degree)))
		}
	}
	if len(edges) != 4 || strings.Count(text, ",") != 3 || edges[0] > edges[2] || edges[1] > edges[3] {
		return nil, fault.Field("bbox", "must be west,south,east,north in degrees, not %.60q", text)
	}
	return &osm.Box{Min: osm.Point{Lon: edges[0], Lat: edges[1]}, Max: osm.Point{Lon: edges[2], Lat: edges[3]}}, nil
}

// matching returns the changes of a list that the query's themes and box leave.
func (q changeQuery) matching(list *change.List) (changes []*change.Change) {
	for i := range list.Changes {
		if c := &list.Changes[i]; (q.themes == 0 || c.Themes()&q.themes != 0) && (q.box == nil || c.Meets(*q.box)) {
			changes = append(changes, c)
		}
	}
	return changes
}

// pinned returns the query with the numbers of its versions, so that it means the same later.
func (q changeQuery) pinned() fields {
	pinned := fields{"from": new(strconv.FormatInt(q.span.From.Number, 10)), "to": new(strconv.FormatInt(q.span.To.Number, 10))}
	for _, name := range []string{"theme", "bbox", "limit"} {
		if q.text(name) != "" {
			pinned[name] = new(strings.ReplaceAll(q.text(name), "\n", ","))
		}
	}
	return pinned
}
