// Package extract keeps the OpenStreetMap data of areas fresh at permanent URLs.
// The routes call an extract a task.
//
// An extract's file is always the cut of its sources plus the overlay of planet
// changes. An earlier file may save work, but never decides content.
//
// This package takes users' requests and announces versions. Below it, catalog reads
// the rows, source keeps what is cut from, build cuts and updates, and artifact owns
// the files that come of it.
package extract

import (
	"freshet/core/extract/internal/artifact"
	"freshet/core/extract/internal/catalog"
	"freshet/core/extract/internal/source"
)

// The types that callers see.
type (
	Extract    = catalog.Extract
	Filter     = catalog.Filter
	Run        = catalog.Run
	Sketch     = catalog.Sketch
	State      = catalog.State
	Version    = artifact.Version
	File       = artifact.File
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
