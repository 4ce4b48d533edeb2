package handlers

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"freshet/core/extract"
	"freshet/core/fault"
	"freshet/core/osm/replication"
)

const (
	stateSuffix, diffSuffix = ".state.txt", ".osc.gz"
	diffType                = "application/gzip"
)

// diffURL returns "" for a version that no diff leads to.
func diffURL(e extract.Extract, v extract.Version) string {
	if v.DiffSize == 0 {
		return ""
	}
	return e.FeedURL + "/" + replication.Path(v.Number) + diffSuffix
}

// Feed sends a file of a task's own replication feed, whose sequences are the
// numbers of its versions. The feed's bare URL gives its newest state.
func (h Downloads) Feed(c echo.Context) error {
	e, err := dataInPath(c, h.Service)
	if err != nil {
		return err
	}
	// Clients add a slash to the feed's URL, even if it ends in one.
	name := strings.Trim(c.Param("*"), "/")
	switch name {
	case "", "state.txt":
		return h.sendState(c, e, 0)
	case "changes" + diffSuffix:
		return h.Changes(c)
	}
	path, _, _ := strings.Cut(name, ".")
	switch number, ok := replication.ParsePath(path); {
	case ok && number > 0 && name == path+stateSuffix:
		return h.sendState(c, e, number)
	case ok && number > 0 && name == path+diffSuffix:
		return h.sendDiff(c, e.ID, number)
	}
	return echo.ErrNotFound
}

// sendState takes number 0 for the newest state.
func (h Downloads) sendState(c echo.Context, e extract.Extract, number int64) error {
	v, err := e.Current, e.CheckFile()
	if number != 0 {
		v, err = h.Service.Files.Version(c.Request().Context(), e.ID, number)
	}
	if err != nil {
		return err
	}
	setLasting(c, number != 0)
	return c.Blob(http.StatusOK, echo.MIMETextPlainCharsetUTF8, v.State().Text())
}

func (h Downloads) sendDiff(c echo.Context, id, number int64) error {
	file, err := h.Service.Files.OpenDiff(c.Request().Context(), id, number)
	if err != nil {
		return err
	}
	defer file.Close()
	return sendImmutable(c, file, diffType)
}

// Changes sends the diffs after a version as one.
func (h Downloads) Changes(c echo.Context) error {
	e, err := dataInPath(c, h.Service)
	if err != nil {
		return err
	}
	query, err := queryFields(c, "from")
	if err != nil {
		return err
	}
	from, err := strconv.ParseInt(query.text("from"), 10, 64)
	if err != nil || from < 1 {
		return fault.Field("from", "must be the number of the version that you have")
	}
	if err := e.CheckFile(); err != nil {
		return err
	}
	changes, err := h.Service.Files.OpenChanges(c.Request().Context(), e.ID, from)
	if err != nil {
		return err
	}
	defer changes.Close()
	setLasting(c, false)
	changes.Version.LastModified = time.Time{} // it also depends on where the changes begin
	return sendFile(c, changes, diffType)
}
