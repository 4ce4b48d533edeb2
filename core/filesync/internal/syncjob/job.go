// Package syncjob holds a sync job, its rows, and the changes of state that every
// executor shares.
package syncjob

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"freshet/core/fault"
	"freshet/core/filesync/internal/listing"
	"freshet/core/store"
)

// Status is the state of a job or a batch, spelt as the Job Manager spells it.
type Status string

// The statuses. A job is Pending until its last batch exists.
const (
	Pending    Status = "Pending"
	InProgress Status = "In-Progress"
	Completed  Status = "Completed"
	Failed     Status = "Failed"
	Aborted    Status = "Aborted"
)

// The stages of an active job.
const (
	Listing  = "listing"
	Batching = "batching"
	Posting  = "posting" // of batches, to a Job Manager
	Copying  = "copying"
)

// Job is one copy of a folder, or the deletion of a model.
type Job struct {
	ID                           string
	Deletion                     bool
	Source, Path                 string
	Destination, DestinationPath string
	BatchSize, MaxConcurrency    int
	DryRun                       bool
	RemoteID                     string // the Job Manager's

	Status  Status
	Reason  string // why it failed or was aborted
	Warning string // what is amiss although it may complete

	Batches struct{ Total, Done, Failed int64 }
	// Total is Listed less Excluded. Missing are those that only a tileset names.
	Files struct{ Listed, Excluded, Total, Copied, Skipped, Failed, Missing int64 }
	Bytes struct{ Total, Copied, Skipped int64 }

	Created, Started, Ended time.Time

	Number         int64  // the key of its rows
	Model, Product string // Store Trigger's modelId and productName
	External       bool   // a Job Manager's workers carry it out
	Submitted      bool   // the Job Manager may have it, even if RemoteID is empty
	StoredStage    string // see Stage
	Attempt        string // the attempt at planning that alone may create batches
	Generation     int64  // starts at 1, and goes up with each retry
	Fresh          bool   // the destination was empty
}

// Active reports whether the job has yet to end.
func (j Job) Active() bool { return j.Ended.IsZero() }

// Type returns copy or delete.
func (j Job) Type() string {
	if j.Deletion {
		return "delete"
	}
	return "copy"
}

// Title says what the job copies or deletes.
func (j Job) Title() string {
	from, to := j.Source+":"+cmp.Or(j.Path, "."), j.Destination+":"+cmp.Or(j.DestinationPath, ".")
	switch {
	case j.Deletion:
		return "Delete " + to
	case j.DryRun:
		return from + " → " + to + " (dry run)"
	}
	return from + " → " + to
}

// Stage returns listing, batching or copying, or "" once the job has ended.
func (j Job) Stage() string {
	switch {
	case !j.Active():
		return ""
	case j.StoredStage == Posting:
		return Batching
	}
	return j.StoredStage
}

// Percentage goes by completed batches.
func (j Job) Percentage() int {
	if j.Status == Completed {
		return 100
	}
	return int(100 * j.Batches.Done / max(1, j.Batches.Total))
}

// TimeLeft goes by the files or the bytes so far, whichever promise less.
func (j Job) TimeLeft() (left time.Duration, known bool) {
	files, bytes := j.Files.Copied+j.Files.Skipped+j.Files.Failed, j.Bytes.Copied+j.Bytes.Skipped
	if j.Status != InProgress || files == 0 {
		return 0, false
	}
	toGo := max(float64(j.Files.Total)/float64(files), float64(j.Bytes.Total)/float64(max(1, bytes))) - 1
	seconds := time.Since(j.Started).Seconds() * max(0, toGo)
	return time.Duration(seconds * float64(time.Second)), seconds < 30*24*3600
}

// Retryable reports whether Retry has anything to do.
func (j Job) Retryable() bool {
	return j.Status == Failed || !j.External && (j.Status == Aborted || j.Status == Completed && j.Files.Missing > 0)
}

// Copying reports whether copy workers may work on the job's batches.
func (j Job) Copying() bool { return j.Active() && j.StoredStage == Copying }

// Target returns where a file of the source goes.
func (j Job) Target(path string) string {
	if path == j.Path {
		return j.DestinationPath
	}
	return listing.Join(j.DestinationPath, strings.TrimPrefix(path, listing.Join(j.Path, "")))
}

// Batch is a part of a job.
type Batch struct {
	Number             int64
	Status             Status
	Files, FilesFailed int64
	Attempts           int
}

// SelectBatches reads each Batch of the job whose number is $1.
const SelectBatches = `SELECT number, status, files, files_failed, attempts FROM sync_batches WHERE sync = $1`

// Spec is what planning needs beyond the job's row. It is stored as JSON.
type Spec struct {
	Paths []string `json:"paths,omitempty"`
	listing.Filter
	Tileset string `json:"tileset,omitempty"`

	Product  Product         `json:"product,omitzero"`
	Metadata json.RawMessage `json:"metadata,omitempty"`
}

// Product is a model's entry in the catalog.
type Product struct {
	Name     string `json:"productName"`
	Type     string `json:"productType,omitempty"`
	Producer string `json:"producerName,omitempty"`
	ID       string `json:"productId,omitempty"`
	Version  int64  `json:"productVersion,omitempty"`
}

// ErrSuperseded stops work on a job that has ended, or that a later attempt has taken.
var ErrSuperseded = errors.New("the job has moved on")

type permanent struct{ error }

func (p permanent) Unwrap() error { return p.error }

// Failf returns a permanent error: one that fails the job. After any other, the work is tried again.
func Failf(format string, args ...any) error { return permanent{fmt.Errorf(format, args...)} }

// IsPermanent reports whether err comes from Failf.
func IsPermanent(err error) bool { return errors.As(err, new(permanent)) }

// OutOfSpace is the permanent error for a full disk.
func OutOfSpace(err error) error {
	return Failf("there is no room to go on: %w; make room, then retry", err)
}

// Stores holds the stores that jobs may name.
type Stores struct {
	ByName map[string]store.Store
	Ledger store.Store // where no sync may write; nil if there is none
}

// Named returns the store that a request's field names.
func (s *Stores) Named(field, name string) (store.Store, error) {
	if found := s.ByName[name]; found != nil {
		return found, nil
	}
	return nil, fault.Field(field, "there is no store %.40q; the stores are %s", name, strings.Join(slices.Sorted(maps.Keys(s.ByName)), ", "))
}

// Ends returns the stores that a job copies from and to.
func (s *Stores) Ends(j Job) (from, to store.Store, err error) {
	if to, err = s.Named("destination", j.Destination); err != nil || j.Deletion {
		return nil, to, err
	}
	from, err = s.Named("source", j.Source)
	return from, to, err
}

// CheckEnds refuses a job that would write over its own source, or where it may
// not. A request goes by URLs, so as never to wait on a store; planning follows links.
func (s *Stores) CheckEnds(j Job, locate func(store.Store, string) string) error {
	from, to, err := s.Ends(j)
	if err != nil || j.External {
		return err
	}
	target := locate(to, j.DestinationPath)
	if from != nil && store.Overlap(locate(from, j.Path), target) {
		return fault.Field("destinationPath", "%s overlaps the source", target)
	}
	if s.Ledger != nil && store.Overlap(locate(s.Ledger, ""), target) {
		return fault.Field("destination", "%s overlaps the ledger's store, where a file with no row would count as processed", target)
	}
	return nil
}
