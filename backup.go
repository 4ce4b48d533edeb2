package main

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

	"github.com/alecthomas/kong"

	"freshet/core/cluster"
	"freshet/core/db"
	"freshet/core/disk"
	"freshet/core/extract"
	"freshet/core/jobs"
	"freshet/core/ledger"
)

const (
	manifestFile  = "backup.json"
	backupVersion = 1
	contentFolder = "content" // the ledger's store, unless another is set
)

// manifest is written last, so a folder without it is no backup.
type manifest struct {
	Version int       `json:"version"`
	Taken   time.Time `json:"taken"`
}

// install is a database and a data folder.
type install struct{ databaseURL, dir string }

type backupCommand struct {
	Folder string `arg:"" type:"folder" help:"New folder to put it in."`

	StorageConfig `embed:"" group:"Storage"`
}

// Run copies the state of one moment, whatever the server does meanwhile.
func (c *backupCommand) Run(ctx context.Context, command *kong.Context) error {
	from, err := db.OpenBeside(ctx, c.DatabaseURL, c.DataDir)
	if err != nil {
		return err
	}
	defer from.Close()
	if err := os.Mkdir(c.Folder, 0o700); err != nil {
		return fmt.Errorf("a backup needs a new folder: %w", err)
	}
	m := manifest{backupVersion, time.Now().UTC()}
	err = transfer(ctx, from, c.DataDir, install{"", c.Folder}, func(*db.Tx) error { return nil })
	if err == nil {
		err = disk.Write(filepath.Join(c.Folder, manifestFile), func(file *os.File) error { return json.NewEncoder(file).Encode(m) })
	}
	if err != nil {
		return errors.Join(err, os.RemoveAll(c.Folder))
	}
	fmt.Fprintln(command.Stdout, "The backup is in", c.Folder)
	return nil
}

type restoreCommand struct {
	Folder string `arg:"" type:"folder" help:"Folder that backup made."`

	StorageConfig `embed:"" group:"Storage"`
}

// Run fills an unused database and data folder.
func (c *restoreCommand) Run(ctx context.Context, command *kong.Context) error {
	var m manifest
	text, err := os.ReadFile(filepath.Join(c.Folder, manifestFile))
	if err != nil || json.Unmarshal(text, &m) != nil {
		return fmt.Errorf("%s is not a whole backup: it has no readable %s", c.Folder, manifestFile)
	} else if m.Version > backupVersion {
		return fmt.Errorf("%s was made by a newer Freshet; upgrade first", c.Folder)
	}
	// An older backup needs migrating, so a copy is opened and the backup stays as it is.
	scratch, err := os.MkdirTemp("", "freshet-restore-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	from, err := db.OpenCopy(ctx, c.Folder, scratch)
	if err != nil {
		return err
	}
	defer from.Close()
	began := time.Now()
	err = transfer(ctx, from, c.Folder, install{c.DatabaseURL, c.DataDir}, func(tx *db.Tx) error {
		if from.OpenedSchema() < ledger.JournalSchema {
			if err := ledger.DistrustStore(ctx, tx, m.Taken, began); err != nil {
				return err
			}
		}
		return extract.SkipLostNumbers(ctx, tx)
	})
	if err == nil {
		fmt.Fprintln(command.Stdout, "Restored the state of", m.Taken.Format(time.RFC3339))
	}
	return err
}

type moveCommand struct {
	StorageConfig `embed:"" group:"Storage"`
}

// Run holds the data folder meanwhile, so that no server can change what has been copied.
func (c *moveCommand) Run(ctx context.Context, command *kong.Context) error {
	if c.DatabaseURL == "" {
		return errors.New("--database-url must name the Postgres database to move to")
	}
	if err := db.MustExist(c.DataDir); err != nil {
		return err
	}
	from, err := cluster.Open(ctx, "", c.DataDir)
	if err != nil {
		return err
	}
	defer from.Close()
	scratch, err := os.MkdirTemp("", "freshet-move-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if err := transfer(ctx, from.DB, "", install{c.DatabaseURL, scratch}, func(*db.Tx) error { return nil }); err != nil {
		return err
	}
	fmt.Fprintln(command.Stdout, "Moved. Serve with the same --data-dir and --database-url; the SQLite file is left as it was.")
	return nil
}

// transfer copies a database, and the files in fromDir unless that is empty. The new
// database gets all of it or nothing, and only once the files are on disk.
func transfer(ctx context.Context, from *db.DB, fromDir string, to install, adjust func(*db.Tx) error) error {
	target, err := cluster.Open(ctx, to.databaseURL, to.dir)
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
				err = copyFiles(ctx, snapshot, fromDir, to.dir)
			}
			if err == nil {
				err = db.Copy(ctx, snapshot, tx)
			}
			if err == nil {
				err = runner.Receive(ctx, snapshot, tx)
			}
			if err == nil {
				err = adjust(tx)
			}
			return err
		})
	})
}

func copyFiles(ctx context.Context, snapshot *db.Tx, from, to string) error {
	defer disk.Flush()
	moment := time.Now()
	if err := extract.CopyFiles(ctx, snapshot, from, to); err != nil {
		return err
	}
	// A later entity would have no row, and so be taken as processed.
	err := fs.WalkDir(os.DirFS(from), contentFolder, func(path string, entry fs.DirEntry, err error) error {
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
	return errors.Join(err, disk.CopyIfThere(filepath.Join(from, tokenFile), filepath.Join(to, tokenFile)))
}
