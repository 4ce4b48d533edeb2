package handlers

import (
	"encoding/csv"
	"io"
	"strings"

	"github.com/labstack/echo/v4"

	"freshet/core/db"
)

// FailuresCSV sends all of a sync's failures for a spreadsheet.
func (h Syncs) FailuresCSV(c echo.Context) error {
	ctx := c.Request().Context()
	j, err := h.Service.Get(ctx, c.Param("id"))
	if err != nil {
		return err
	}
	c.Response().Header().Set(echo.HeaderContentDisposition, `attachment; filename="failures-`+j.ID+`.csv"`)
	return stream(c, "text/csv; charset=utf-8", func(out io.Writer) error {
		// Without the byte-order mark, Excel would not read it as UTF-8.
		rows := [][]string{{"\ufeffpath", "reason"}}
		for page := (db.Page{Limit: maxLimit}); ; page.Offset += page.Limit {
			failures, err := h.Service.Failures(ctx, j, page)
			if err != nil {
				return err
			}
			for _, f := range failures {
				rows = append(rows, []string{cell(f.Path), cell(f.Reason)})
			}
			if err := csv.NewWriter(out).WriteAll(rows); err != nil || len(failures) < page.Limit {
				return err
			}
			rows = rows[:0]
		}
	})
}

// cell keeps a spreadsheet from taking text for a formula.
func cell(text string) string {
	if strings.IndexAny(strings.TrimLeft(text, " "), "=+-@\t\r\n") == 0 {
		return "'" + text
	}
	return text
}
