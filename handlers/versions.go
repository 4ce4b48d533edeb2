package handlers

import (
	"time"

	"github.com/labstack/echo/v4"

	"freshet/core/db"
	"freshet/core/extract"
)

type versionJSON struct {
	Version       int64       `json:"version"`
	URL           *string     `json:"URL"`
	DiffURL       *string     `json:"diffURL"`
	Size          int64       `json:"size"`
	Sequence      *int64      `json:"sequence"`
	DataTimestamp *time.Time  `json:"dataTimestamp"`
	Published     *time.Time  `json:"published"`
	Created       int64       `json:"created"`
	Modified      int64       `json:"modified"`
	Deleted       int64       `json:"deleted"`
	MassDeletion  bool        `json:"massDeletion"`
	Objects       objectsJSON `json:"objects"`
}

// Versions sends a page of a task's versions, newest first.
func (h Extracts) Versions(c echo.Context) error {
	e, err := extractInPath(c, h.Service)
	if err != nil {
		return err
	}
	query, err := queryFields(c, "limit", "offset")
	if err != nil {
		return err
	}
	return sendPage(c, h.PublicURL, query, func(page db.Page) ([]extract.Version, error) {
		return h.Service.Files.Versions(c.Request().Context(), e.ID, page)
	}, func(v extract.Version) versionJSON {
		return versionJSON{
			Version: v.Number, URL: orNull(e.VersionURL(v)), DiffURL: orNull(diffURL(e, v)), Size: v.Size,
			Sequence: orNull(v.Sequence), DataTimestamp: date(v.DataTime), Published: date(v.Published),
			Created: v.Created, Modified: v.Modified, Deleted: v.Deleted, MassDeletion: v.MassDeleted > 0, Objects: objectsOf(v),
		}
	})
}
