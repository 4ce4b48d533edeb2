package handlers

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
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
	page, err := pageIn(query)
	if err != nil {
		return err
	}
	rows, more, err := readPage(page, list)
	if err != nil {
		return err
	}
	if more {
		linkNext(c, base, query, page)
	}
	return sendEach(c, rows, convert)
}

func pageIn(query fields) (db.Page, error) {
	limit, limitErr := query.number("limit", defaultLimit, 1, maxLimit)
	offset, offsetErr := query.number("offset", 0, 0, math.MaxInt32)
	return db.Page{Limit: limit, Offset: offset}, cmp.Or(limitErr, offsetErr)
}

func linkNext(c echo.Context, base *url.URL, query fields, page db.Page) {
	next := maps.Clone(query)
	next["offset"] = new(strconv.Itoa(page.Offset + page.Limit))
	c.Response().Header().Set("Link", fmt.Sprintf(`<%s%s%s?%s>; rel="next"`, base, CallerOf(c).Share.Prefix(), c.Request().URL.EscapedPath(), next.encode()))
}

// partOf returns a page of a list that is in memory.
func partOf[T any](all []T, page db.Page) []T {
	return all[min(page.Offset, len(all)):min(page.Offset+page.Limit, len(all))]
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

const (
	streamBuffer = 32 << 10

	csvType  = "text/csv; charset=utf-8"
	csvStart = "\ufeff" // without the byte-order mark, Excel would not read it as UTF-8
)

// stream sends a reply while it is made, so that a slow reader holds little memory.
// A failure within the first buffer can still be reported with its status.
func stream(c echo.Context, contentType string, write func(io.Writer) error) error {
	c.Response().Header().Set(echo.HeaderContentType, contentType)
	out := bufio.NewWriterSize(c.Response(), streamBuffer)
	if err := write(out); err != nil {
		return err
	}
	return out.Flush()
}

// streamArray sends, between two pieces of JSON, an array of the values that list gives to add.
func streamArray(c echo.Context, before, after string, list func(add func(any) error) error) error {
	return stream(c, echo.MIMEApplicationJSON, func(out io.Writer) error {
		if _, err := io.WriteString(out, before+"["); err != nil {
			return err
		}
		separator := ""
		err := list(func(value any) error {
			text, err := json.Marshal(value)
			if err == nil {
				_, err = io.WriteString(out, separator)
			}
			if err == nil {
				_, err = out.Write(text)
			}
			separator = ","
			return err
		})
		if err == nil {
			_, err = io.WriteString(out, "]"+after+"\n")
		}
		return err
	})
}

// sendEach sends a list as a JSON array, converting one item at a time.
func sendEach[Item, JSON any](c echo.Context, items []Item, convert func(Item) JSON) error {
	return streamArray(c, "", "", func(add func(any) error) error {
		for _, item := range items {
			if err := add(convert(item)); err != nil {
				return err
			}
		}
		return nil
	})
}
