package catalog

import (
	"slices"
	"strings"
	"time"
)

// State sums up how an extract is doing.
type State string

// The states. An extract whose upstream is in trouble stays Ready while it has
// a file, and its Error says why that file is getting old.
const (
	Pending  State = "pending"
	Building State = "building"
	Ready    State = "ready"
	Updating State = "updating"
	Paused   State = "paused"
	Failed   State = "failed"
	Expired  State = "expired"
)

// The planet's feed is seldom further behind the edits than this.
const usualLag = 5 * time.Minute

func (e Extract) state() State {
	stage := e.Lease.Stage
	switch {
	case IsPast(e.Expires):
		return Expired
	case e.Paused:
		return Paused
	case e.Failed:
		return Failed
	case e.HasFile() && e.Superseded:
		return Building
	case e.HasFile() && (stage != "" || e.Fingerprint == ""):
		return Updating
	case e.HasFile():
		return Ready
	case stage == "" || stage == PlanStage:
		return Pending
	}
	return Building
}

// Behind reports whether an extract that is meant to be fresh is not: its last
// run failed, or its data is older than its interval and the feed's lag explain.
func (e Extract) Behind() bool {
	return (e.State == Ready || e.State == Updating) && (e.Error != "" || time.Since(e.DataTime) > 2*e.Interval+usualLag)
}

// Condition is the state as people want it, on pages and in metrics. It tells of a
// ready extract that is not fresh, and passes over the moment of an update.
func (e Extract) Condition() string {
	switch {
	case e.Behind():
		return "behind"
	case e.State == Updating:
		return string(Ready)
	}
	return string(e.State)
}

// Conditions is all that Condition can give.
var Conditions = []string{"ready", "behind", "failed", "building", "pending", "paused", "expired"}

// Warning says why an extract that has not failed is not what its owner may think.
func (e Extract) Warning() string {
	var warnings []string
	switch {
	case e.State == Expired:
		warnings = append(warnings, "expirationDate is in the past, so the task is not updated")
	case e.State == Paused:
		warnings = append(warnings, "the task is paused, so it is not updated")
	case e.StoreError != "":
		warnings = append(warnings, "the newest version is not in the store "+e.Store+", and so not announced: "+e.StoreError)
	}
	if shortfall := e.shortfall(); shortfall != "" && e.HasFile() {
		warnings = append(warnings, shortfall)
	}
	warnings = append(warnings, e.DownloadDelay(), e.FeedDelay(), e.diffsDelay())
	return strings.Join(slices.DeleteFunc(warnings, func(w string) bool { return w == "" }), "; ")
}

// shortfall says why the file is not exact.
func (e Extract) shortfall() string {
	switch {
	case e.Superseded:
		return "the file is still that of the former area, strategy or filter, until the new one has been cut"
	case e.Outside:
		return "the source has no data in this area, so the file holds only what was edited since"
	case e.Gaps.Summary != "":
		return e.Gaps.Summary + e.Gaps.remedy()
	case e.Gaps.Uncovered != "":
		return "the area reaches outside its sources, as at " + e.Gaps.Uncovered + ", and there the file holds only what was edited since"
	}
	return ""
}

// Gaps says what an extract's file may lack, and what is being done about it.
type Gaps struct {
	Summary   string // empty if nothing is known to be lacking
	Uncovered string // a point of the area that no source holds

	Neighbours string // regions yet to be tried, a line each, nearest first
	Fetching   string
	Obstacle   string
}

// remedy says what will close the gaps, if anything will.
func (g Gaps) remedy() string {
	switch {
	case g.Fetching != "":
		return "; downloading the region " + g.Fetching + " to mend it"
	case g.Obstacle != "":
		return "; a neighbouring region may have it, but " + g.Obstacle
	case g.Neighbours != "":
		return "; neighbouring regions will be added to mend it"
	}
	return ""
}
