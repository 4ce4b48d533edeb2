package handlers

import (
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"freshet/core/extract"
)

// setLasting tells caches to keep a reply for good, or else to ask each time.
func setLasting(c echo.Context, lasting bool) {
	policy := "no-cache"
	if lasting {
		policy = "public, max-age=31536000, immutable"
	}
	c.Response().Header().Set(echo.HeaderCacheControl, policy)
}

func sendImmutable(c echo.Context, file *extract.File, contentType string) error {
	setLasting(c, true)
	return sendFile(c, file, contentType)
}

// versionHeader names the version that a download is, or that a diff leads to.
const versionHeader = "Freshet-Version"

// sendFile answers HEAD, ranges and conditions too.
func sendFile(c echo.Context, file *extract.File, contentType string) error {
	describeVersion(c, file.Version, file.ETag, contentType)
	http.ServeContent(directResponse{c.Response()}, c.Request(), "", file.Version.LastModified, file)
	return nil
}

// describeVersion sets the headers against which a request's conditions are checked.
func describeVersion(c echo.Context, v extract.Version, etag, contentType string) {
	header, modified := c.Response().Header(), v.LastModified
	header.Set(echo.HeaderContentType, contentType)
	header.Set(versionHeader, strconv.FormatInt(v.Number, 10))
	header.Set("ETag", etag)
	// A date in the future that is not ours would hide every version until then.
	if since, err := http.ParseTime(c.Request().Header.Get(echo.HeaderIfModifiedSince)); err == nil && since.After(modified) && since.After(time.Now()) {
		c.Request().Header.Del(echo.HeaderIfModifiedSince)
	}
}

// answerConditions sends a 304 or 412 if one is due, for which no content is needed.
func answerConditions(c echo.Context, modified time.Time) (answered bool) {
	trial := &trialResponse{header: c.Response().Header().Clone()}
	http.ServeContent(trial, c.Request(), "", modified, strings.NewReader(""))
	if trial.status != http.StatusNotModified && trial.status != http.StatusPreconditionFailed {
		return false
	}
	http.ServeContent(c.Response(), c.Request(), "", modified, strings.NewReader(""))
	return true
}

// trialResponse keeps only the status of a reply.
type trialResponse struct {
	header http.Header
	status int
}

func (r *trialResponse) Header() http.Header         { return r.header }
func (r *trialResponse) WriteHeader(status int)      { r.status = status }
func (r *trialResponse) Write(p []byte) (int, error) { return len(p), nil }

// directResponse lets the kernel copy a file to the connection. Echo's Response
// hides the ReadFrom through which net/http does that.
type directResponse struct{ *echo.Response }

func (r directResponse) ReadFrom(from io.Reader) (n int64, err error) {
	defer func() { r.Size += n }()
	if part, ok := from.(*io.LimitedReader); ok {
		if file, ok := part.R.(*extract.File); ok {
			return file.CopyN(r.Writer, part.N)
		}
	}
	return io.Copy(r.Writer, from)
}
