package filesync

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/google/uuid"

	"freshet/core/db"
	"freshet/core/fault"
	"freshet/core/filesync/internal/listing"
	"freshet/core/filesync/internal/syncjob"
	"freshet/core/store"
)

// Limits on what a request may ask for.
const (
	MaxBatchSize   = 10_000
	MaxConcurrency = 100
)

// Request asks for a copy. Zero values stand for the defaults.
type Request struct {
	Source, ModelType, Path      string
	Destination, DestinationPath string
	Paths                        []string // only these files
	Include, Exclude             []string
	BatchSize, MaxConcurrency    int
	DryRun                       bool
}

// Start records a job. It touches neither store.
func (s *Service) Start(ctx context.Context, r Request) (Job, error) {
	if r.Path == "" && len(r.Paths) == 0 {
		return Job{}, fault.Field("path", "is required; . stands for the whole store")
	}
	j := s.defaults
	j.ID, j.DryRun, j.External = uuid.NewString(), r.DryRun, j.External && !r.DryRun
	j.Destination = cmp.Or(strings.ToLower(r.Destination), j.Destination)
	j.BatchSize, j.MaxConcurrency = cmp.Or(r.BatchSize, j.BatchSize), cmp.Or(r.MaxConcurrency, j.MaxConcurrency)
	var spec syncjob.Spec
	var errs [6]error
	j.Source, errs[0] = s.sourceOf(r.Source, r.ModelType)
	j.Path, errs[1] = listing.ParsePath("path", r.Path)
	j.DestinationPath, errs[2] = listing.ParsePath("destinationPath", cmp.Or(r.DestinationPath, j.Path))
	spec.Paths, errs[3] = parsePaths(r.Paths)
	spec.Include, errs[4] = listing.ParsePatterns("include", r.Include)
	spec.Exclude, errs[5] = listing.ParsePatterns("exclude", r.Exclude)
	if spec.Paths == nil {
		spec.Tileset = "tileset.json"
	}
	if err := cmp.Or(errs[:]...); err != nil {
		return Job{}, err
	}
	if err := cmp.Or(s.stores.CheckEnds(j, store.Store.URL), s.executorOf(j).Fit(&j, &spec)); err != nil {
		return Job{}, err
	}
	return s.rows.Insert(ctx, j, spec)
}

func parsePaths(texts []string) (paths []string, err error) {
	for _, text := range texts {
		path, err := listing.ParsePath("paths", text)
		if err != nil || path == "" {
			return nil, cmp.Or(err, fault.Field("paths", "%q names no file", text))
		}
		paths = append(paths, path)
	}
	slices.Sort(paths)
	return slices.Compact(paths), nil
}

// Cancel aborts a job, unless it has ended. What has been copied stays.
func (s *Service) Cancel(ctx context.Context, id string) (Job, error) {
	j, err := s.Get(ctx, id)
	if err != nil {
		return j, err
	}
	if err := s.rows.Change(ctx, j.Number, func(tx *db.Tx, j Job) error { return s.rows.End(ctx, tx, j, Aborted, "it was cancelled") }); err != nil {
		return j, err
	}
	return s.rows.Load(ctx, j.Number)
}

// Retry plans a job afresh, so that it ends equal to the source as that is now. A
// job that is active, or that completed with nothing missing, is returned as it is.
func (s *Service) Retry(ctx context.Context, id string) (Job, error) {
	j, err := s.Get(ctx, id)
	if err != nil || j.Active() || j.Status == Completed && !j.Retryable() {
		return j, err
	}
	if err := s.stores.CheckEnds(j, store.Store.URL); err != nil {
		return j, err
	}
	if !j.Retryable() {
		return j, fault.New(fault.Conflict, "the Job Manager does not take up an aborted job; start a new sync")
	}
	if err := s.executorOf(j).Reopen(ctx, j); err != nil {
		return j, err
	}
	if err := s.rows.Reopen(ctx, j.Number); err != nil {
		return j, err
	}
	return s.rows.Load(ctx, j.Number)
}
