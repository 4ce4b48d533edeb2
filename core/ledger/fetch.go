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
	"freshet/core/fault"
	"freshet/core/store"
)

const filesAtOnce = 4

// hopeless is an error that no server and no later attempt can mend.
type hopeless struct{ error }

// fetch stores a deployment's files, and calls downloaded once it needs the
// server no more. It keeps what it could get, since another server may have the rest.
func (l *lane) fetch(ctx context.Context, p pending, downloaded func()) (catalyst.Entity, error) {
	batch, err := l.vault.begin(ctx, l.runner.Node.Dir.Tag(p.id))
	if err != nil {
		return catalyst.Entity{}, err
	}
	defer batch.Close()
	d := download{l, batch}
	file, err := d.entityFile(ctx, p)
	if err != nil {
		return catalyst.Entity{}, err
	}
	entity, err := catalyst.ParseEntity(file)
	if err != nil {
		return entity, hopeless{fmt.Errorf("the entity file: %w", err)}
	}
	if err := d.sweep(ctx, p, entity); err != nil {
		return entity, err
	}
	err = d.contents(ctx, p, entity)
	err = cmp.Or(d.keepEntity(ctx, p, file), err)
	downloaded()
	for _, failure := range batch.Commit(ctx) {
		return entity, failure
	}
	return entity, err
}

// download is one attempt at one deployment.
type download struct {
	*lane
	batch store.FileSet
}

// keepEntity stores the entity file, which without the journal would mark it as processed.
func (d download) keepEntity(ctx context.Context, p pending, file []byte) error {
	if p.round == 0 {
		if err := d.journal.cover(ctx, p.number); err != nil {
			return err
		}
	}
	return d.keep(ctx, p.id, func(to *spill) error { _, err := to.Write(file); return err })
}

// entityFile turns to the store too, because servers drop what has been overwritten.
func (d download) entityFile(ctx context.Context, p pending) ([]byte, error) {
	if p.wasStored {
		if file, ok := d.storedEntity(ctx, p.id); ok {
			return file, nil
		}
	}
	var served bytes.Buffer
	_, err := d.client.Download(ctx, d.server, p.id, catalyst.MaxEntity, &served)
	if err != nil {
		if file, ok := d.storedEntity(ctx, p.id); ok {
			return file, nil
		}
	}
	return served.Bytes(), err
}

func (d download) storedEntity(ctx context.Context, id string) ([]byte, bool) {
	body, _, err := d.batch.Open(ctx, d.vault.path(id))
	if err != nil {
		return nil, false
	}
	defer body.Close()
	file, err := io.ReadAll(io.LimitReader(body, catalyst.MaxEntity))
	return file, err == nil && catalyst.Verify(id, bytes.NewReader(file)) == nil
}

// sweep removes the temporary files that an earlier process may have left.
func (d download) sweep(ctx context.Context, p pending, entity catalyst.Entity) (err error) {
	if !d.vault.folder || p.claimed.After(d.runner.Node.LeadingSince()) {
		return nil
	}
	paths := slices.Concat(entity.Content, entity.Optional, []string{p.id})
	for i, hash := range paths {
		paths[i] = d.vault.path(hash)
	}
	for _, tag := range d.runner.Node.Dir.Tags(p.id) {
		err = cmp.Or(err, d.vault.Discard(ctx, tag, paths))
	}
	return err
}

// contents goes on past a file that the server lacks, and stops at any other failure.
func (d download) contents(ctx context.Context, p pending, entity catalyst.Entity) error {
	var once sync.Once
	var lacking error
	files, ctx := errgroup.WithContext(ctx)
	files.SetLimit(filesAtOnce)
	for i, hash := range slices.Concat(entity.Content, entity.Optional) {
		if ctx.Err() != nil || hash == p.id {
			continue
		}
		files.Go(func() (err error) {
			defer fault.Recover(&err)
			err = d.content(ctx, hash)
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
	return cmp.Or(files.Wait(), stopped, lacking)
}

func (d download) content(ctx context.Context, hash string) error {
	return d.keep(ctx, hash, func(to *spill) error {
		_, err := d.client.Download(ctx, d.server, hash, catalyst.MaxFile, to)
		if err == nil && to.looksLikeEntity() {
			err = d.noteLookalike(ctx, hash)
		}
		return err
	})
}

// keep stores what fill writes, unless the store has it.
func (d download) keep(ctx context.Context, hash string, fill func(*spill) error) error {
	if there, err := d.vault.has(ctx, d.batch, hash); there || err != nil {
		return err
	}
	file := &spill{open: d.scratch, space: d.space}
	defer file.close()
	if err := fill(file); err != nil {
		return err
	}
	put := func() error {
		return d.batch.Put(ctx, d.vault.path(hash), file.reader(), store.Info{Size: file.size, ContentType: file.contentType()})
	}
	if d.vault.folder {
		return d.space.whileStoring(file.size, put)
	}
	return put()
}
