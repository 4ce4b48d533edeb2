package handlers

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"freshet/core/fetch"
	"freshet/core/osm/geofabrik"
)

type regionJSON struct {
	ID     string  `json:"id"`
	Name   string  `json:"name"`
	Parent *string `json:"parent"`
	Path   string  `json:"path"`
	URL    string  `json:"url"`
}

// Regions sends the Geofabrik regions that match the query's q, best first.
func (h Extracts) Regions(c echo.Context) error {
	query, err := queryFields(c, "q")
	if err != nil {
		return err
	}
	regions, err := h.Service.Planner.Regions(c.Request().Context(), query.text("q"))
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, each(regions, func(r *geofabrik.Region) regionJSON {
		return regionJSON{r.ID, r.Name, orNull(r.Parent), r.Path, fetch.Redact(r.PBF)}
	}))
}
