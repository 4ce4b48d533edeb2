package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/sync/semaphore"

	"freshet/core/fault"
)

const (
	directoryWorkers = 4
	bucketWorkers    = 32
	// Workers in a directory take neighbouring files together, so that they do
	// not queue for the lock of one folder.
	maxStride = 64
)

// largeUploads keeps the sources of multipart uploads from lying open and idle
// while they wait for the buffer budget.
var largeUploads = semaphore.NewWeighted(4)

// Copy copies files from one store to another, skipping those that are unchanged.
type Copy struct {
	From, To Store
	Tag      string // of the file set
	DryRun   bool
	// Fresh says that the destination was empty when the job began, so that it
	// need not be asked about each file.
	Fresh bool
}

// File is a path in the source, and its place in the destination.
type File struct {
	Path, Target string
	Listed       Info // zero if the file was named, not listed
	// Exact refuses a version other than the listed one.
	Exact bool
}

// accepts takes the file as it was found on opening it.
func (f File) accepts(found Info) bool {
	if !f.Exact {
		return true
	}
	if f.Listed.Changed.IsZero() {
		return found.ETag == f.Listed.ETag || found.ETag == "" || f.Listed.ETag == ""
	}
	return found.Size == f.Listed.Size && found.Modified.Equal(f.Listed.Modified)
}

// Outcome is what became of a File. With no Err, it is in the destination for good.
type Outcome struct {
	Skipped bool
	Size    int64
	Err     error
}

// Run copies the files as one file set and returns their outcomes in order. When ctx
// ends it stops soon, and leaves nothing half done.
func (c Copy) Run(ctx context.Context, files []File) []Outcome {
	outcomes := make([]Outcome, len(files))
	r, err := c.begin(ctx)
	if err != nil {
		for i := range outcomes {
			outcomes[i].Err = err
		}
		return outcomes
	}
	defer r.from.Close()
	defer r.to.Close()

	repeats := repeatedTargets(files)
	r.copyAll(ctx, files, repeats, outcomes)
	failures := r.to.Commit(ctx)
	for i, file := range files {
		if first, repeated := repeats[i]; repeated && files[first].Path == file.Path {
			outcomes[i] = outcomes[first]
		} else if repeated {
			outcomes[i].Err = fmt.Errorf("%s is already the destination of %s", file.Target, files[first].Path)
		} else if err := failures[file.Target]; err != nil {
			outcomes[i] = Outcome{Err: err}
		}
	}
	return outcomes
}

// repeatedTargets maps the index of a file to that of an earlier one with its target.
func repeatedTargets(files []File) map[int]int {
	firsts, repeats := make(map[string]int, len(files)), map[int]int{}
	for i, file := range files {
		if first, ok := firsts[file.Target]; ok {
			repeats[i] = first
		} else {
			firsts[file.Target] = i
		}
	}
	return repeats
}

// run is one call of Copy.Run.
type run struct {
	Copy
	from, to             FileSet
	origin               string
	fromBucket, toBucket bool
	mustStream           atomic.Bool // the server refused to copy
}

func (c Copy) begin(ctx context.Context) (r *run, err error) {
	r = &run{Copy: c, origin: c.From.Location("")}
	r.fromBucket, r.toBucket = c.From.Kind() == Bucket, c.To.Kind() == Bucket
	if r.from, err = c.From.Begin(ctx, c.Tag); err != nil {
		return nil, err
	}
	if r.to, err = c.To.Begin(ctx, c.Tag); err != nil {
		r.from.Close()
		return nil, err
	}
	return r, nil
}

func (r *run) copyAll(ctx context.Context, files []File, repeats map[int]int, outcomes []Outcome) {
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	r.spread(len(files), func(i int) {
		if _, repeated := repeats[i]; repeated {
			return
		}
		outcome, err := r.copyFile(ctx, files[i])
		if err != nil && ctx.Err() != nil {
			outcome = Outcome{Err: whyStopped(ctx)}
		} else if err != nil {
			outcome = Outcome{Err: err}
		}
		if unreachable(err) {
			// Each of the other files would wait through the same attempts.
			giveUp(&failure{text: "the batch stopped at " + err.Error(), transient: true, unreachable: true})
		}
		if DiskFull(err) {
			giveUp(err)
		}
		outcomes[i] = outcome
	})
}

func whyStopped(ctx context.Context) error {
	if cause := context.Cause(ctx); unreachable(cause) || DiskFull(cause) {
		return cause
	}
	return ctx.Err()
}

func (r *run) spread(count int, do func(i int)) {
	workers, stride := bucketWorkers, 1
	if !r.fromBucket && !r.toBucket {
		workers, stride = directoryWorkers, min(1+count/directoryWorkers/2, maxStride)
	}
	var next atomic.Int64
	var group sync.WaitGroup
	for range min(workers, count) {
		group.Go(func() {
			for end := 0; end < count; {
				end = int(next.Add(int64(stride)))
				for i := end - stride; i < min(end, count); i++ {
					do(i)
				}
			}
		})
	}
	group.Wait()
}

func (r *run) copyFile(ctx context.Context, file File) (outcome Outcome, err error) {
	defer fault.Recover(&err)
	if err := cmp.Or(ctx.Err(), check(r.From, "read", file.Path), check(r.To, "write", file.Target)); err != nil {
		return Outcome{}, err
	}
	outcome, err = r.attempt(ctx, file)
	if errors.Is(err, errChanged) || errors.Is(err, syscall.ESTALE) {
		if !file.Exact {
			file.Listed = Info{}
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
		if file.Listed, err = r.from.Stat(ctx, file.Path); err != nil {
			return Outcome{}, err
		}
	}
	same, err := r.unchanged(ctx, file)
	if err != nil || same || r.DryRun {
		return Outcome{Skipped: same, Size: file.Listed.Size}, err
	}
	size, err := r.transfer(ctx, file)
	return Outcome{Size: size}, err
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
	info.stamp = r.stampOf(file.Path, info)
	if r.fromBucket {
		// The listing's time can be finer than the reply's. If it is out of date,
		// the next sync compares the headers.
		info.sourceTime = sourceTimeOf(file.Listed.Modified)
	}
	return info, nil
}

func (r *run) stream(ctx context.Context, file File) (int64, error) {
	if r.toBucket && file.Listed.Size > partSize {
		if err := largeUploads.Acquire(ctx, 1); err != nil {
			return 0, err
		}
		defer largeUploads.Release(1)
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
	return info.Size, r.to.Put(ctx, file.Target, body, info)
}
