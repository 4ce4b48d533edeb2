package gis

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"freshet/core/disk"
	"freshet/core/osm/export"
)

const reportSuffix = ".report"

// Report says what became of the objects of a file.
type Report struct {
	Label
	export.Report
	Size int64 // of the file
}

// storedReport has no version of its format, since the file's name holds the build.
type storedReport struct {
	Report export.Report
	Size   int64
}

func writeReport(path string, stored storedReport) error {
	return disk.Write(path+reportSuffix, func(file *os.File) error { return disk.Encode(file, stored) })
}

func readReport(path string) (Report, error) {
	var stored storedReport
	label, _ := parseLabel(filepath.Base(path))
	err := disk.ReadValue(path+reportSuffix, &stored)
	return Report{label, stored.Report, stored.Size}, err
}

// Item is a file that is made, or is on its way.
type Item struct {
	Label
	Made, Queued bool
	Size         int64   // once it is made
	Progress     float64 // from 0 to 1
}

// Status is how the GIS files of an extract stand.
type Status struct {
	Items  []Item  // those on their way, and then the newest version's first
	Report *Report // of the newest file that has no theme, or else of the newest; nil if there is none
}

// Status knows what every node has made or is making, and what waits on this one.
func (s *Store) Status(id int64) (status Status) {
	var made []string
	for _, e := range s.cache.entries(id) {
		name, isClaim := strings.CutSuffix(e.Name(), claimSuffix)
		if label, ok := parseLabel(name); ok && !isClaim {
			status.Items, made = append(status.Items, Item{Label: label, Made: true, Size: e.Size()}), append(made, e.path)
		} else if ok {
			if _, progress, live := readClaim(strings.TrimSuffix(e.path, claimSuffix)); live {
				status.Items = append(status.Items, Item{Label: label, Progress: progress})
			}
		}
	}
	for _, spec := range s.queue.waiting(id) {
		if item := s.Item(spec); item.Queued {
			status.Items = append(status.Items, item)
		}
	}
	slices.SortStableFunc(status.Items, func(a, b Item) int {
		return cmp.Or(falseFirst(a.Made, b.Made), falseFirst(a.Queued, b.Queued), cmp.Compare(b.Number, a.Number))
	})
	status.Report = leadingReport(made)
	return status
}

// Item says how far a file has come that has been asked for and is not made yet.
func (s *Store) Item(spec Spec) Item {
	_, progress, live := readClaim(s.cache.path(spec))
	return Item{Label: spec.label(), Queued: !live, Progress: progress}
}

func leadingReport(paths []string) *Report {
	if len(paths) == 0 {
		return nil
	}
	report, err := readReport(slices.MinFunc(paths, func(pathA, pathB string) int {
		a, _ := parseLabel(filepath.Base(pathA))
		b, _ := parseLabel(filepath.Base(pathB))
		return cmp.Or(falseFirst(a.Themes != nil, b.Themes != nil), cmp.Compare(b.Number, a.Number))
	}))
	if err != nil {
		return nil // it has just been evicted
	}
	return &report
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}

// waiting returns the files of an extract that this node has yet to begin, in a stable order.
func (q *queue) waiting(id int64) (specs []Spec) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, j := range q.jobs {
		if j.spec.Task == id && !j.ended && !j.started.Load() {
			specs = append(specs, j.spec)
		}
	}
	slices.SortFunc(specs, func(a, b Spec) int { return cmp.Compare(a.fileName(), b.fileName()) })
	return specs
}

// Totals counts what has become of the files that this node was asked to make.
type Totals struct {
	Made, Failed, Refused, Dropped int64

	Underway   int64 // now, the waiting ones included
	CacheBytes int64 // of all nodes
}

// Totals is for metrics.
func (s *Store) Totals() Totals {
	s.queue.mu.Lock()
	totals := s.queue.totals
	for _, j := range s.queue.jobs {
		if !j.ended {
			totals.Underway++
		}
	}
	s.queue.mu.Unlock()
	totals.Made = s.maker.made.Load()
	_, totals.CacheBytes = s.cache.files()
	return totals
}
