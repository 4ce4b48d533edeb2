package filesync

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/google/uuid"

	"freshet/core/fault"
	"freshet/core/filesync/internal/listing"
	"freshet/core/filesync/internal/syncjob"
	"freshet/core/store"
)

// Limits on what a request may ask for.
const (
	MaxBatchSize   = 10_000
	MaxConcurrency = 100
	minBandwidth   = 1000 // bytes a second
)

// Request asks for a copy. Zero values stand for the defaults. A saved sync stores it as JSON.
type Request struct {
	Source          string   `json:"source"`
	ModelType       string   `json:"-"`
	Path            string   `json:"path"`
	Destination     string   `json:"destination"`
	DestinationPath string   `json:"destinationPath,omitempty"`
	Paths           []string `json:"paths,omitempty"` // only these files
	Include         []string `json:"include,omitempty"`
	Exclude         []string `json:"exclude,omitempty"`
	BatchSize       int      `json:"batchNumber,omitempty"`
	MaxConcurrency  int      `json:"maxConcurrency,omitempty"`
	DryRun          bool     `json:"-"`
	Mirror          bool     `json:"mirror,omitempty"`
	MaxDelete       string   `json:"maxDelete,omitempty"`
	Verify          bool     `json:"verify,omitempty"`
	BandwidthLimit  int64    `json:"bandwidthLimit,omitempty"` // bytes a second
}

// Start records a job. It touches a store only to tell whether space around a path is meant.
func (s *Service) Start(ctx context.Context, r Request) (Job, error) {
	j, spec, err := s.prepare(ctx, r)
	if err != nil {
		return Job{}, err
	}
	return s.rows.Insert(ctx, j, spec)
}

// prepare returns the job that a request asks for. With an error it is filled as far as it could be.
func (s *Service) prepare(ctx context.Context, r Request) (j Job, spec syncjob.Spec, err error) {
	j = s.defaults
	j.ID, j.DryRun, j.Mirror, j.Verify, j.BandwidthLimit = uuid.NewString(), r.DryRun, r.Mirror, r.Verify, r.BandwidthLimit
	j.Destination = cmp.Or(strings.ToLower(r.Destination), j.Destination)
	j.BatchSize, j.MaxConcurrency = cmp.Or(r.BatchSize, j.BatchSize), cmp.Or(r.MaxConcurrency, j.MaxConcurrency)
	var errs [5]error
	spec.Filter, j.MaxDelete, errs[0] = r.options(j.External)
	j.External = j.External && !r.DryRun
	j.Source, errs[1] = s.Stores.sourceOf(r.Source, r.ModelType)
	j.Path, errs[2] = s.stores.Resolve(ctx, "path", j.Source, r.Path)
	if j.DestinationPath = j.Path; strings.TrimSpace(r.DestinationPath) != "" {
		j.DestinationPath, errs[3] = s.stores.Resolve(ctx, "destinationPath", j.Destination, r.DestinationPath)
		j.IntoFolder = strings.HasSuffix(strings.TrimSpace(r.DestinationPath), "/")
	}
	if spec.Paths, errs[4] = parsePaths(r.Paths); spec.Paths == nil {
		spec.Tileset = "tileset.json"
	}
	if err := cmp.Or(errs[:]...); err != nil {
		return j, spec, err
	}
	err = cmp.Or(s.stores.CheckEnds(j, store.Store.URL), s.executorOf(j).Fit(&j, &spec))
	return j, spec, err
}

// CheckOptions refuses what would be wrong whatever the stores and paths were.
func (r Request) CheckOptions() error {
	r.Path = "."
	_, _, err := r.options(false)
	return err
}

// options parses the fields that need no store.
func (r Request) options(external bool) (listing.Filter, syncjob.DeleteLimit, error) {
	include, includeErr := listing.ParsePatterns("include", r.Include)
	exclude, excludeErr := listing.ParsePatterns("exclude", r.Exclude)
	limit, limitErr := syncjob.ParseDeleteLimit(r.MaxDelete)
	return listing.Filter{Include: include, Exclude: exclude}, limit, cmp.Or(r.check(external), includeErr, excludeErr, limitErr)
}

// check refuses fields that do not go together, or not with a Job Manager.
func (r Request) check(external bool) error {
	const notExternal = "cannot be had, since a Job Manager's workers do the copying"
	switch {
	case strings.TrimSpace(r.Path) == "" && len(r.Paths) == 0:
		return fault.Field("path", "is required; . stands for the whole store")
	case r.Mirror && len(r.Paths) > 0:
		return fault.Field("mirror", "needs the whole folder, so it cannot go with paths; use include")
	case !r.Mirror && r.MaxDelete != "":
		return fault.Field("maxDelete", "is only for a mirror, since no other sync deletes")
	case r.BandwidthLimit != 0 && r.BandwidthLimit < minBandwidth:
		return fault.Field("bandwidthLimit", "must be at least 1 kB a second; a bare number is bytes")
	case external && r.Mirror:
		return fault.Field("mirror", notExternal)
	case external && r.Verify:
		return fault.Field("verify", notExternal)
	case external && r.BandwidthLimit > 0:
		return fault.Field("bandwidthLimit", notExternal)
	}
	return nil
}

// RequestOf returns one that would start a job like this.
func (s *Service) RequestOf(ctx context.Context, j Job) (Request, error) {
	spec, err := s.rows.Spec(ctx, j)
	return requestOf(j, spec), err
}

func requestOf(j Job, spec syncjob.Spec) Request {
	r := Request{
		Source: j.Source, Path: SpellPath(j.Path), Destination: j.Destination, Paths: spec.Paths,
		Include: listing.Spell(spec.Include), Exclude: listing.Spell(spec.Exclude), BatchSize: j.BatchSize, MaxConcurrency: j.MaxConcurrency,
		DryRun: j.DryRun, Mirror: j.Mirror, MaxDelete: string(j.MaxDelete), Verify: j.Verify, BandwidthLimit: j.BandwidthLimit,
	}
	if j.IntoFolder {
		r.DestinationPath = strings.TrimSuffix(SpellPath(j.DestinationPath), "/") + "/"
	} else if j.DestinationPath != j.Path {
		r.DestinationPath = SpellPath(j.DestinationPath)
	}
	return r
}

// SpellPath gives a path as a request takes it, so that space around it is sure to be kept.
func SpellPath(path string) string {
	if path != strings.TrimSpace(path) {
		return "./" + path + "/"
	}
	return cmp.Or(path, ".")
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
