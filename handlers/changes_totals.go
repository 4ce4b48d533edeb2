package handlers

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/labstack/echo/v4"

	"freshet/core/extract"
	"freshet/core/fault"
	"freshet/core/osm/change"
)

type periodJSON struct {
	Start        time.Time     `json:"start"`
	FirstVersion int64         `json:"firstVersion"`
	LastVersion  int64         `json:"lastVersion"`
	Totals       change.Totals `json:"totals"`
}

// Totals sends the totals by theme of each hour, or other step, in which something changed.
func (h Changes) Totals(c echo.Context) error {
	q, err := readChangeQuery(c, h.Service, func(r *extract.ChangesRequest) { r.Since = time.Unix(0, 0) }, "step")
	if err != nil {
		return err
	} else if q.box != nil {
		return fault.Field("bbox", "is only for the list of changes; totals are of the whole task")
	}
	step, err := q.period("step")
	if err != nil {
		return err
	}
	found, err := h.Service.Totals.Periods(c.Request().Context(), q.task.ID, q.span.From.Number, q.span.To.Number, cmp.Or(step, time.Hour))
	if err != nil {
		return err
	}
	if q.themes != 0 {
		found = slices.DeleteFunc(found, func(p extract.Period) bool {
			maps.DeleteFunc(p.Totals, func(theme string, _ change.Total) bool { return !slices.Contains(q.themes.Names(), theme) })
			return len(p.Totals) == 0
		})
	}
	return c.JSON(http.StatusOK, each(found, func(p extract.Period) periodJSON { return periodJSON{p.Start, p.From, p.To, p.Totals} }))
}
