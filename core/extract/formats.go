package extract

import (
	"strings"

	"freshet/core/extract/internal/gis"
	"freshet/core/osm/export"
)

// FormatNamed returns the GIS format whose files end in a dot and the name.
func FormatNamed(name string) (export.Format, bool) { return gis.FormatNamed(name) }

// GISURL returns the URL of a GIS file beside a PBF's URL.
func GISURL(pbfURL string, format export.Format) string {
	return strings.TrimSuffix(pbfURL, ".osm.pbf") + format.Ending()
}

// GISVersionURL returns the immutable URL of a version's GIS file.
func GISVersionURL(e Extract, number int64, format export.Format, themes []string) string {
	address := GISURL(e.VersionURL(Version{Number: number, HasFile: true}), format)
	if len(themes) > 0 {
		address += "?theme=" + strings.Join(themes, ",")
	}
	return address
}
