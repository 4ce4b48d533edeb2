package handlers

import (
	"fmt"
	"math"
	"net/url"
	"strconv"
	"strings"

	"github.com/labstack/echo/v4"

	"freshet/core/db"
	"freshet/core/fault"
	"freshet/views"
)

const (
	defaultLimit, maxLimit  = 1000, 10_000
	rowsOnPage, rowsInPanel = 50, 15
)

// parseID reads the value of a field that must hold an id.
func parseID(name, text string) (int64, error) {
	if text = strings.TrimSpace(text); text == "" {
		return 0, fault.Field(name, "is required")
	}
	id, err := strconv.ParseInt(text, 10, 64)
	if err != nil || id < 1 {
		return 0, fault.Field(name, "must be a whole number from 1 up, not %.40q", text)
	}
	return id, nil
}

func pathID(c echo.Context) (int64, error) { return parseID("id", c.Param("id")) }

// id returns 0 for an id that was left out.
func (f fields) id(name string) (int64, error) {
	if f.text(name) == "" {
		return 0, nil
	}
	return parseID(name, f.text(name))
}

func (f fields) number(name string, fallback, least, most int) (int, error) {
	if f.text(name) == "" {
		return fallback, nil
	}
	n, err := strconv.Atoi(f.text(name))
	if err != nil || n < least || n > most {
		return 0, fault.Field(name, "must be a whole number from %d to %d, not %.40q", least, most, f.text(name))
	}
	return n, nil
}

// paged returns the page of a list that the query's limit and offset ask for,
// and links to the next one if there is one. The link repeats only the fields
// that the handler read, so never the token.
func paged[T any](c echo.Context, base *url.URL, query fields, list func(db.Page) ([]T, error)) ([]T, error) {
	limit, err := query.number("limit", defaultLimit, 1, maxLimit)
	if err != nil {
		return nil, err
	}
	offset, err := query.number("offset", 0, 0, math.MaxInt32)
	if err != nil {
		return nil, err
	}
	items, err := list(db.Page{Limit: limit + 1, Offset: offset})
	if err != nil || len(items) <= limit {
		return items, err
	}
	next := url.Values{}
	for name := range query {
		next.Set(name, query.text(name))
	}
	next.Set("offset", strconv.Itoa(offset+limit))
	c.Response().Header().Set("Link", fmt.Sprintf(`<%s%s?%s>; rel="next"`, base, c.Request().URL.EscapedPath(), next.Encode()))
	return items[:limit], nil
}

// pageOf returns the rows that a page shows of a list, whose offset is in the
// named parameter of the query.
func pageOf[T any](c echo.Context, site Site, parameter string, rows int, list func(db.Page) ([]T, error)) (page views.Page[T], err error) {
	offset, err := fields{parameter: new(c.QueryParam(parameter))}.number(parameter, 0, 0, math.MaxInt32)
	if err != nil {
		return page, err
	}
	if page.Rows, err = list(db.Page{Limit: rows + 1, Offset: offset}); len(page.Rows) > rows {
		page.Rows, page.Next = page.Rows[:rows], site.site(c).With(parameter, strconv.Itoa(offset+rows))
	}
	if offset > 0 {
		page.Previous = site.site(c).With(parameter, strconv.Itoa(max(0, offset-rows)))
	}
	return page, err
}
