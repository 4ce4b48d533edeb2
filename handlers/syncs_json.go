package handlers

import (
	"time"

	"freshet/core/filesync"
)

type syncJSON struct {
	ID           string  `json:"id"`
	JobManagerID *string `json:"jobManagerId"`
	Type         string  `json:"type"`

	Source          *string `json:"source"`
	Path            string  `json:"path"`
	Destination     string  `json:"destination"`
	DestinationPath string  `json:"destinationPath"`
	BatchNumber     int     `json:"batchNumber"`
	MaxConcurrency  int     `json:"maxConcurrency"`
	DryRun          bool    `json:"dryRun"`

	Status     filesync.Status `json:"status"`
	Stage      *string         `json:"stage"`
	Reason     *string         `json:"reason"`
	Warning    *string         `json:"warning"`
	Percentage int             `json:"percentage"`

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
	BytesTotal     int64 `json:"bytesTotal"`
	BytesCopied    int64 `json:"bytesCopied"`
	BytesSkipped   int64 `json:"bytesSkipped"`

	Created *time.Time `json:"created"`
	Started *time.Time `json:"started"`
	Ended   *time.Time `json:"ended"`
}

func newSyncJSON(j filesync.Job) syncJSON {
	return syncJSON{
		ID: j.ID, JobManagerID: orNull(j.RemoteID), Type: j.Type(),
		Source: orNull(j.Source), Path: j.Path, Destination: j.Destination, DestinationPath: j.DestinationPath,
		BatchNumber: j.BatchSize, MaxConcurrency: j.MaxConcurrency, DryRun: j.DryRun,
		Status: j.Status, Stage: orNull(j.Stage()), Reason: orNull(j.Reason), Warning: orNull(j.Warning), Percentage: j.Percentage(),
		TaskCount: j.Batches.Total, CompletedTasks: j.Batches.Done, FailedTasks: j.Batches.Failed,
		FilesListed: j.Files.Listed, FilesExcluded: j.Files.Excluded, FilesTotal: j.Files.Total, FilesCopied: j.Files.Copied,
		FilesSkipped: j.Files.Skipped, FilesFailed: j.Files.Failed, FilesMissing: j.Files.Missing,
		BytesTotal: j.Bytes.Total, BytesCopied: j.Bytes.Copied, BytesSkipped: j.Bytes.Skipped,
		Created: date(j.Created), Started: date(j.Started), Ended: date(j.Ended),
	}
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
