package handlers

import (
	"context"
	"net/http"

	"github.com/labstack/echo/v4"

	"freshet/core/extract"
)

type estimateJSON struct {
	Sources       []sourceJSON `json:"sources"`
	DownloadBytes int64        `json:"downloadBytes"`
	DiskBytes     int64        `json:"diskBytes"`
	FreeBytes     int64        `json:"freeBytes"`
	Fits          bool         `json:"fits"`
	Reason        *string      `json:"reason"`
}

type sourceJSON struct {
	ID         string  `json:"id"`
	Name       string  `json:"name"`
	URL        *string `json:"url"`
	Size       *int64  `json:"size"`
	Downloaded bool    `json:"downloaded"`
}

// Estimate says what a task with the given coverage would download and store.
func (h Extracts) Estimate(c echo.Context) error {
	f, err := bodyOrQueryFields(c, "coverage", "sources")
	if err != nil {
		return err
	}
	e, err := estimate(c.Request().Context(), h.Service, f)
	if err != nil {
		return err
	}
	sources := each(e.Sources, func(s extract.SourceNeed) sourceJSON {
		return sourceJSON{s.ID, s.Name, orNull(s.URL), nullUnless(s.Size >= 0, s.Size), s.OnDisk}
	})
	return c.JSON(http.StatusOK, estimateJSON{sources, e.Download, e.Disk, e.Free, e.Refusal == "", orNull(e.Refusal)})
}

func estimate(ctx context.Context, service *extract.Service, f fields) (extract.Estimate, error) {
	r, err := taskRequest(fields{"coverage": f["coverage"], "sources": f["sources"]})
	if err != nil {
		return extract.Estimate{}, err
	}
	return service.Planner.Estimate(ctx, r)
}
