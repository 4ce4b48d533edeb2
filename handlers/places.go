package handlers

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"freshet/core/geocoder"
)

type placeJSON struct {
	Name        string `json:"name"`
	Kind        string `json:"kind"`
	Relation    *int64 `json:"relation"`
	Box         string `json:"box"`
	Coverage    string `json:"coverage"`
	Attribution string `json:"attribution"`
}

// Places sends what the geocoder finds for the query's q, best first.
func (h Extracts) Places(c echo.Context) error {
	query, err := queryFields(c, "q")
	if err != nil {
		return err
	}
	places, err := h.Service.Planner.Geocoder.Search(c.Request().Context(), query.text("q"))
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, each(places, func(p geocoder.Place) placeJSON {
		return placeJSON{p.Name, p.Kind, orNull(p.Relation), p.Box, p.Coverage(), geocoder.Attribution}
	}))
}
