package ledger

import (
	"cmp"
	"context"
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"freshet/core/fault"
	"freshet/core/store"
)

const lookupsAtOnce = 32

// contentStore is a store in the layout of deployments-to-sqs.
type contentStore struct {
	store.Store

	mu     sync.Mutex
	probed bool
	prefix string
}

func (s *contentStore) isFolder() bool { return s.Kind() == store.Directory }

// begin first makes sure of the bucket, since a missing one answers each lookup
// as a missing key would. A folder may be the "content" folder of deployments-to-sqs, or
// the one above it.
func (s *contentStore) begin(ctx context.Context, tag string) (store.FileSet, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.probed {
		above, err := s.Probe(ctx, "content")
		if err != nil {
			return nil, fmt.Errorf("the ledger's store: %w", err)
		}
		s.probed = true
		if above && s.isFolder() {
			s.prefix = "content/"
		}
	}
	return s.Begin(ctx, tag)
}

// path may be called once begin has succeeded.
func (s *contentStore) path(key string) string {
	if !s.isFolder() {
		return key
	}
	sum := sha1.Sum([]byte(key))
	return s.prefix + hex.EncodeToString(sum[:2]) + "/" + key
}

// has answers only if the store does: a refusal is neither yes nor no. A file that was
// stored in one of the gaps does not count.
func (s *contentStore) has(ctx context.Context, files store.FileSet, key string, gaps ...gap) (bool, error) {
	info, err := files.Stat(ctx, s.path(key))
	if s.isFolder() && errors.Is(err, fs.ErrNotExist) {
		info, err = files.Stat(ctx, s.path(key)+".gzip") // upstream's library reads it as the same item
	}
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil && !slices.ContainsFunc(gaps, func(g gap) bool { return g.contains(info.Modified) }), err
}

// existing returns those of the names that are stored, each under the prefix.
func (s *contentStore) existing(ctx context.Context, prefix string, names []string, gaps []gap) ([]string, error) {
	if len(names) == 0 {
		return nil, nil
	}
	files, err := s.begin(ctx, "lookup")
	if err != nil {
		return nil, err
	}
	defer files.Close()
	var mu sync.Mutex
	var found []string
	lookups, ctx := errgroup.WithContext(ctx)
	for first := range min(lookupsAtOnce, len(names)) {
		lookups.Go(func() (err error) {
			defer fault.Recover(&err)
			for i := first; i < len(names); i += lookupsAtOnce {
				if there, err := s.has(ctx, files, prefix+names[i], gaps...); err != nil {
					return fmt.Errorf("ask the ledger's store: %w", err)
				} else if there {
					mu.Lock()
					found = append(found, names[i])
					mu.Unlock()
				}
			}
			return nil
		})
	}
	err = lookups.Wait()
	return found, err
}

// names returns the entries of a folder, sorted. A missing folder has none.
func (s *contentStore) names(ctx context.Context, folder string) (names []string, err error) {
	files, err := s.begin(ctx, "lookup") // makes sure of the bucket
	if err != nil {
		return nil, err
	}
	children, _, err := s.Browse(ctx, folder, math.MaxInt)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	for _, child := range children {
		names = append(names, child.Name)
	}
	return names, cmp.Or(err, files.Close())
}
