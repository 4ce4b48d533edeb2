package store

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"
)

// Copy copies files from one store to another, skipping those that are unchanged.
type Copy struct {
	From, To Store
	Tag      string // of the file set
	DryRun   bool   // writes nothing, and finds out what could not be read or written
	Verify   bool   // a file is skipped only once its bytes have been compared
	Limit    *Limit
	Progress *Progress // may be nil
	// Fresh says that the destination was empty when the job began, so that it
	// need not be asked about each file.
	Fresh bool
}

// File is a path in the source, and its place in the destination.
type File struct {
	Path, Target string
	Listed       Version // zero if the file was named, not listed
	// Exact refuses a version other than the listed one.
	Exact bool

	// What an inventory of the destination found at Target, which spares a lookup.
	There  Version
	Absent bool
	// Blocked says that something is in the way, which would be removed first in a real run.
	Blocked bool

	meter *meter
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

// Outcome is what became of a file that was to be copied or removed. With no Err, that holds for good.
type Outcome struct {
	Skipped bool
	Size    int64
	Err     error
}

func failAll(outcomes []Outcome, err error) []Outcome {
	for i := range outcomes {
		outcomes[i].Err = err
	}
	return outcomes
}

// Run copies the files as one file set and returns their outcomes in order. When ctx
// ends it stops soon, and leaves nothing half done.
func (c Copy) Run(ctx context.Context, files []File) []Outcome {
	outcomes := make([]Outcome, len(files))
	r, err := c.begin(ctx)
	if err != nil {
		return failAll(outcomes, err)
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
	stamps               Stamps
	fromBucket, toBucket bool
	mustStream           atomic.Bool // the server refused to copy
}

func (c Copy) begin(ctx context.Context) (r *run, err error) {
	c.Progress = cmp.Or(c.Progress, new(Progress))
	r = &run{Copy: c, stamps: StampsOf(c.From)}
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
	if r.fromBucket || r.toBucket {
		inStrides(count, bucketWorkers, 1, each(do))
	} else {
		spreadOverFolders(count, each(do))
	}
}
