// Package store keeps files in a directory or under a prefix of an S3 bucket.
//
// A path is relative to its store, has slashes between its segments, and is
// never cleaned: one that would leave the store, or that the store cannot hold
// as it is, is refused. A file appears whole or not at all, and outlasts a power
// cut once its file set has been committed.
//
// Errors are fit to show to an operator. One for a missing file or folder matches
// fs.ErrNotExist; a refusal, such as a 403, never does.
//
// A new kind of store implements Store and FileSet, and gets a Kind and a scheme in Open.
// Copy, the ledger's layout and a sync's modelType ask only whether a store is a Directory
// or a Bucket, so each use of Kind needs a look too.
package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"
)

// Kind says what keeps a store's files.
type Kind int

// The kinds of store.
const (
	Directory Kind = iota + 1
	Bucket
)

// Store is safe for concurrent use.
type Store interface {
	Kind() Kind

	// List visits every file and empty folder below a folder, or "" for the whole store,
	// in no order, one call at a time and in constant memory. A path that names a file
	// visits that file. It returns nil only if nothing was passed over without an Entry.
	List(ctx context.Context, folder string, visit func(Entry) error) error
	// Inventory is List for what is to be removed. It follows no link below the folder,
	// and also visits temporary files and every folder. A missing folder holds nothing.
	Inventory(ctx context.Context, folder string, visit func(Entry) error) error
	// Browse returns up to limit of a folder's own entries, sorted by name, and
	// whether there are more.
	Browse(ctx context.Context, folder string, limit int) (children []Child, more bool, err error)
	// Probe reports whether anything is stored below a folder. It fails if the
	// bucket is missing or may not be listed.
	Probe(ctx context.Context, folder string) (occupied bool, err error)
	// IgnoresCase reports whether names that differ only in letter case are one name
	// in a folder, or would be once it is made.
	IgnoresCase(ctx context.Context, folder string) (bool, error)
	// RemoveAll removes a folder, which may be missing but may not be "".
	RemoveAll(ctx context.Context, folder string) error
	// Remove removes entries of a folder's Inventory for good, in order, and returns their
	// outcomes. A directory skips a folder that is not empty, and a file that has changed.
	Remove(ctx context.Context, folder string, entries []Entry) []Outcome

	// Begin starts a file set. The tag, of up to 64 letters, digits and dashes, names
	// its temporary files, so no two file sets may share one.
	Begin(ctx context.Context, tag string) (FileSet, error)
	// Discard removes what a killed file set left while writing any of the paths.
	Discard(ctx context.Context, tag string, paths []string) error

	// URL names a path, with no credentials, and without touching the store.
	URL(path string) string
	// Location is URL with links resolved, so two stores that reach the same file
	// give the same one. A dead NFS server blocks it.
	Location(path string) string
}

// FileSet reads and writes files that are made durable together. All but Commit
// and Close are safe for concurrent use.
type FileSet interface {
	Stat(ctx context.Context, path string) (Info, error)
	// Open returns a regular file's bytes as they are stored. Reading fails
	// instead of ending if the file was cut short or changed meanwhile.
	Open(ctx context.Context, path string) (io.ReadCloser, Info, error)
	// Put writes info.Size bytes. The file may stay unseen until Commit.
	Put(ctx context.Context, path string, body io.Reader, info Info) error
	// CheckPut finds out whether Put would be allowed, and leaves nothing behind.
	CheckPut(ctx context.Context, path string) error
	// MakeFolder makes a folder and those above it. A bucket holds only files, and does nothing.
	MakeFolder(ctx context.Context, path string) error
	// Commit makes the files put so far visible and durable, but for those that
	// it returns with their errors.
	Commit(ctx context.Context) (failed map[string]error)
	// Close drops whatever has not been committed.
	Close() error
}

// Info describes a file.
type Info struct {
	Size     int64
	Modified time.Time
	Changed  time.Time // in a directory: when the content or the attributes last changed
	ETag     string    // in S3

	// Listings leave these empty.
	ContentType, ContentEncoding string

	// In S3:
	headers    headers
	stamp      stamp  // what the object was copied from, if we copied it
	sourceTime string // when that was last written, if it was an object too
	md5        string // of the content, in hex, if we wrote it in one part
	meter      *meter // of an upload, if it is measured as it is sent
}

// Version is the part of an Info that a listing gives, which tells one content from another.
type Version struct {
	Size              int64
	Modified, Changed time.Time
	ETag              string
}

// Version returns that part.
func (i Info) Version() Version { return Version{i.Size, i.Modified, i.Changed, i.ETag} }

func (v Version) info() Info {
	return Info{Size: v.Size, Modified: v.Modified, Changed: v.Changed, ETag: v.ETag}
}

// Entry is a file or a folder in a listing.
type Entry struct {
	Path string
	Type EntryType
	Info
	// Problem says why what is at Path cannot be copied, as for a FIFO, a link that
	// loops, dangles or leaves the store, or a folder that may not be read.
	Problem string
	// SharedInode is given by an inventory, for a file that has other hard links.
	SharedInode int64
}

// EntryType says what an Entry is. The numbers are stored.
type EntryType int64

// The types of entry. Only Inventory gives the last two.
const (
	RegularFile EntryType = iota
	Folder
	SpecialFile // such as a link or a FIFO
	TempFile    // of a file set, which may have been killed
)

// Child is a file or a folder directly inside a folder.
type Child struct {
	Name   string
	Folder bool
	Size   int64
}

const (
	maxNameBytes = 255  // of one segment in a directory
	maxPathBytes = 4096 // of a path in a directory
	maxKeyBytes  = 1024 // of a key in S3, with the store's prefix
)

// CheckPath refuses a path that no store could take.
func CheckPath(path string) error {
	switch {
	case path == "":
		return errors.New("the path is empty")
	case path[0] == '/':
		return errors.New("the path must be relative to the store, with no leading slash")
	case strings.IndexByte(path, 0) >= 0:
		return errors.New("the path contains a NUL byte")
	case path[0] != '.' && path[len(path)-1] != '/' && !strings.Contains(path, "/.") && !strings.Contains(path, "//"):
		return nil // as nearly all do, and each is checked several times
	}
	for name := range strings.SplitSeq(path, "/") {
		switch name {
		case "":
			return errors.New("the path has a doubled or trailing slash")
		case ".", "..":
			return fmt.Errorf("the path has a %q segment", name)
		}
	}
	return nil
}

func checkFilePath(path string) error {
	if len(path) > maxPathBytes {
		return fmt.Errorf("the path is %d bytes long, and a directory allows %d", len(path), maxPathBytes)
	}
	for rest := path; len(rest) > maxNameBytes; {
		var name string
		if name, rest, _ = strings.Cut(rest, "/"); len(name) > maxNameBytes {
			return fmt.Errorf("a name in the path is %d bytes long, and a directory allows %d", len(name), maxNameBytes)
		}
	}
	return CheckPath(path)
}

func checkKey(key string) error {
	if len(key) > maxKeyBytes {
		return fmt.Errorf("the key is %d bytes long, and S3 allows %d", len(key), maxKeyBytes)
	}
	if !utf8.ValidString(key) {
		return errors.New("the name is not valid UTF-8, which S3 requires")
	}
	return nil
}

var tagPattern = regexp.MustCompile(`^[A-Za-z0-9-]{1,64}$`)

func checkTag(tag string) error {
	if !tagPattern.MatchString(tag) {
		return fmt.Errorf("the file set tag %q is not 1 to 64 letters, digits and dashes", tag)
	}
	return nil
}

// join and split differ from those of package path in that they never clean.
func join(folder, name string) string {
	if folder == "" || name == "" {
		return folder + name
	}
	return folder + "/" + name
}

func split(path string) (folder, name string) {
	i := strings.LastIndexByte(path, '/')
	return path[:max(i, 0)], path[i+1:]
}

// Overlap reports whether two Locations are equal or one is inside the other.
func Overlap(a, b string) bool {
	u, errA := url.Parse(a)
	v, errB := url.Parse(b)
	if errA != nil || errB != nil {
		return a == b
	}
	if u.Scheme != v.Scheme || u.Host != v.Host || u.RawQuery != v.RawQuery {
		return false
	}
	p, q := strings.TrimSuffix(u.Path, "/")+"/", strings.TrimSuffix(v.Path, "/")+"/"
	return strings.HasPrefix(p, q) || strings.HasPrefix(q, p)
}
