// Package extract keeps the OpenStreetMap data of areas fresh at permanent URLs.
// The routes call an extract a task.
//
// An extract's file is always the cut of its sources plus the overlay of planet
// changes. An earlier file may save work, but never decides content.
//
// This package takes users' requests and announces versions. Below it, catalog reads
// the rows, source keeps what is cut from, build cuts and updates, artifact owns
// the files that come of it, and gis, tiles and changes derive what people see from those.
package extract

import (
	"context"

	"freshet/core/extract/internal/artifact"
	"freshet/core/extract/internal/catalog"
	"freshet/core/extract/internal/changes"
	"freshet/core/extract/internal/gis"
	"freshet/core/extract/internal/quota"
	"freshet/core/extract/internal/source"
)

type (
	// Extract is an area whose data is kept fresh. The API calls it a task.
	Extract = catalog.Extract
	// Filter chooses among extracts.
	Filter = catalog.Filter
	// Run is one cut or update.
	Run = catalog.Run
	// Sketch is an outline that is small enough for a list.
	Sketch = catalog.Sketch
	// State says what is being done with an extract.
	State = catalog.State
	// Version is one state of an extract's file.
	Version = artifact.Version
	// File is an open version or diff.
	File = artifact.File
	// GISRequest asks for a GIS file.
	GISRequest = gis.Request
	// GISSpec says exactly which GIS file is meant.
	GISSpec = gis.Spec
	// GISItem is a GIS file that is made, or is on its way.
	GISItem = gis.Item
	// GISReport says what became of the objects of a GIS file.
	GISReport = gis.Report
	// GISStatus is how the GIS files of an extract stand.
	GISStatus = gis.Status
	// ChangesRequest names two versions to compare.
	ChangesRequest = changes.Request
	// Span is two versions of an extract.
	Span = changes.Span
	// Period is the totals of the versions of some stretch of time.
	Period = changes.Period
	// MassDeletion is a version that deleted an unusually large share of the data.
	MassDeletion = artifact.MassDeletion
	// Usage is what a user's extracts take.
	Usage = quota.Usage
	// Viewer is someone who may see only some extracts.
	Viewer = catalog.Viewer
	// SourceNeed is a source that an area needs.
	SourceNeed = source.Need
)

// The states of an extract.
const (
	Pending  = catalog.Pending
	Building = catalog.Building
	Ready    = catalog.Ready
	Updating = catalog.Updating
	Paused   = catalog.Paused
	Failed   = catalog.Failed
	Expired  = catalog.Expired
)

// Conditions is all that an extract's Condition can be.
var Conditions = catalog.Conditions

// WithViewer returns a context in which a Service knows only the extracts that the viewer may see.
func WithViewer(ctx context.Context, v Viewer) context.Context { return catalog.WithViewer(ctx, v) }
