package catalog

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"freshet/core/extract/internal/artifact"
	"freshet/core/extract/internal/source"
	"freshet/core/fault"
	"freshet/core/osm"
	"freshet/core/osm/cut"
	"freshet/core/osm/replication"
)

// Extract is an area that is kept fresh. Zero times and numbers stand for what
// is not known yet.
type Extract struct {
	ID int64
	Spec
	Progress
	Lease       Lease
	Owner       string           // the name of that user
	MinInterval time.Duration    // of their budget
	Current     artifact.Version // Number is 0 while there is no file

	State        State
	Delays       Delays
	URL, FeedURL string
}

// Spec is what an extract's user asked for, but for its outline, which is large.
type Spec struct {
	Name         string
	Region       string     // Geofabrik's id, if the coverage is a region
	Reshaped     int64      // times that the coverage has changed
	NamedSources source.Set // none lets Freshet choose
	Margin       int        // metres by which the outline was widened
	Simplified   float64    // metres by which the outline was simplified outwards, at most
	Strategy     cut.Strategy
	Filter       string // as filter.Parse reads it; empty keeps everything
	Interval     time.Duration
	Paused       bool
	OwnerID      int64 // 0 if only admins may change it
	Private      bool
	Added        time.Time
	Expires      time.Time
	Store        string // to which each version is copied before it is announced
	Formats      string // the GIS files that the store and the announcement include: gpkg, geojson or parquet, comma-separated
}

// Progress is what the work on an extract has come to.
type Progress struct {
	Sources     source.Set // none until they are chosen
	Fingerprint string     // of what the file was cut from; if that differs now, it is cut again
	LastNumber  int64      // of the last version, even if that is gone

	Sequence int64     // of the planet diff that the file is current with
	DataTime time.Time // of that diff
	Checked  time.Time // when the feed last answered for this extract
	Updated  time.Time // when Sequence or the file last moved
	Advanced time.Time // when Sequence did
	CaughtUp time.Time // when the feed last had nothing more
	Runtime  time.Duration
	Download struct{ Have, Size int64 } // of the source that it waits for

	MissingNodes int64
	Gaps         Gaps
	Outside      bool // the sources have nothing in the area
	Superseded   bool // the file is of a former area, strategy or filter

	Error    string // the last failure, until a run succeeds
	Failed   bool
	Failures int // in a row

	HistorySize int64 // bytes on disk of its diffs and past versions

	StoreError string // why the newest version is not in the store yet
	Announced  int64  // the last version that was announced with the present store and formats
	Reported   int64  // the last that was announced at all
}

// Lease says what the round that holds an extract is doing, if one does.
type Lease struct {
	Stage       Stage
	Asked       time.Time // when a user last asked for an update
	Downloading bool      // the round, of FetchStage, has had its turn
}

// Stage is what a round does. Each has its own queue, so that a download of
// hours or a cut of minutes holds up no update.
type Stage string

// The stages.
const (
	PlanStage   Stage = "plan"
	FetchStage  Stage = "fetch"
	BuildStage  Stage = "build"
	UpdateStage Stage = "update"
)

// Named returns the sources that the user chose. The region of the coverage counts as
// one, unless a margin reaches past it.
func (s Spec) Named() source.Set {
	if s.Margin > 0 {
		return s.NamedSources
	}
	return cmp.Or(s.NamedSources, source.Set(s.Region))
}

// Choice returns the sources, and which of them the user chose.
func (e Extract) Choice() source.Choice { return source.Choice{All: e.Sources, Named: e.Named()} }

// PlanetState returns the diff that the file is current with.
func (e Extract) PlanetState() replication.State {
	if osm.InFuture(e.DataTime) {
		return replication.State{Sequence: e.Sequence}
	}
	return replication.State{Sequence: e.Sequence, Time: e.DataTime}
}

// Exact reports whether the file is known to equal a cut of the whole planet.
func (e Extract) Exact() bool { return e.HasFile() && e.shortfall() == "" }

// DiskSize returns the bytes of all its files.
func (e Extract) DiskSize() int64 { return e.Current.PackSize + e.HistorySize }

// IsActive reports whether the extract is being kept fresh.
func (e Extract) IsActive() bool { return e.State != Paused && e.State != Expired }

// HasFile reports whether there is a file to download.
func (e Extract) HasFile() bool { return e.Current.Number > 0 }

// IsPast reports whether an expiry has come. The zero time never does.
func IsPast(expires time.Time) bool { return !expires.IsZero() && !expires.After(time.Now()) }

// VersionURL returns the immutable URL of a version's file, or "" if it is gone.
func (e Extract) VersionURL(v artifact.Version) string {
	if !v.HasFile {
		return ""
	}
	return fmt.Sprintf("%s-v%d.osm.pbf", strings.TrimSuffix(e.URL, ".osm.pbf"), v.Number)
}

// CheckFile says why there is no file, if there is none.
func (e Extract) CheckFile() error {
	switch {
	case e.HasFile():
		return nil
	case e.Error != "":
		return fault.New(fault.NotFound, "task %d has no file; it is %s: %s", e.ID, e.State, e.Error)
	}
	return fault.New(fault.NotFound, "task %d has no file; it is %s", e.ID, e.State)
}
