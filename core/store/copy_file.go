package store

import (
	"cmp"
	"context"
	"errors"
	"syscall"

	"freshet/core/fault"
)

func (r *run) copyFile(ctx context.Context, file File) (outcome Outcome, err error) {
	defer fault.Recover(&err)
	if err := cmp.Or(ctx.Err(), check(r.From, "read", file.Path), check(r.To, "write", file.Target)); err != nil {
		return Outcome{}, err
	}
	// Bytes are measured where they cross the network.
	file.meter = &meter{ctx: ctx, limit: r.Limit, progress: r.Progress, size: file.Listed.Size, onRead: r.fromBucket || !r.toBucket}
	defer func() { file.meter.finish(err) }()
	outcome, err = r.attempt(ctx, file)
	if errors.Is(err, errChanged) || errors.Is(err, syscall.ESTALE) {
		if !file.Exact {
			file.Listed = Version{}
		}
		return r.attempt(ctx, file)
	}
	return outcome, err
}

// check finds a name that a store cannot hold before any work is done, and in a dry run.
func check(s Store, op, path string) error {
	if s, ok := s.(interface{ check(string) error }); ok {
		return failed(op, path, s.check(path))
	}
	return failed(op, path, CheckPath(path))
}

func (r *run) attempt(ctx context.Context, file File) (_ Outcome, err error) {
	if named := file.Listed.Modified.IsZero() && file.Listed.ETag == ""; named {
		info, err := r.from.Stat(ctx, file.Path)
		if err != nil {
			return Outcome{}, err
		}
		file.Listed = info.Version()
	}
	same, err := r.unchanged(ctx, file)
	if err != nil || same {
		return Outcome{Skipped: same, Size: file.Listed.Size}, err
	}
	file.meter.restart()
	if r.DryRun {
		return Outcome{Size: file.Listed.Size}, r.checkTransfer(ctx, file)
	}
	size, err := r.transfer(ctx, file)
	return Outcome{Size: size}, err
}

// checkTransfer returns the error that a transfer would meet for lack of a right.
func (r *run) checkTransfer(ctx context.Context, file File) error {
	if r.fromBucket {
		if _, err := r.from.Stat(ctx, file.Path); err != nil {
			return err
		}
	} else if body, _, err := r.from.Open(ctx, file.Path); err != nil {
		return err
	} else {
		body.Close()
	}
	err := r.to.CheckPut(ctx, file.Target)
	if file.Blocked && noFolder(err) {
		return nil // a real run deletes that file or link first
	}
	return err
}

func (r *run) transfer(ctx context.Context, file File) (int64, error) {
	from, _ := r.from.(bucketFileSet)
	to, _ := r.to.(bucketFileSet)
	if from.bucket == nil || to.bucket == nil || !to.reaches(from.bucket) || r.mustStream.Load() {
		return r.stream(ctx, file)
	}
	info, err := from.peek(ctx, file.Path, file.Target, file.Listed.Size)
	if err != nil {
		return 0, err
	}
	if info, err = r.stamped(file, info); err != nil {
		return 0, err
	}
	target, err := to.object(file.Target)
	if err == nil {
		err = target.copyFrom(ctx, from.bucket, file.Path, info)
	}
	if !refused(err) {
		return info.Size, failed("copy to", file.Target, err)
	}
	size, err := r.stream(ctx, file)
	if err == nil {
		r.mustStream.Store(true)
	}
	return size, err
}

// stamped marks an opened file's description with the version that is being copied.
func (r *run) stamped(file File, info Info) (Info, error) {
	if !file.accepts(info) {
		return info, failed("read", file.Path, errNotAsListed)
	}
	info.stamp, info.meter = r.stamps.of(file.Path, info.Version()), file.meter
	if r.fromBucket {
		// The listing's time can be finer than the reply's. If it is out of date,
		// the next sync compares the headers.
		info.sourceTime = sourceTimeOf(file.Listed.Modified)
	}
	return info, nil
}

func (r *run) stream(ctx context.Context, file File) (int64, error) {
	if r.toBucket && file.Listed.Size > partSize {
		uploads := file.meter.buffers().largeUploads
		if err := uploads.Acquire(ctx, 1); err != nil {
			return 0, err
		}
		defer uploads.Release(1)
	}
	body, info, err := r.from.Open(ctx, file.Path)
	if err != nil {
		return 0, err
	}
	defer body.Close()
	if info, err = r.stamped(file, info); err != nil {
		return 0, err
	}
	info.Modified = info.stamp.mtime(info.Modified)
	if file.meter.onRead {
		return info.Size, r.to.Put(ctx, file.Target, meteredReader{body, file.meter}, info)
	}
	return info.Size, r.to.Put(ctx, file.Target, body, info)
}
