package handlers

import (
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"freshet/core/extract"
	"freshet/core/osm/replication"
)

const stateSuffix, diffSuffix = ".state.txt", ".osc.gz"

// diffURL returns "" for a version that no diff leads to.
func diffURL(e extract.Extract, v extract.Version) string {
	if v.DiffSize == 0 {
		return ""
	}
	return e.FeedURL + "/" + replication.Path(v.Number) + diffSuffix
}

// Feed sends a file of a task's own replication feed, whose sequences are the
// numbers of its versions. The feed's bare URL gives its newest state.
func (h Extracts) Feed(c echo.Context) error {
	id, err := pathID(c)
	if err != nil {
		return err
	}
	name := c.Param("*")
	if name == "" || name == "state.txt" {
		return h.sendState(c, id, 0)
	}
	path, _, _ := strings.Cut(name, ".")
	switch number, ok := replication.ParsePath(path); {
	case ok && number > 0 && name == path+stateSuffix:
		return h.sendState(c, id, number)
	case ok && number > 0 && name == path+diffSuffix:
		return h.sendDiff(c, id, number)
	}
	return echo.ErrNotFound
}

// sendState takes number 0 for the newest state.
func (h Extracts) sendState(c echo.Context, id, number int64) (err error) {
	var v extract.Version
	if number == 0 {
		v, err = h.Service.Newest(c.Request().Context(), id)
	} else {
		v, err = h.Service.Version(c.Request().Context(), id, number)
	}
	if err != nil {
		return err
	}
	setLasting(c, number != 0)
	return c.Blob(http.StatusOK, echo.MIMETextPlainCharsetUTF8, replication.State{Sequence: v.Number, Time: v.DataTime}.Text())
}

func (h Extracts) sendDiff(c echo.Context, id, number int64) error {
	file, err := h.Service.OpenDiff(c.Request().Context(), id, number)
	if err != nil {
		return err
	}
	defer file.Close()
	return sendImmutable(c, file, "application/gzip")
}
