package handlers

import (
	"context"
	"math"
	"time"

	"freshet/core/filesync"
)

type syncJSON struct {
	ID           string  `json:"id"`
	JobManagerID *string `json:"jobManagerId"`
	Type         string  `json:"type"`

	SavedSyncID *int64 `json:"savedSyncID"`

	Source          *string `json:"source"`
	Path            string  `json:"path"`
	Destination     string  `json:"destination"`
	DestinationPath string  `json:"destinationPath"`
	BatchNumber     int     `json:"batchNumber"`
	MaxConcurrency  int     `json:"maxConcurrency"`
	DryRun          bool    `json:"dryRun"`
	syncOptionsJSON

	Status     filesync.Status `json:"status"`
	Stage      *string         `json:"stage"`
	Reason     *string         `json:"reason"`
	Warning    *string         `json:"warning"`
	Percentage int             `json:"percentage"`
	Succeeded  *bool           `json:"succeeded"`

	Progress       int    `json:"progress"`
	BytesPerSecond int64  `json:"bytesPerSecond"`
	SecondsLeft    *int64 `json:"secondsLeft"`

	TaskCount      int64 `json:"taskCount"`
	CompletedTasks int64 `json:"completedTasks"`
	FailedTasks    int64 `json:"failedTasks"`
	FilesListed    int64 `json:"filesListed"`
	FilesExcluded  int64 `json:"filesExcluded"`
	FilesTotal     int64 `json:"filesTotal"`
	FilesCopied    int64 `json:"filesCopied"`
	FilesSkipped   int64 `json:"filesSkipped"`
	FilesFailed    int64 `json:"filesFailed"`
	FilesMissing   int64 `json:"filesMissing"`
	FilesExtra     int64 `json:"filesExtra"`
	FilesDeleted   int64 `json:"filesDeleted"`
	EmptyFolders   int64 `json:"emptyFolders"`
	BytesTotal     int64 `json:"bytesTotal"`
	BytesCopied    int64 `json:"bytesCopied"`
	BytesSkipped   int64 `json:"bytesSkipped"`

	Created *time.Time `json:"created"`
	Started *time.Time `json:"started"`
	Ended   *time.Time `json:"ended"`
}

// syncOptionsJSON is what a sync and a saved sync have in common, beyond their two sides.
type syncOptionsJSON struct {
	Include        []string `json:"include"`
	Exclude        []string `json:"exclude"`
	Mirror         bool     `json:"mirror"`
	MaxDelete      *string  `json:"maxDelete"`
	Verify         bool     `json:"verify"`
	BandwidthLimit *int64   `json:"bandwidthLimit"`
}

func newSyncOptionsJSON(r filesync.Request) syncOptionsJSON {
	return syncOptionsJSON{
		Include: append([]string{}, r.Include...), Exclude: append([]string{}, r.Exclude...),
		Mirror: r.Mirror, MaxDelete: orNull(r.MaxDelete), Verify: r.Verify, BandwidthLimit: nullUnless(r.BandwidthLimit > 0, r.BandwidthLimit),
	}
}

// failedSyncJSON is the reply to a request that waited for a sync that did not succeed.
type failedSyncJSON struct {
	outcome
	Sync syncJSON `json:"sync"`
}

func (h Syncs) describe(ctx context.Context, j filesync.Job) (syncJSON, error) {
	r, err := h.Service.RequestOf(ctx, j)
	_, speed := j.Speed()
	left, known := j.TimeLeft()
	return syncJSON{
		SavedSyncID: nullUnless(j.Saved != 0, j.Saved), syncOptionsJSON: newSyncOptionsJSON(r), Succeeded: nullUnless(!j.Active(), j.Succeeded()),
		Progress: j.Progress(), BytesPerSecond: int64(speed), SecondsLeft: nullUnless(known, int64(math.Ceil(left.Seconds()))),
		FilesExtra: j.Files.Extra, FilesDeleted: j.Files.Deleted, EmptyFolders: j.EmptyFolders,
		ID: j.ID, JobManagerID: orNull(j.RemoteID), Type: j.Type(),
		Source: orNull(j.Source), Path: j.Path, Destination: j.Destination, DestinationPath: j.DestinationPath,
		BatchNumber: j.BatchSize, MaxConcurrency: j.MaxConcurrency, DryRun: j.DryRun,
		Status: j.Status, Stage: orNull(j.Stage()), Reason: orNull(j.Reason), Warning: orNull(j.Warning), Percentage: j.Percentage(),
		TaskCount: j.Batches.Total, CompletedTasks: j.Batches.Done, FailedTasks: j.Batches.Failed,
		FilesListed: j.Files.Listed, FilesExcluded: j.Files.Excluded, FilesTotal: j.Files.Total, FilesCopied: j.Files.Copied,
		FilesSkipped: j.Files.Skipped, FilesFailed: j.Files.Failed, FilesMissing: j.Files.Missing,
		BytesTotal: j.Bytes.Total, BytesCopied: j.Bytes.Copied, BytesSkipped: j.Bytes.Skipped,
		Created: date(j.Created), Started: date(j.Started), Ended: date(j.Ended),
	}, err
}

type batchJSON struct {
	Number      int64           `json:"number"`
	Status      filesync.Status `json:"status"`
	Files       int64           `json:"files"`
	FilesFailed int64           `json:"filesFailed"`
	Attempts    int             `json:"attempts"`
}

type failureJSON struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

type syncChangeJSON struct {
	Action string `json:"action"`
	Path   string `json:"path"`
	Size   int64  `json:"size"`
	Done   bool   `json:"done"`
}

func newSyncChangeJSON(c filesync.Change) syncChangeJSON {
	return syncChangeJSON{string(c.Action), c.Path, c.Size, c.Done}
}

type storeJSON struct {
	Name        string `json:"name"`
	Location    string `json:"location"`
	Kind        string `json:"modelType"`
	Source      bool   `json:"defaultSource"`
	Destination bool   `json:"defaultDestination"`
}

type folderJSON struct {
	Entries []childJSON `json:"entries"`
	More    bool        `json:"more"`
}

type childJSON struct {
	Name   string `json:"name"`
	Folder bool   `json:"folder"`
	Size   int64  `json:"size"`
}
