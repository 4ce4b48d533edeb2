package ledger

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sync/errgroup"

	"freshet/core/catalyst"
	"freshet/core/cluster"
	"freshet/core/db"
	"freshet/core/fault"
	"freshet/core/store"
)

const filesAtOnce = 4

// permanentError is one that no server and no later attempt can mend.
type permanentError struct{ error }

// fetcher copies deployments' files from one server into the store.
type fetcher struct {
	server  string
	db      *db.DB
	node    *cluster.Node
	client  *catalyst.Client
	store   *contentStore
	journal *journal
	space   *space
}

// fetch stores a deployment's files, and calls downloaded once it needs the
// server no more. It keeps what it could get, since another server may have the rest.
func (f *fetcher) fetch(ctx context.Context, p pendingDeployment, downloaded func()) (catalyst.Entity, error) {
	files, err := f.store.begin(ctx, f.node.Dir.Tag(p.ID))
	if err != nil {
		return catalyst.Entity{}, err
	}
	defer files.Close()
	file, err := f.entityFile(ctx, files, p)
	if err != nil {
		return catalyst.Entity{}, err
	}
	entity, err := catalyst.ParseEntity(file)
	if err != nil {
		return entity, permanentError{fmt.Errorf("the entity file: %w", err)}
	}
	if err := f.sweep(ctx, p, entity); err != nil {
		return entity, err
	}
	err = f.storeContents(ctx, files, p.ID, entity)
	err = cmp.Or(f.storeEntity(ctx, files, p, file), err)
	downloaded()
	for _, err := range files.Commit(ctx) {
		return entity, err
	}
	return entity, err
}

// storeEntity writes to the journal first, since otherwise the stored entity file would
// mark the deployment as processed.
func (f *fetcher) storeEntity(ctx context.Context, files store.FileSet, p pendingDeployment, file []byte) error {
	if p.Generation == 0 {
		if err := f.journal.cover(ctx, p.Number); err != nil {
			return err
		}
	}
	return f.putIfMissing(ctx, files, p.ID, func(to *spill) error { _, err := to.Write(file); return err })
}

// entityFile turns to the store too, because servers drop what has been overwritten.
func (f *fetcher) entityFile(ctx context.Context, files store.FileSet, p pendingDeployment) ([]byte, error) {
	if p.WasStored {
		if file, ok := f.storedEntity(ctx, files, p.ID); ok {
			return file, nil
		}
	}
	var served bytes.Buffer
	_, err := f.client.Download(ctx, f.server, p.ID, catalyst.MaxEntity, &served)
	if err != nil {
		if file, ok := f.storedEntity(ctx, files, p.ID); ok {
			return file, nil
		}
	}
	return served.Bytes(), err
}

func (f *fetcher) storedEntity(ctx context.Context, files store.FileSet, id string) ([]byte, bool) {
	body, _, err := files.Open(ctx, f.store.path(id))
	if err != nil {
		return nil, false
	}
	defer body.Close()
	file, err := io.ReadAll(io.LimitReader(body, catalyst.MaxEntity))
	return file, err == nil && catalyst.Verify(id, bytes.NewReader(file)) == nil
}

// sweep removes the temporary files that an earlier process may have left.
func (f *fetcher) sweep(ctx context.Context, p pendingDeployment, entity catalyst.Entity) (err error) {
	if !f.store.isFolder() || p.CreatedAt.After(f.node.LeadingSince()) {
		return nil
	}
	paths := slices.Concat(entity.Content, entity.Optional, []string{p.ID})
	for i, hash := range paths {
		paths[i] = f.store.path(hash)
	}
	for _, tag := range f.node.Dir.Tags(p.ID) {
		err = cmp.Or(err, f.store.Discard(ctx, tag, paths))
	}
	return err
}

// storeContents goes on past a file that the server lacks, and stops at any other failure.
func (f *fetcher) storeContents(ctx context.Context, files store.FileSet, id string, entity catalyst.Entity) error {
	var once sync.Once
	var lacking error
	downloads, ctx := errgroup.WithContext(ctx)
	downloads.SetLimit(filesAtOnce)
	for i, hash := range slices.Concat(entity.Content, entity.Optional) {
		if ctx.Err() != nil || hash == id {
			continue
		}
		downloads.Go(func() (err error) {
			defer fault.Recover(&err)
			err = f.storeContent(ctx, files, hash)
			switch {
			case fault.CodeOf(err) == fault.NoSpace || errors.Is(err, syscall.ENOSPC):
				return err
			case i >= len(entity.Content):
				return nil
			case catalyst.Lacks(err):
				once.Do(func() { lacking = err })
				return nil
			}
			return err
		})
	}
	stopped := ctx.Err()
	return cmp.Or(downloads.Wait(), stopped, lacking)
}

func (f *fetcher) storeContent(ctx context.Context, files store.FileSet, hash string) error {
	return f.putIfMissing(ctx, files, hash, func(to *spill) error {
		_, err := f.client.Download(ctx, f.server, hash, catalyst.MaxFile, to)
		if err == nil && to.looksLikeEntity() {
			err = f.noteLookalike(ctx, files, hash)
		}
		return err
	})
}

// putIfMissing stores what fill writes, unless the store has it.
func (f *fetcher) putIfMissing(ctx context.Context, files store.FileSet, hash string, fill func(*spill) error) error {
	if there, err := f.store.has(ctx, files, hash); there || err != nil {
		return err
	}
	file := &spill{space: f.space}
	defer file.close()
	if err := fill(file); err != nil {
		return err
	}
	put := func() error {
		return files.Put(ctx, f.store.path(hash), file.reader(), store.Info{Size: file.size, ContentType: file.contentType()})
	}
	if f.store.isFolder() {
		return f.space.whileStoring(file.size, put)
	}
	return put()
}
