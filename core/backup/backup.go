// Package backup copies an install: into a backup, out of one, or from SQLite to Postgres.
package backup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"freshet/core/auth"
	"freshet/core/cluster"
	"freshet/core/db"
	"freshet/core/disk"
	"freshet/core/extract"
	"freshet/core/jobs"
	"freshet/core/ledger"
	"freshet/core/settings"
)

const manifestFile, formatVersion = "backup.json", 2

// manifest is written last, so a folder without it is no backup.
type manifest struct {
	Version int       `json:"version"`
	Taken   time.Time `json:"taken"`
}

// Install is a database and a data folder. With no URL, the database is SQLite in that folder.
type Install struct{ DatabaseURL, DataDir string }

// Take copies the state of one moment to a new folder, whatever the server does meanwhile.
func Take(ctx context.Context, install Install, folder string) error {
	from, err := db.OpenBeside(ctx, install.DatabaseURL, install.DataDir)
	if err != nil {
		return err
	}
	defer from.Close()
	if err := os.Mkdir(folder, 0o700); err != nil {
		return fmt.Errorf("a backup needs a new folder: %w", err)
	}
	m := manifest{formatVersion, time.Now().UTC()}
	err = transfer(ctx, from, install.DataDir, Install{DataDir: folder}, nil)
	if err == nil {
		err = disk.Write(filepath.Join(folder, manifestFile), func(file *os.File) error { return json.NewEncoder(file).Encode(m) })
	}
	if err != nil {
		return errors.Join(err, os.RemoveAll(folder))
	}
	return nil
}

// Restored says what a restore brought back.
type Restored struct {
	Taken     time.Time
	Suspended auth.Suspended
	HasToken  bool
}

func (r Restored) String() string {
	text := "Restored the state of " + r.Taken.Format(time.RFC3339)
	if r.Suspended.Any() {
		text += "\n" + r.Suspended.String() + " are suspended, since some may have been revoked after that. Look them over at /users, and reinstate them there."
	}
	if r.HasToken {
		text += "\nThe admin token is the one of that time. If it was replaced since, run rotate-token."
	}
	return text
}

// Restore fills an unused install from a backup.
func Restore(ctx context.Context, folder string, to Install) (r Restored, err error) {
	var m manifest
	text, err := os.ReadFile(filepath.Join(folder, manifestFile))
	if err != nil || json.Unmarshal(text, &m) != nil {
		return r, fmt.Errorf("%s is not a whole backup: it has no readable %s", folder, manifestFile)
	} else if m.Version > formatVersion {
		return r, fmt.Errorf("%s was made by a newer Freshet; upgrade first", folder)
	}
	// An older backup needs migrating, so a copy is opened and the backup stays as it is.
	scratch, err := os.MkdirTemp("", "freshet-restore-")
	if err != nil {
		return r, err
	}
	defer os.RemoveAll(scratch)
	from, err := db.OpenCopy(ctx, folder, scratch)
	if err != nil {
		return r, err
	}
	defer from.Close()
	began := time.Now()
	_, noToken := os.Stat(filepath.Join(folder, auth.TokenFile))
	r = Restored{Taken: m.Taken, HasToken: noToken == nil}
	err = transfer(ctx, from, folder, to, func(tx *db.Tx) (err error) {
		if from.OpenedSchema() < ledger.JournalSchema {
			if err := ledger.DistrustStore(ctx, tx, m.Taken, began); err != nil {
				return err
			}
		}
		if r.Suspended, err = auth.Suspend(ctx, tx); err != nil {
			return err
		}
		if _, err := auth.AddEntry(ctx, tx, auth.Caller{Via: auth.ViaCommandLine}.Did("restore the state of "+m.Taken.Format(time.RFC3339), auth.Done)); err != nil {
			return err
		}
		return extract.SkipLostNumbers(ctx, tx)
	})
	return r, err
}

// MoveToPostgres copies the SQLite database in the install's data folder to its empty Postgres
// one. It holds the folder meanwhile, so that no server can change what has been copied.
func MoveToPostgres(ctx context.Context, install Install) error {
	if install.DatabaseURL == "" {
		return errors.New("--database-url must name the Postgres database to move to")
	}
	if err := db.MustExist(install.DataDir); err != nil {
		return err
	}
	from, err := cluster.Open(ctx, "", install.DataDir)
	if err != nil {
		return err
	}
	defer from.Close()
	scratch, err := os.MkdirTemp("", "freshet-move-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	return transfer(ctx, from.DB, "", Install{install.DatabaseURL, scratch}, nil)
}

// transfer copies a database, and the files in fromDir unless that is empty. The new
// database gets all of it or nothing, and only once the files are on disk. Unless it is nil,
// adjust runs last in the same transaction.
func transfer(ctx context.Context, from *db.DB, fromDir string, to Install, adjust func(*db.Tx) error) error {
	target, err := cluster.Open(ctx, to.DatabaseURL, to.DataDir)
	if err != nil {
		return err
	}
	defer target.Close()
	runner, err := jobs.New(ctx, target, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	return target.DB.Tx(ctx, func(tx *db.Tx) error {
		return from.Snapshot(ctx, func(snapshot *db.Tx) error {
			err := db.MustBeUnused(ctx, tx)
			if err == nil && fromDir != "" {
				err = copyFiles(ctx, from, snapshot, fromDir, to.DataDir)
			}
			if err == nil {
				err = db.Copy(ctx, snapshot, tx)
			}
			if err == nil {
				err = runner.Receive(ctx, snapshot, tx)
			}
			if err == nil && adjust != nil {
				err = adjust(tx)
			}
			return err
		})
	})
}

func copyFiles(ctx context.Context, live *db.DB, snapshot *db.Tx, from, to string) error {
	defer disk.Flush()
	moment := time.Now()
	if err := extract.CopyFiles(ctx, live, snapshot, from, to); err != nil {
		return err
	}
	// An entity stored after the snapshot is left out: with no row, it would count as processed.
	err := fs.WalkDir(os.DirFS(from), settings.Content, func(path string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = entry.Info()
		}
		if err == nil && info.Mode().IsRegular() && !info.ModTime().After(moment) && filepath.Ext(path) != ".tmp" {
			err = errors.Join(ctx.Err(), disk.CopyIfThere(filepath.Join(from, path), filepath.Join(to, path)))
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
	return errors.Join(err, disk.CopyIfThere(filepath.Join(from, auth.TokenFile), filepath.Join(to, auth.TokenFile)))
}
