package ledger

import (
	"context"
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"freshet/core/fault"
	"freshet/core/store"
)

const lookupsAtOnce = 32

// vault is a store in the layout of deployments-to-sqs.
type vault struct {
	store.Store
	folder bool

	mu     sync.Mutex
	probed bool
	prefix string
}

func newVault(s store.Store) *vault {
	return &vault{Store: s, folder: s.Kind() == store.Directory}
}

// begin first makes sure of the bucket, since a missing one answers each lookup
// as a missing key would. A folder may be upstream's "content", or the one above it.
func (v *vault) begin(ctx context.Context, tag string) (store.FileSet, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if !v.probed {
		above, err := v.Probe(ctx, "content")
		if err != nil {
			return nil, fmt.Errorf("the ledger's store: %w", err)
		}
		if v.probed = true; above && v.folder {
			v.prefix = "content/"
		}
	}
	return v.Begin(ctx, tag)
}

// path may be called once begin has succeeded.
func (v *vault) path(key string) string {
	if !v.folder {
		return key
	}
	sum := sha1.Sum([]byte(key))
	return v.prefix + hex.EncodeToString(sum[:2]) + "/" + key
}

// has answers only if the store does: a refusal is neither yes nor no. A file that was
// stored in one of the gaps does not count.
func (v *vault) has(ctx context.Context, batch store.FileSet, key string, gaps ...gap) (bool, error) {
	info, err := batch.Stat(ctx, v.path(key))
	if v.folder && errors.Is(err, fs.ErrNotExist) {
		info, err = batch.Stat(ctx, v.path(key)+".gzip") // upstream's library reads it as the same item
	}
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil && !slices.ContainsFunc(gaps, func(g gap) bool { return g.holds(info.Modified) }), err
}

// holding returns those of the names that are stored, each under the prefix.
func (v *vault) holding(ctx context.Context, prefix string, names []string, gaps []gap) ([]string, error) {
	if len(names) == 0 {
		return nil, nil
	}
	batch, err := v.begin(ctx, "lookup")
	if err != nil {
		return nil, err
	}
	defer batch.Close()
	var mu sync.Mutex
	var held []string
	lookups, ctx := errgroup.WithContext(ctx)
	for first := range min(lookupsAtOnce, len(names)) {
		lookups.Go(func() (err error) {
			defer fault.Recover(&err)
			for i := first; i < len(names); i += lookupsAtOnce {
				if there, err := v.has(ctx, batch, prefix+names[i], gaps...); err != nil {
					return fmt.Errorf("ask the ledger's store: %w", err)
				} else if there {
					mu.Lock()
					held = append(held, names[i])
					mu.Unlock()
				}
			}
			return nil
		})
	}
	err = lookups.Wait()
	return held, err
}
