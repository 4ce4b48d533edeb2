// Package syncjob holds a sync job, its rows, and the changes of state that every
// executor shares.
package syncjob

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	"freshet/core/filesync/internal/listing"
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
	Deleting = "deleting" // of a mirror's extra files; it is not stored
)

// Job is one copy of a folder, or the deletion of a model.
type Job struct {
	ID                           string
	Deletion                     bool
	Source, Path                 string
	Destination, DestinationPath string
	BatchSize, MaxConcurrency    int
	DryRun, Mirror, Verify       bool
	IntoFolder                   bool // if Path is a file, it goes into DestinationPath instead of becoming it
	MaxDelete                    DeleteLimit
	BandwidthLimit               int64  // bytes a second; 0 for none
	Saved                        int64  // the saved sync of which it is a run; 0 for none
	RemoteID                     string // the Job Manager's

	Status  Status
	Reason  string // why it failed or was aborted
	Warning string // what is amiss although it may complete

	Batches struct{ Total, Done, Failed int64 }
	// Total is Listed less Excluded. Missing are those that only a tileset names. There are those
	// at a mirror's destination, and Extra those of them that the source lacks.
	Files struct{ Listed, Excluded, Total, Copied, Skipped, Failed, Missing, There, Extra, Deleted, UnderWay int64 }
	// UnderWay is what the workers have done and not yet counted.
	Bytes struct{ Total, Copied, Skipped, UnderWay int64 }

	EmptyFolders int64
	Pace         Pace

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
	case j.Mirror && j.DryRun:
		return from + " → " + to + " (mirror, dry run)"
	case j.Mirror:
		return from + " → " + to + " (mirror)"
	case j.DryRun:
		return from + " → " + to + " (dry run)"
	}
	return from + " → " + to
}

// Stage returns listing, batching, copying or deleting, or "" once the job has ended.
func (j Job) Stage() string {
	switch {
	case !j.Active():
		return ""
	case j.StoredStage == Posting:
		return Batching
	case j.Copying() && j.Files.Extra > 0 && j.BatchesEnded():
		return Deleting
	}
	return j.StoredStage
}

// BatchesEnded reports whether each batch of files has completed or failed.
func (j Job) BatchesEnded() bool { return j.Batches.Done+j.Batches.Failed >= j.Batches.Total }

// FinalBatch is the number of the batch that follows those of files, if the job has folders
// to make or files to delete. It is leased like the others, and is neither counted nor listed.
func (j Job) FinalBatch() int64 { return j.Batches.Total + 1 }

// Incomplete reports whether the job copied all that the source has, and that is not the whole model.
func (j Job) Incomplete() bool { return j.Status == Completed && j.Files.Missing > 0 }

// Succeeded reports whether the job has ended with nothing lacking.
func (j Job) Succeeded() bool { return j.Status == Completed && !j.Incomplete() }

// Verdict says why a job that has ended did not succeed.
func (j Job) Verdict() string {
	switch j.Status {
	case Completed:
		return "the sync is incomplete: " + j.Warning
	case Aborted:
		return "the sync was aborted: " + j.Reason
	}
	return "the sync failed: " + j.Reason
}

// Retryable reports whether Retry has anything to do.
func (j Job) Retryable() bool {
	return j.Status == Failed || !j.External && (j.Status == Aborted || j.Incomplete())
}

// Copying reports whether copy workers may work on the job's batches.
func (j Job) Copying() bool { return j.Active() && j.StoredStage == Copying }

// Target returns where a file of the source goes.
func (j Job) Target(file string) string {
	switch {
	case file != j.Path && j.Path == j.DestinationPath:
		return file
	case file != j.Path:
		return listing.Join(j.DestinationPath, strings.TrimPrefix(file, listing.Join(j.Path, "")))
	case j.IntoFolder || j.DestinationPath == "":
		return listing.Join(j.DestinationPath, path.Base(file))
	}
	return j.DestinationPath
}

// Batch is a part of a job.
type Batch struct {
	Number             int64
	Status             Status
	Files, FilesFailed int64
	Attempts           int
}

// SelectBatches reads each Batch of the job whose number is $1.
const SelectBatches = `SELECT number, status, files, files_failed, attempts FROM sync_batches WHERE sync = $1 AND files > 0`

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

// UnlessSuperseded drops ErrSuperseded, which is no fault.
func UnlessSuperseded(err error) error {
	if errors.Is(err, ErrSuperseded) {
		return nil
	}
	return err
}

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
