package syncjob

import (
	"context"
	"time"

	"freshet/core/db"
	"freshet/core/store"
)

// Action is what a Change does.
type Action string

// The actions.
const (
	Copy       Action = "copy" // recorded only by a dry run
	Delete     Action = "delete"
	MakeFolder Action = "folder"
)

// Change is one thing that a job does at its destination, or that a dry run would do.
type Change struct {
	Action            Action
	Number            int64 // among those of its action. A folder's deletion has a lower one than those in it
	Path              string
	Type              store.EntryType
	Size, SharedInode int64
	Modified, Changed int64 // Unix nanoseconds
	InTheWay          bool  // of a file that is to be copied
	Done              bool
}

// Entry returns what a deletion found in the destination.
func (c Change) Entry() store.Entry {
	info := store.Info{Size: c.Size, Modified: time.Unix(0, c.Modified), Changed: time.Unix(0, c.Changed)}
	return store.Entry{Path: c.Path, Type: c.Type, Info: info, SharedInode: c.SharedInode}
}

// IsFile reports whether the change counts among a job's files.
func (c Change) IsFile() bool { return c.Type != store.Folder && c.Type != store.TempFile }

// SelectChanges reads each Change of the job whose number is $1.
const SelectChanges = `SELECT action, number, path, type, size, modified, changed, shared_inode, in_the_way, done FROM sync_changes WHERE sync = $1`

// AddChanges records changes that are yet to be done.
func AddChanges(ctx context.Context, tx *db.Tx, j Job, changes []Change) error {
	rows := make([][]any, len(changes))
	for i, c := range changes {
		rows[i] = []any{j.Number, c.Action, c.Number, []byte(c.Path), c.Type, c.Size, c.Modified, c.Changed, c.SharedInode, c.InTheWay}
	}
	return tx.Insert(ctx, `sync_changes (sync, action, number, path, type, size, modified, changed, shared_inode, in_the_way)`, rows, "")
}
