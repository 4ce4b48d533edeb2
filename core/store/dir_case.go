package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
	"unicode"

	"golang.org/x/sys/unix"
)

// IgnoresCase writes a temporary file only if the folder's own names do not settle it.
func (d *directory) IgnoresCase(_ context.Context, path string) (ignores bool, err error) {
	dir, err := d.nearestFolder(path)
	if err == nil {
		defer dir.Close()
		if !dir.tellsCaseApart() {
			ignores, err = dir.findsInUpperCase(d.fileSet(rand.Text()).tempName(path))
		}
	}
	return ignores, failed("try the letter case of", path, plain(err))
}

// nearestFolder opens a folder or else the first that exists above it, which may be above the store.
func (d *directory) nearestFolder(path string) (folder, error) {
	dir, err := d.openFolder(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return dir, err
	} else if above, _ := split(path); path != "" {
		return d.nearestFolder(above)
	} else if above := filepath.Dir(d.root); above != d.root {
		return (&directory{root: above}).nearestFolder("")
	}
	return dir, err
}

// tellsCaseApart looks for a name that is not found with its ASCII letters in upper case.
func (f folder) tellsCaseApart() bool {
	names, _ := f.Readdirnames(listChunk) // without names it is merely unsettled
	var st unix.Stat_t
	for _, name := range names {
		ascii := !strings.ContainsFunc(name, func(r rune) bool { return r > unicode.MaxASCII })
		if ascii && errors.Is(f.lstat(strings.ToUpper(name), &st), fs.ErrNotExist) && f.lstat(name, &st) == nil {
			return true
		}
	}
	return false
}

// findsInUpperCase makes a file for a moment.
func (f folder) findsInUpperCase(name string) (bool, error) {
	fd, err := f.openAt(name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL)
	if err != nil {
		return false, err
	}
	var st unix.Stat_t
	lookErr := f.lstat(strings.ToUpper(name), &st)
	return lookErr == nil, cmp.Or(unix.Close(fd), f.unlink(name, 0), ignoreMissing(lookErr))
}
