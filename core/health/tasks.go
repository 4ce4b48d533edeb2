package health

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"freshet/core/extract"
)

func (s State) taskProblems() (all []Problem) {
	if len(s.Tasks) > 0 && !slices.ContainsFunc(s.Tasks, extract.Extract.IsActive) {
		all = append(all, Problem{Kind: TasksStopped, Title: "No task is being updated", Reason: "every task is paused or expired", Page: "/tasks"})
	}
	for _, e := range s.Tasks {
		all = append(all, problemsOf(e)...)
	}
	return all
}

func taskPage(e extract.Extract) string { return fmt.Sprint("/tasks/", e.ID) }

func problemsOf(e extract.Extract) (all []Problem) {
	add := func(kind Kind, title, reason string, since time.Time) {
		all = append(all, Problem{kind, fmt.Sprint(e.ID), e.Name + " " + title, reason, since, taskPage(e)})
	}
	switch {
	case !e.IsActive():
	case e.State == extract.Failed:
		add(TaskFailed, "has failed", e.Error, time.Time{})
	case e.Behind():
		add(TaskBehind, "is behind", cmp.Or(e.Error, e.DownloadDelay(), e.FeedDelay(), "its data is older than its interval explains"), e.DataTime)
	case e.Error != "" && e.HasFile():
		add(TaskUnbuilt, "still has its former file", e.Error, time.Time{})
	case e.Error != "":
		add(TaskUnbuilt, "has no file yet", e.Error, time.Time{})
	case e.IsQueued():
		add(TaskQueued, "is waiting", e.DownloadDelay(), time.Time{})
	}
	if e.StoreError != "" {
		add(TaskUnstored, "is not in its store", e.StoreError, time.Time{})
	}
	return all
}

// sourceProblems names each source once, however many tasks share it.
func (s State) sourceProblems() (all []Problem) {
	for _, e := range s.Tasks {
		f := e.Delays.Diffs
		if f.Error != "" && !slices.ContainsFunc(all, func(p Problem) bool { return p.Subject == f.Source }) {
			all = append(all, Problem{DiffsFailing, f.Source, "The daily diffs of " + f.Source + " fail", f.Reason(), f.Since, taskPage(e)})
		}
	}
	return all
}
