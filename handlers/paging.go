package handlers

import (
	"cmp"
	"fmt"
	"math"
	"net/url"
	"strconv"

	"github.com/labstack/echo/v4"

	"freshet/core/db"
	"freshet/views"
)

const (
	defaultLimit, maxLimit  = 1000, 10_000
	rowsOnPage, rowsInPanel = 50, 15
)

// lister reads part of a list.
type lister[T any] func(db.Page) ([]T, error)

// readPage returns the rows of a page, and whether more follow it.
func readPage[T any](page db.Page, list lister[T]) (rows []T, more bool, err error) {
	rows, err = list(db.Page{Limit: page.Limit + 1, Offset: page.Offset})
	return rows[:min(len(rows), page.Limit)], len(rows) > page.Limit, err
}

// sendPage sends as JSON the page that the query's limit and offset ask for, with a
// link to the next one if there is one. The link repeats only the fields that the
// handler read, so never the token.
func sendPage[T, JSON any](c echo.Context, base *url.URL, query fields, list lister[T], convert func(T) JSON) error {
	limit, limitErr := query.number("limit", defaultLimit, 1, maxLimit)
	offset, offsetErr := query.number("offset", 0, 0, math.MaxInt32)
	if err := cmp.Or(limitErr, offsetErr); err != nil {
		return err
	}
	rows, more, err := readPage(db.Page{Limit: limit, Offset: offset}, list)
	if err != nil {
		return err
	}
	if more {
		next := url.Values{}
		for name := range query {
			next.Set(name, query.text(name))
		}
		next.Set("offset", strconv.Itoa(offset+limit))
		c.Response().Header().Set("Link", fmt.Sprintf(`<%s%s?%s>; rel="next"`, base, c.Request().URL.EscapedPath(), next.Encode()))
	}
	return sendEach(c, rows, convert)
}

// pageOf returns the rows for an HTML table, with links to the pages before and after.
// The offset is in the named parameter of the query.
func pageOf[T any](c echo.Context, site Site, parameter string, limit int, list lister[T]) (page views.Page[T], err error) {
	offset, err := fields{parameter: new(c.QueryParam(parameter))}.number(parameter, 0, 0, math.MaxInt32)
	if err != nil {
		return page, err
	}
	var more bool
	if page.Rows, more, err = readPage(db.Page{Limit: limit, Offset: offset}, list); more {
		page.Next = site.site(c).With(parameter, strconv.Itoa(offset+limit))
	}
	if offset > 0 {
		page.Previous = site.site(c).With(parameter, strconv.Itoa(max(0, offset-limit)))
	}
	return page, err
}
