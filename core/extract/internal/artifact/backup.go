package artifact

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"

	"freshet/core/db"
	"freshet/core/disk"
	"freshet/core/fault"
)

// CopyFiles copies the current version and the history of each extract in a snapshot of
// a database to another data folder. The extracts may be updated meanwhile.
func CopyFiles(ctx context.Context, live *db.DB, snapshot *db.Tx, fromDir, toDir string) error {
	from, to := newStore(Config{Space: disk.Space{Dir: fromDir}, Drafts: toDir}, live, slog.Default()), foldersIn(toDir)
	ids, err := db.All[int64](ctx, snapshot, `SELECT DISTINCT task_id FROM task_versions`)
	for _, id := range ids {
		if err == nil {
			err = copyExtract(ctx, snapshot, from, to, id)
		}
	}
	return err
}

func copyExtract(ctx context.Context, snapshot *db.Tx, from *Store, to *folders, id int64) error {
	versions, err := db.All[Version](ctx, snapshot, selectVersions+` ORDER BY v.number DESC`, id)
	if err != nil {
		return err
	}
	for _, v := range versions {
		for _, name := range v.historyFiles() {
			if err := errors.Join(ctx.Err(), disk.CopyIfThere(from.path(id, name), to.path(id, name))); err != nil {
				return err
			}
		}
	}
	if versions[0].Encoding != CurrentEncoding {
		return nil
	}
	file, err := from.Open(ctx, id, versions[0].Number)
	if err == nil {
		defer from.recent.hasRoom(0)
		defer from.older.hasRoom(0)
		defer file.Close()
		err = repack(file.content, from.cfg.Drafts, to.path(id))
	}
	if IsLost(err) || fault.CodeOf(err) == fault.NotFound { // it is cut again
		return nil
	}
	return err
}

// repack writes a version's blocks to packs of their own.
func repack(c *content, drafts, folder string) error {
	w := newPackWriter(drafts, c.manifest.Version, c)
	defer w.discard()
	w.manifest.Header, w.manifest.Blocks = c.manifest.Header, slices.Clone(c.manifest.Blocks)
	if err := w.copyBlocks(func(block) bool { return true }); err != nil {
		return err
	}
	// The base's packs are all unused, but may have the names of the new ones.
	for i := range c.packs {
		w.manifest.Packs[i].Name = ""
	}
	packs, err := w.finish()
	if err = cmp.Or(err, disk.MakeDir(folder)); err != nil {
		return err
	}
	return disk.KeepAll(folder, packs)
}
