package oneshot

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"freshet/core/cluster"
	"freshet/core/fault"
	"freshet/core/filesync"
	"freshet/core/jobs"
	"freshet/core/store"
)

const syncWorkers, syncBatchSize = 4, 500

// ErrIncomplete is the cause of a sync that copied everything, of a model that lacks files.
var ErrIncomplete = errors.New("the model is incomplete")

// Sync is what the user typed. It runs the server's own service, on a database that lasts as long as the sync.
type Sync struct {
	From, To       string
	Request        filesync.Request // without the stores and paths
	Backoff        time.Duration
	Stdout, Stderr io.Writer
}

// CheckFlags finds a wrong flag before any place is opened.
func (s Sync) CheckFlags() error { return withFlagNames(s.Request.CheckOptions()) }

// Run returns nil only if the sync succeeded.
func (s Sync) Run(ctx context.Context) error {
	from, fromPath, err := store.OpenTyped(s.From)
	if err != nil {
		return fmt.Errorf("FROM: %w", err)
	}
	to, toPath, err := store.OpenTyped(s.To)
	if err != nil {
		return fmt.Errorf("TO: %w", err)
	} else if to.Kind() == store.Directory && toPath != "" {
		return fmt.Errorf("TO: %s is a file, not a folder", s.To)
	}
	s.Request.Path, s.Request.DestinationPath = filesync.SpellPath(fromPath), strings.TrimSuffix(filesync.SpellPath(toPath), "/")+"/"

	dir, err := stateDir(from.Location(fromPath), to.Location(toPath))
	if err != nil {
		return err
	}
	if state, err := store.OpenFolder(dir); err == nil && store.Overlap(state.Location(""), from.Location(fromPath)) {
		s.Request.Exclude = append(s.Request.Exclude, filepath.Base(dir)) // a home folder holds this very database
	}
	node, err := cluster.Open(ctx, "", dir)
	if fault.CodeOf(err) == fault.Conflict {
		return errors.New("another freshet sync is running between the same two places")
	} else if err != nil {
		return err
	}
	defer node.Close()
	ended, err := s.runOn(ctx, node, filesync.Config{
		DataDir: dir, Stores: map[string]store.Store{"from": from, "to": to}, Source: "from", Destination: "to",
		BatchSize: syncBatchSize, MaxConcurrency: 1, Workers: syncWorkers, Backoff: s.Backoff, Keep: 365 * 24 * time.Hour,
	})
	if ended {
		err = cmp.Or(err, os.RemoveAll(dir))
	}
	return withFlagNames(err)
}

// stateDir is the same for each sync between two places. It stays after a kill, so that the next
// run learns which temporary files to remove. Its lock keeps two runs apart.
func stateDir(from, to string) (string, error) {
	name := fmt.Sprintf("sync-%.12x", sha256.Sum256([]byte(from+" "+to)))
	if cache, err := os.UserCacheDir(); err == nil && os.MkdirAll(filepath.Join(cache, "freshet"), 0o700) == nil {
		return filepath.Join(cache, "freshet", name), nil
	}
	return os.MkdirTemp("", "freshet-sync-") // a service's user may have no home
}

// runOn also reports whether the database has nothing left to tell a later run.
func (s Sync) runOn(ctx context.Context, node *cluster.Node, cfg filesync.Config) (ended bool, err error) {
	log := slog.New(slog.NewTextHandler(s.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	runner, err := jobs.New(ctx, node, log)
	if err != nil {
		return false, err
	}
	service, err := filesync.New(cfg, node.DB, runner, log)
	if err != nil {
		return false, err
	}
	killed, err := service.Active(ctx)
	for i := 0; i < len(killed) && err == nil; i++ {
		_, err = service.Cancel(ctx, killed[i].ID)
	}
	if err != nil {
		return false, err
	}
	// The workers outlive an interrupt, to remove their temporary files.
	working, stop := context.WithCancel(context.WithoutCancel(ctx))
	parts, working := errgroup.WithContext(working)
	parts.Go(func() error { return runner.Run(working) })
	j, err := s.await(ctx, working, service)
	if err == nil {
		err = s.report(working, service, j)
	}
	ended = service.AwaitWorkers(working) == nil
	stop()
	return ended, cmp.Or(parts.Wait(), err)
}

// await starts the job and returns it once it has ended. An interrupt cancels it.
func (s Sync) await(interrupt, ctx context.Context, service *filesync.Service) (filesync.Job, error) {
	if err := service.AwaitWorkers(ctx); err != nil { // of a run that was killed
		return filesync.Job{}, err
	}
	j, err := service.Start(ctx, s.Request)
	if err != nil {
		return j, err
	}
	defer showProgress(ctx, s.Stderr, func() (filesync.Job, error) { return service.Get(ctx, j.ID) })()
	defer context.AfterFunc(interrupt, func() { _, _ = service.Cancel(ctx, j.ID) })() // if it fails, a second signal ends the process
	return service.Await(ctx, j.ID)
}

var flagNames = strings.NewReplacer(
	"destinationPath: ", "TO: ", "path: ", "FROM: ", "maxDelete: ", "--max-delete: ", "set maxDelete", "set --max-delete",
	"bandwidthLimit: ", "--bandwidth-limit: ", "include: ", "--include: ", "exclude: ", "--exclude: ", "then retry", "then run it again",
)

// withFlagNames rewords an error that names the API's fields.
func withFlagNames(err error) error {
	if err == nil || errors.Is(err, ErrIncomplete) {
		return err
	}
	return errors.New(printable(flagNames.Replace(err.Error())))
}
