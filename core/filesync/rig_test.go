package filesync

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"freshet/core/cluster"
	"freshet/core/cluster/clustertest"
	"freshet/core/db"
	"freshet/core/jobmanager"
	"freshet/core/jobs"
	"freshet/core/store"
	"freshet/core/testenv"
)

// rig is a service between the folders "in" and "out".
type rig struct {
	*testing.T
	*Service
	in, out string
	runner  *jobs.Runner
	client  *jobmanager.Client                           // of the Job Manager, if there is one
	onPut   func(ctx context.Context, path string) error // set before run
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func each(t *testing.T, test func(*rig), configure ...func(*Config)) {
	t.Parallel()
	clustertest.Each(t, func(t *testing.T, node *cluster.Node) {
		database := node.DB
		r := &rig{T: t, in: t.TempDir(), out: t.TempDir(), onPut: func(context.Context, string) error { return nil }}
		cfg := Config{
			DataDir: t.TempDir(), Source: "in", Destination: "out", BatchSize: 2, MaxConcurrency: 2, Workers: 2, Backoff: time.Millisecond, Keep: time.Hour,
			Stores: map[string]store.Store{"in": must(store.Open(store.Spec{URL: r.in})), "out": faulty{must(store.Open(store.Spec{URL: r.out})), r}},
		}
		for _, change := range configure {
			change(&cfg)
		}
		log := slog.New(slog.NewTextHandler(t.Output(), nil))
		r.runner = must(jobs.New(t.Context(), node, log))
		r.Service = must(New(cfg, database, r.runner, log))
		r.client = jobmanager.New(cfg.Manager.URL)
		test(r)
	})
}

// faulty has the write errors that a local disk cannot be made to give.
type faulty struct {
	store.Store
	rig *rig
}

type faultyFileSet struct {
	store.FileSet
	rig *rig
}

func (f faulty) Begin(ctx context.Context, tag string) (store.FileSet, error) {
	files, err := f.Store.Begin(ctx, tag)
	return faultyFileSet{files, f.rig}, err
}

func (b faultyFileSet) Put(ctx context.Context, path string, body io.Reader, info store.Info) error {
	if err := b.rig.onPut(ctx, path); err != nil {
		return err
	}
	return b.FileSet.Put(ctx, path, body, info)
}

// run starts the background work.
func (r *rig) run() {
	done := make(chan error)
	go func() { done <- r.runner.Run(r.Context()) }()
	r.Cleanup(func() { must(0, <-done) })
}

func (r *rig) write(path, content string) { writeFile(filepath.Join(r.in, path), content) }

// plant writes files straight into the destination.
func (r *rig) plant(paths ...string) {
	for _, path := range paths {
		writeFile(filepath.Join(r.out, path), "old")
	}
}

func writeFile(path, content string) {
	must(0, os.MkdirAll(filepath.Dir(path), 0o755))
	must(0, os.WriteFile(path, []byte(content), 0o644))
}

// fill writes so many files of 3 bytes.
func (r *rig) fill(folder string, files int) {
	for i := range files {
		r.write(fmt.Sprintf("%s/%03d", folder, i), "abc")
	}
}

func (r *rig) await(j Job, wanted func(Job) bool) Job {
	r.Helper()
	testenv.Eventually(r.T, func() string {
		j = must(r.Get(r.Context(), j.ID))
		return testenv.Unless(wanted(j), "the job is still %+v", j)
	})
	return j
}

// expect waits for the end, and checks "status copied+skipped+failed/total".
func (r *rig) expect(j Job, want string) Job {
	r.Helper()
	j = r.await(j, func(j Job) bool { return !j.Active() })
	if got := fmt.Sprintf("%s %d+%d+%d/%d", j.Status, j.Files.Copied, j.Files.Skipped, j.Files.Failed, j.Files.Total); got != want {
		r.Fatalf("got %s (%s), want %s", got, j.Reason, want)
	}
	return j
}

func (r *rig) start(request Request) Job { return must(r.Start(r.Context(), request)) }

func (r *rig) failures(j Job) []Failure { return must(r.Failures(r.Context(), j, db.Page{Limit: 100})) }

func (r *rig) expectFiles(want ...string) {
	r.Helper()
	var got []string
	must(0, fs.WalkDir(os.DirFS(r.out), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			got = append(got, path)
		}
		return err
	}))
	if !slices.Equal(got, want) {
		r.Errorf("the destination has %q, want %q", got, want)
	}
}
