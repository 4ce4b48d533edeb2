package syncjob

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"freshet/core/fault"
	"freshet/core/filesync/internal/listing"
	"freshet/core/store"
)

// Stores holds the stores that jobs may name.
type Stores struct {
	ByName map[string]store.Store
	Ledger store.Store // where no sync may write; nil if there is none
	Data   store.Store // the data folder, which no mirror may empty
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
	if j.Mirror && strings.HasPrefix(locate(s.Data, "")+"/", strings.TrimSuffix(target, "/")+"/") {
		return fault.Field("destinationPath", "%s holds Freshet's own data, which a mirror would delete", target)
	}
	return nil
}

var errFound = errors.New("the path exists")

// Resolve checks a path that a request gives for a store. Space around it is dropped, unless
// the store has something of that very name. Only then is the store touched.
func (s *Stores) Resolve(ctx context.Context, field, name, typed string) (string, error) {
	exact, err := listing.ParsePath(field, typed)
	if in := s.ByName[name]; err == nil && in != nil && typed != strings.TrimSpace(typed) {
		err = in.List(ctx, exact, func(store.Entry) error { return errFound })
		if err == nil || errors.Is(err, errFound) || errors.Is(err, fs.ErrPermission) {
			return exact, nil
		} else if !errors.Is(err, fs.ErrNotExist) {
			return "", fault.New(fault.Unavailable, "%s: whether the space around %.100q is part of a name cannot be told: %w", field, typed, err)
		}
	}
	return listing.ParsePath(field, strings.TrimSpace(typed))
}
