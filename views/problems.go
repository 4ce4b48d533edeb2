package views

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/a-h/templ"

	"freshet/core/cluster"
	"freshet/core/extract"
	"freshet/core/filesync"
)

// A failed sync asks for attention this long.
const recentFailure = 24 * time.Hour

// Status is what the overview knows. A guest's has only the tasks.
type Status struct {
	Tasks []extract.Extract
	Disk  extract.Disk
	Nodes []cluster.Member

	Running, Failed, Latest []filesync.Job
	Ledger                  LedgerState
}

// problem is something that is not fresh, with its cause and the page that has more.
type problem struct {
	tone         tone
	what, reason string
	link         templ.SafeURL
}

// problems returns the worst first.
func (s Status) problems(site Site) []problem {
	all := slices.Concat(s.Ledger.problems(site), s.syncProblems(site), s.taskProblems(site))
	if s.Disk.Low {
		all = slices.Insert(all, 0, problem{bad, "The disk is nearly full", size(s.Disk.Free) + " is free in the data folder", site.link("/tasks?sort=-size")})
	}
	if i := slices.IndexFunc(s.Nodes, func(n cluster.Member) bool { return n.PublicURL != s.Nodes[0].PublicURL }); i > 0 {
		all = append(all, problem{warn, "The nodes' public URLs differ", s.Nodes[0].PublicURL + " and " + s.Nodes[i].PublicURL, site.link("/api/nodes")})
	}
	slices.SortStableFunc(all, func(a, b problem) int { return cmp.Compare(a.tone, b.tone) })
	return all
}

func (s Status) taskProblems(site Site) (all []problem) {
	for _, e := range s.Tasks {
		link := site.link("/tasks/%d", e.ID)
		switch condition := e.Condition(); {
		case condition == "failed":
			all = append(all, problem{bad, e.Name + " has failed", e.Error, link})
		case condition == "behind":
			all = append(all, problem{warn, e.Name + " is behind", cmp.Or(e.Error, "its data is "+age(e.DataTime)+" old; the feed last answered "+relative(e.Checked)), link})
		case e.Error != "" && conditionTones[condition] == busy:
			all = append(all, problem{warn, e.Name + " has no file yet", e.Error, link})
		case e.StoreError != "":
			all = append(all, problem{warn, e.Name + " is not in its store", e.StoreError, link})
		}
	}
	return all
}

// syncProblems passes over a failure that a later sync has made good.
func (s Status) syncProblems(site Site) (all []problem) {
	for _, j := range s.Failed {
		mended := slices.ContainsFunc(s.Latest, func(later filesync.Job) bool {
			return later.Status == filesync.Completed && later.Ended.After(j.Ended) && syncTitle(later) == syncTitle(j)
		})
		if !mended && time.Since(j.Ended) < recentFailure {
			all = append(all, problem{bad, "A sync failed " + relative(j.Ended), syncTitle(j) + ": " + j.Reason, site.link("/syncs/%s", j.ID)})
		}
	}
	return all
}

func (s LedgerState) problems(site Site) (all []problem) {
	for _, d := range s.Destinations {
		if link := site.link("/destinations/%s", d.Name); !d.PausedSince.IsZero() {
			all = append(all, problem{bad, "The destination " + d.Name + " is paused", counted(d.Waiting, "message") + " waiting: " + d.Error, link})
		} else if d.Parked > 0 && len(d.Events) > 0 {
			all = append(all, problem{warn, counted(d.Parked, "message") + " parked", d.Name + " refuses them as they are", link})
		}
	}
	for _, c := range s.Catalysts {
		if c.Error != "" {
			all = append(all, problem{bad, "A catalyst is failing", c.URL + ": " + c.Error, site.link("/deployments#catalysts")})
		}
	}
	if s.Parked > 0 {
		all = append(all, problem{warn, counted(s.Parked, "deployment") + " parked", "a file is lost or a message cannot be sent; replay once that is mended", site.link("/deployments?state=parked#deployments")})
	}
	if waiting := s.Stranded - s.Parked; !s.OldestUnparked.IsZero() && time.Since(s.OldestUnparked) > strandedTooLong {
		reason := fmt.Sprint("the oldest was claimed ", relative(s.OldestUnparked))
		all = append(all, problem{warn, counted(waiting, "deployment") + " stranded", reason, site.link("/deployments?state=stranded#deployments")})
	}
	return all
}
