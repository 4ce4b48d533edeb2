package realtimeosm

import (
	"context"
	"errors"
	"io"
	"os"

	"freshet/core/cluster"
	"freshet/core/db"
	"freshet/core/fault"
)

// Import is one run of the command. It may run beside a server, and again.
type Import struct {
	File                 string
	DryRun               bool
	DatabaseURL, DataDir string
	IndexURL, UserAgent  string
	Report               io.Writer
}

var errDryRun = errors.New("a dry run commits nothing")

// Run takes all that it can in one transaction, and fails afterwards if it had to leave something out.
func (i Import) Run(ctx context.Context) error {
	from, err := readOld(ctx, i.File)
	if err != nil {
		return err
	}
	outlines, tasks := newOutlines(ctx, i.IndexURL, i.UserAgent), make([]task, len(from.tasks))
	for n, t := range from.tasks {
		tasks[n].oldTask = t
		tasks[n].coverage, tasks[n].err = outlines.of(t.Coverage)
	}
	to, done, err := i.open(ctx)
	if err != nil {
		return err
	}
	defer done()
	var r *run
	err = to.Tx(ctx, func(tx *db.Tx) error {
		r = &run{tx: tx, dryRun: i.DryRun, owners: map[string]int64{}, refused: map[string]bool{}}
		if err := r.takeAll(ctx, from, tasks); err != nil || !i.DryRun {
			return err
		}
		return errDryRun
	})
	if err != nil && !errors.Is(err, errDryRun) {
		return err
	}
	return r.report(i.Report)
}

// open returns the database to fill. A dry run makes none that would stay, and migrates none.
func (i Import) open(ctx context.Context) (database *db.DB, done func(), err error) {
	database, err = db.OpenBeside(ctx, i.DatabaseURL, i.DataDir)
	if code := fault.CodeOf(err); code != fault.NotFound && code != fault.Conflict {
		return database, func() { _ = database.Close() }, err
	} else if i.DryRun && code == fault.Conflict {
		return nil, nil, fault.New(fault.Conflict, "a dry run needs a database that this Freshet has served once")
	}
	dir, remove := i.DataDir, func() {}
	if i.DryRun {
		if dir, err = os.MkdirTemp("", "freshet-import-"); err != nil {
			return nil, nil, err
		}
		remove = func() { _ = os.RemoveAll(dir) }
	}
	node, err := cluster.Open(ctx, i.DatabaseURL, dir)
	if err != nil {
		remove()
		return nil, nil, err
	}
	return node.DB, func() { _ = node.Close(); remove() }, nil
}
