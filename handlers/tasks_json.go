package handlers

import (
	"strings"
	"time"

	"freshet/core/auth"
	"freshet/core/extract"
	"freshet/core/osm/export"
)

type taskJSON struct {
	ID             int64      `json:"id"`
	Name           string     `json:"name"`
	Coverage       string     `json:"coverage"`
	URL            string     `json:"URL"`
	ExpirationDate *time.Time `json:"expirationDate"`
	UpdateInterval int64      `json:"updateInterval"`
	LastUpdated    *time.Time `json:"lastUpdated"`
	CreationDate   *time.Time `json:"creationDate"`
	AddedDate      *time.Time `json:"addedDate"`
	AverageRuntime *int64     `json:"averageRuntime"`

	State    extract.State `json:"state"`
	Error    *string       `json:"error"`
	Exact    *bool         `json:"exact"`
	Warning  string        `json:"warning,omitempty"`
	Download *downloadJSON `json:"download,omitempty"`
	Paused   bool          `json:"paused"`
	Strategy string        `json:"strategy"`
	Region   *string       `json:"region"`
	Sources  []string      `json:"sources"`

	Owner   *string `json:"owner"`
	Private bool    `json:"private"`

	Margin     int      `json:"margin"`
	Simplified float64  `json:"simplified"`
	Filter     []string `json:"filter"`
	Formats    []string `json:"formats"`

	Store         *string `json:"store"`
	StoredVersion *int64  `json:"storedVersion"`

	Sequence      *int64       `json:"sequence"`
	DataTimestamp *time.Time   `json:"dataTimestamp"`
	LastChecked   *time.Time   `json:"lastChecked"`
	LastChanged   *time.Time   `json:"lastChanged"`
	Version       *int64       `json:"version"`
	Size          *int64       `json:"size"`
	DiskBytes     int64        `json:"diskBytes"`
	Objects       *objectsJSON `json:"objects"`
	MissingNodes  *int64       `json:"missingNodes"`

	VersionURL     *string `json:"versionURL"`
	MD5URL         string  `json:"md5URL"`
	PolyURL        string  `json:"polyURL"`
	GeoPackageURL  string  `json:"gpkgURL"`
	GeoJSONURL     string  `json:"geojsonURL"`
	GeoParquetURL  string  `json:"parquetURL"`
	ReplicationURL string  `json:"replicationURL"`
	TileJSONURL    string  `json:"tilejsonURL"`
	Attribution    string  `json:"attribution"`
}

type downloadJSON struct {
	Bytes int64 `json:"bytes"`
	Size  int64 `json:"size"`
}

type objectsJSON struct {
	Nodes     int64 `json:"nodes"`
	Ways      int64 `json:"ways"`
	Relations int64 `json:"relations"`
}

func newTaskJSON(e extract.Extract, coverage string, caller auth.Caller) taskJSON {
	return taskJSON{
		ID:             e.ID,
		Name:           e.Name,
		Coverage:       coverage,
		URL:            e.URL,
		ExpirationDate: date(e.Expires),
		UpdateInterval: int64(e.Interval.Seconds()),
		LastUpdated:    date(e.Updated),
		CreationDate:   date(e.Added),
		AddedDate:      date(e.Added),
		AverageRuntime: orNull(e.Runtime.Milliseconds()),

		State:    e.State,
		Error:    orNull(e.Error),
		Exact:    nullUnless(e.HasFile(), e.Exact()),
		Warning:  e.Warning(),
		Download: orNull(downloadJSON{e.Download.Have, e.Download.Size}),
		Paused:   e.Paused,
		Strategy: string(e.Strategy),
		Region:   orNull(e.Region),
		Sources:  append([]string{}, e.Sources.IDs()...),

		Owner:   nullUnless(e.Owner != "" && !caller.IsGuest(), e.Owner),
		Private: e.Private,

		Margin:     e.Margin,
		Simplified: e.Simplified,
		Filter:     split(e.Filter, "\n"),
		Formats:    split(e.Formats, ","),

		Store:         orNull(e.Store),
		StoredVersion: nullUnless(e.Store != "" && e.Announced > 0, e.Announced),

		Sequence:      orNull(e.Sequence),
		DataTimestamp: date(e.DataTime),
		LastChecked:   date(e.Checked),
		LastChanged:   date(e.Current.Published),
		Version:       orNull(e.Current.Number),
		Size:          nullUnless(e.HasFile(), e.Current.Size),
		DiskBytes:     e.DiskSize(),
		Objects:       nullUnless(e.HasFile(), objectsOf(e.Current)),
		MissingNodes:  nullUnless(e.HasFile(), e.MissingNodes),

		VersionURL:     orNull(e.VersionURL(e.Current)),
		MD5URL:         e.URL + md5Suffix,
		PolyURL:        polyURL(e),
		GeoPackageURL:  extract.GISURL(e.URL, export.GeoPackage),
		GeoJSONURL:     extract.GISURL(e.URL, export.GeoJSON),
		GeoParquetURL:  extract.GISURL(e.URL, export.GeoParquet),
		ReplicationURL: e.FeedURL,
		TileJSONURL:    tileJSONURL(e),
		Attribution:    attribution,
	}
}

func objectsOf(v extract.Version) objectsJSON {
	return objectsJSON{v.Nodes, v.Ways, v.Relations}
}

// split gives an empty array for an empty text.
func split(text, separator string) []string {
	if text == "" {
		return []string{}
	}
	return strings.Split(text, separator)
}
