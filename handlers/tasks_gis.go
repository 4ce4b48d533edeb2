package handlers

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"freshet/core/extract"
	"freshet/core/fault"
	"freshet/core/osm/export"
	"freshet/views"
)

// The page of a file waits so long for it before it shows how far it has come.
const filePageWait = 500 * time.Millisecond

// FilePage has a GIS file made, reloads itself until it is, and then starts its download.
// It needs no script, and keeps to the version that it began with.
func (h ExtractPages) FilePage(c echo.Context) error {
	query, err := queryFields(c, "format")
	format, known := extract.FormatNamed(strings.ToLower(query.text("format")))
	if err != nil {
		return err
	} else if !known {
		return fault.Field("format", "must be one of %s", strings.Join(extract.GISFormats, ", "))
	}
	e, spec, err := gisInPath(c, h.Service, format)
	if err != nil {
		return err
	}
	item, err := h.awaitBriefly(c.Request().Context(), spec)
	if err != nil {
		return adviseRetry(c, err)
	}
	refresh := "0; url=" + extract.GISVersionURL(e, item.Number, format, item.Themes)
	if !item.Made {
		again := url.Values{"format": {format.Name()}, "theme": spec.Themes, "version": {strconv.FormatInt(item.Number, 10)}}
		refresh = "1; url=?" + again.Encode()
	}
	c.Response().Header().Set("Refresh", refresh)
	return render(c, http.StatusOK, views.GISFile(h.site(c), e, item))
}

func (h ExtractPages) awaitBriefly(ctx context.Context, spec extract.GISSpec) (extract.GISItem, error) {
	brief, cancel := context.WithTimeout(ctx, filePageWait)
	defer cancel()
	file, err := h.Service.GIS.Open(brief, spec)
	item := h.Service.GIS.Item(spec)
	if err == nil {
		return extract.GISItem{Label: item.Label, Made: true, Size: file.Size}, file.Close()
	} else if errors.Is(err, context.DeadlineExceeded) {
		err = nil
	}
	return item, err
}

type reportJSON struct {
	Version     int64             `json:"version"`
	Features    int64             `json:"features"`
	Count       int64             `json:"count"`
	Unassembled []unassembledJSON `json:"unassembled"`
}

type unassembledJSON struct {
	Type   string `json:"osm_type"`
	ID     int64  `json:"osm_id"`
	Reason string `json:"reason"`
}

// Unassembled sends what a task's GIS files lack. It waits until one of them is made.
func (h Extracts) Unassembled(c echo.Context) error {
	_, spec, err := gisInPath(c, h.Service, export.Formats[0])
	if err != nil {
		return err
	}
	report, err := h.Service.GIS.Report(c.Request().Context(), spec)
	if err != nil {
		return adviseRetry(c, err)
	}
	return c.JSON(http.StatusOK, reportJSON{
		Version: report.Number, Features: report.Features, Count: report.Unassembled,
		Unassembled: each(report.Problems, func(p export.Problem) unassembledJSON { return unassembledJSON{p.Kind.String(), p.ID, p.Reason} }),
	})
}
