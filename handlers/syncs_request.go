package handlers

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	"freshet/core/fault"
	"freshet/core/filesync"
	"freshet/core/units"
)

var (
	// syncSettings are the fields that a saved sync keeps.
	syncSettings = []string{
		"source", "modelType", "path", "destination", "destinationPath", "paths", "include", "exclude",
		"mirror", "maxDelete", "verify", "bandwidthLimit", "batchNumber", "maxConcurrency",
	}
	runFields       = []string{"dryRun", "wait"}
	syncFields      = slices.Concat(syncSettings, runFields)
	savedSyncFields = slices.Concat([]string{"name", "schedule", "timeZone", "paused"}, syncSettings)
	syncQueryFields = []string{"status", "q", "createdFrom", "createdTo", "savedSync"}
)

func readSyncRequest(f fields) (filesync.Request, error) {
	r := filesync.Request{
		Source: f.text("source"), ModelType: f.text("modelType"), Path: f.typed("path"),
		Destination: f.text("destination"), DestinationPath: f.typed("destinationPath"), MaxDelete: f.text("maxDelete"),
	}
	errs := [10]error{f.refuseEmpty("paths", "dryRun")}
	r.Paths, errs[1] = f.list("paths")
	r.Include, errs[2] = f.list("include")
	r.Exclude, errs[3] = f.list("exclude")
	r.BatchSize, errs[4] = f.number("batchNumber", 0, 1, filesync.MaxBatchSize)
	r.MaxConcurrency, errs[5] = f.number("maxConcurrency", 0, 1, filesync.MaxConcurrency)
	r.DryRun, errs[6] = f.flag("dryRun")
	r.Mirror, errs[7] = f.flag("mirror")
	r.Verify, errs[8] = f.flag("verify")
	if r.BandwidthLimit, errs[9] = units.ParseRate(f.text("bandwidthLimit")); errs[9] != nil {
		errs[9] = fault.Field("bandwidthLimit", "%w", errs[9])
	}
	if f.text("paths") != "" && len(r.Paths) == 0 {
		return r, cmp.Or(errs[1], fault.Field("paths", "is empty; leave it out to copy the whole folder"))
	}
	return r, cmp.Or(errs[:]...)
}

func readSavedSync(f fields) (filesync.Saved, error) {
	request, err := readSyncRequest(f)
	paused, pausedErr := f.flag("paused")
	return filesync.Saved{Name: f.text("name"), Request: request, Schedule: f.text("schedule"), TimeZone: f.text("timeZone"), Paused: paused}, cmp.Or(err, pausedErr)
}

// fieldsOfSaved is the reverse of readSavedSync. It leaves out what has its default.
func fieldsOfSaved(s filesync.Saved) fields {
	r, f := s.Request, fields{}
	for name, value := range map[string]string{
		"name": s.Name, "schedule": s.Schedule, "timeZone": s.TimeZone, "source": r.Source, "path": r.Path, "destination": r.Destination,
		"destinationPath": r.DestinationPath, "include": strings.Join(r.Include, ", "), "exclude": strings.Join(r.Exclude, ", "), "maxDelete": r.MaxDelete,
	} {
		if value != "" {
			f[name] = &value
		}
	}
	for name, set := range map[string]bool{"paused": s.Paused, "mirror": r.Mirror, "verify": r.Verify} {
		if set {
			f[name] = new("true")
		}
	}
	for name, n := range map[string]int64{"batchNumber": int64(r.BatchSize), "maxConcurrency": int64(r.MaxConcurrency), "bandwidthLimit": r.BandwidthLimit} {
		if n != 0 {
			f[name] = new(strconv.FormatInt(n, 10))
		}
	}
	if rounded := units.Size(r.BandwidthLimit); r.BandwidthLimit != 0 {
		if n, _ := units.ParseRate(rounded); n == r.BandwidthLimit {
			f["bandwidthLimit"] = &rounded
		}
	}
	if r.Paths != nil {
		paths, _ := json.Marshal(r.Paths) // strings always can be
		f["paths"] = new(string(paths))
	}
	return f
}

func readSyncQuery(f fields) (filesync.Query, error) {
	q := filesync.Query{Status: f.text("status"), Text: f.text("q")}
	var errs [3]error
	q.Saved, errs[0] = f.id("savedSync")
	q.Since, errs[1] = parseDate("createdFrom", f.text("createdFrom"))
	q.Until, errs[2] = parseDate("createdTo", f.text("createdTo"))
	if !q.Until.IsZero() { // which includes all of the day or second that it names
		unit := time.Second
		if !strings.Contains(f.text("createdTo"), ":") && q.Until.Equal(q.Until.Truncate(24*time.Hour)) {
			unit = 24 * time.Hour
		}
		q.Until = q.Until.Add(unit)
	}
	return q, cmp.Or(errs[:]...)
}
