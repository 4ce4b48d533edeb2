package listing

import (
	"time"

	"freshet/core/store"
)

// File is an entry of a listing, as spools and batches store it.
type File struct {
	Path              string
	Size              int64
	Modified, Changed int64 // Unix nanoseconds; 0 if the store has none
	ETag              string
	Problem           string // see store.Entry
	Named             bool   // by the request, so nothing but its path is known
	FailedIn          int64  // the generation of its job in which it last failed
	Level             int64  // 0, or for a tileset more than that of any file it names
	Type              store.EntryType
	SharedInode       int64 // see store.Entry

	// What a mirror found at the file's place in the destination.
	Absent  bool
	Blocked bool // a folder is there, a file in the place of a folder above it, or itself in another letter case
	There   Version
}

// Version tells one content of a file from another.
type Version struct {
	Size, Modified int64
	ETag           string
}

// Stored returns the version as a store describes it.
func (v Version) Stored() store.Version {
	return store.Version{Size: v.Size, Modified: fromNanos(v.Modified), ETag: v.ETag}
}

func fileOf(e store.Entry) File {
	return File{
		Path: e.Path, Type: e.Type, Size: e.Size, Modified: toNanos(e.Modified), Changed: toNanos(e.Changed),
		ETag: e.ETag, Problem: e.Problem, SharedInode: e.SharedInode,
	}
}

// EmptyFolder reports whether an entry of a source is one. All others count as files.
func (f File) EmptyFolder() bool { return f.Type == store.Folder && f.Problem == "" }

// Rank orders the copying: by level, and within one the blocked files last.
func (f File) Rank() int64 { return 2*f.Level + bit(f.Blocked) }

func bit(set bool) int64 {
	if set {
		return 1
	}
	return 0
}

// Listed returns what the listing said, unless the file has had reason to change.
func (f File) Listed() store.Version {
	if f.Named || f.FailedIn > 0 {
		return store.Version{}
	}
	return store.Version{Size: f.Size, Modified: fromNanos(f.Modified), Changed: fromNanos(f.Changed), ETag: f.ETag}
}

func toNanos(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixNano()
}

func fromNanos(n int64) time.Time {
	if n == 0 {
		return time.Time{}
	}
	return time.Unix(0, n)
}
