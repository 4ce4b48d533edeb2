package syncjob

import (
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"math"
	"time"
)

const (
	// ReportInterval is how often a worker says how far its lease has come.
	ReportInterval = 500 * time.Millisecond
	// A longer time with no report is a pause: the server was down, or the job was waiting.
	longestGap = 4 * ReportInterval
	// paceSpan is roughly how far back a Pace looks.
	paceSpan = 10 * time.Second
	// fileWeight is the bytes that take about as long to copy as it takes to make a file.
	fileWeight = 64 << 10
)

// Percentage goes by completed batches, as Store Trigger's does.
func (j Job) Percentage() int {
	if j.Status == Completed {
		return 100
	}
	return int(100 * j.Batches.Done / max(1, j.Batches.Total))
}

// Done returns the files and bytes that are copied, skipped or under way.
func (j Job) Done() (files, bytes int64) {
	return j.Files.Copied + j.Files.Skipped + j.Files.UnderWay, j.Bytes.Copied + j.Bytes.Skipped + j.Bytes.UnderWay
}

func work(files, bytes int64) float64 { return float64(files)*fileWeight + float64(bytes) }

// Progress is the percentage of the bytes and files together. Only a job that completed has 100.
// A Job Manager's workers report nothing but batches.
func (j Job) Progress() int {
	if j.Status == Completed || j.External {
		return j.Percentage()
	}
	return min(99, int(100*work(j.Done())/max(1, work(j.Files.Total, j.Bytes.Total))))
}

// Speed returns the files and the bytes copied in a second of late, or zeros in a pause.
func (j Job) Speed() (files, bytes float64) {
	p := j.currentPace()
	return p.perSecond(p.Files), p.perSecond(p.Moved)
}

// TimeLeft is what the rest would take at that speed.
func (j Job) TimeLeft() (left time.Duration, known bool) {
	p := j.currentPace()
	toGo := work(j.Files.Total-j.Files.Failed, j.Bytes.Total) - work(j.Done())
	seconds := max(0, toGo) / p.perSecond(p.Work)
	if known = seconds < 30*24*3600 && j.Stage() == Copying; !known {
		return 0, false
	}
	return time.Duration(seconds * float64(time.Second)), true
}

func (j Job) currentPace() Pace {
	switch {
	case j.Status != InProgress:
	case j.External:
		share := float64(j.Files.Copied) / float64(max(1, j.Files.Total))
		return Pace{Seconds: time.Since(j.Started).Seconds(), Files: float64(j.Files.Copied), Work: share * work(j.Files.Total, j.Bytes.Total)}
	case time.Since(j.Pace.At) <= longestGap:
		return j.Pace
	}
	return Pace{}
}

// Pace holds sums of what a job has done and of the time that it took, in which the past
// counts for less and less. Pauses count for nothing. It is stored as JSON.
type Pace struct {
	At      time.Time `json:"at"`
	Seconds float64   `json:"seconds"`
	Files   float64   `json:"files"`
	Moved   float64   `json:"moved"` // bytes
	Work    float64   `json:"work"`
}

// Step is what a worker has done since it last reported.
type Step struct {
	Since               time.Time
	Files, Bytes, Moved int64 // see store.Progress
}

// Add returns the pace after a step that ended now. Workers run side by side, so only the
// time that no earlier step has covered counts.
func (p Pace) Add(s Step, now time.Time) Pace {
	took := max(0, min(now.Sub(s.Since), now.Sub(p.At), longestGap))
	kept := math.Exp(-float64(took) / float64(paceSpan))
	return Pace{
		At: now, Seconds: kept*p.Seconds + took.Seconds(),
		Files: kept*p.Files + float64(s.Files), Moved: kept*p.Moved + float64(s.Moved), Work: kept*p.Work + work(s.Files, s.Bytes),
	}
}

func (p Pace) perSecond(sum float64) float64 { return max(0, sum) / max(p.Seconds, 0.001) }

// Value implements driver.Valuer.
func (p Pace) Value() (driver.Value, error) {
	text, err := json.Marshal(p)
	return string(text), err
}

// Scan implements sql.Scanner.
func (p *Pace) Scan(value any) error { return json.Unmarshal(fmt.Appendf(nil, "%s", value), p) }
