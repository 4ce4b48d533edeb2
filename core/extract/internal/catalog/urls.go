package catalog

import (
	"fmt"
	"strings"
)

// SiteURL returns the public URL of a path on the extract's server.
func (e Extract) SiteURL(format string, args ...any) string {
	return strings.TrimSuffix(e.FeedURL, fmt.Sprint("/replication/", e.ID)) + fmt.Sprintf(format, args...)
}

// TilesURL returns the template of the URLs of its vector tiles.
func (e Extract) TilesURL() string { return e.SiteURL("/tiles/%d/{z}/{x}/{y}.mvt", e.ID) }
