package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"

	"golang.org/x/sys/unix"
)

const (
	// On NFS each stat is a round trip, so more readers than cores pay.
	listWorkers = 8
	listChunk   = 256
	// Links between sibling folders multiply the paths without ever looping.
	maxNestedLinks = 8
)

var (
	nfsName  = regexp.MustCompile(`^\.nfs[0-9a-fA-F]{4,}$`)
	tempName = regexp.MustCompile(`^\.freshet-[0-9a-f]{16}\.tmp$`)
)

// hidden reports whether a name belongs to the file server or to a file set.
func hidden(name string) bool { return ofServer(name) || isTemp(name) }

func isTemp(name string) bool { return name[0] == '.' && tempName.MatchString(name) }

func ofServer(name string) bool {
	switch name {
	case ".snapshot", ".zfs", "@eaDir", "lost+found":
		return true
	}
	return name[0] == '.' && nfsName.MatchString(name)
}

// eachChunk reads names alone: NFS servers do not always give the entries' types.
func (f folder) eachChunk(ctx context.Context, visit func(names []string) error) error {
	for ctx.Err() == nil {
		names, err := f.Readdirnames(listChunk)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return plain(err)
		}
		if err := visit(names); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (f folder) openChild(name string) (folder, error) {
	fd, err := f.openAt(name, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return folder{}, err
	}
	return folder{os.NewFile(uintptr(fd), name), fd}, nil
}

func (f folder) openAt(name string, flags int) (fd int, err error) {
	err = uninterrupted(func() error {
		fd, err = unix.Openat(f.fd, name, flags|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0o666)
		return err
	})
	return fd, err
}

// lineage is a folder and those above it.
type lineage struct {
	id     fileID
	links  int // followed on the way here
	parent *lineage
}

type fileID struct{ device, inode uint64 }

func idOf(st *unix.Stat_t) fileID {
	return fileID{uint64(st.Dev), st.Ino} //nolint:unconvert // Dev is narrower on some systems.
}

func (l *lineage) enter(st *unix.Stat_t, linked bool) (*lineage, error) {
	child := &lineage{id: idOf(st), links: l.links, parent: l}
	if linked {
		child.links++
	}
	if child.links > maxNestedLinks {
		return nil, fmt.Errorf("more than %d symbolic links to folders are nested", maxNestedLinks)
	}
	for ; l != nil && child.links > 0; l = l.parent {
		if l.id == child.id {
			return nil, errLoop
		}
	}
	return child, nil
}

// lineageOf starts at the store's root, so that a link to a folder above the
// listed one is a loop and does not bring in its other children.
func (d *directory) lineageOf(path string) (l *lineage, err error) {
	if path != "" {
		above, _ := split(path)
		if l, err = d.lineageOf(above); err != nil {
			return nil, err
		}
	}
	var st unix.Stat_t
	err = uninterrupted(func() error { return unix.Stat(join(d.root, path), &st) })
	return &lineage{id: idOf(&st), parent: l}, plain(err)
}

func (d *directory) List(ctx context.Context, path string, visit func(Entry) error) error {
	return (&walk{store: d, top: path, visit: visit}).run(ctx)
}

func (d *directory) Inventory(ctx context.Context, path string, visit func(Entry) error) error {
	return (&walk{store: d, top: path, visit: visit, inventory: true}).run(ctx)
}

// errEnough ends a listing early.
var errEnough = errors.New("enough has been listed")

// stopAtFile ends a listing at the first entry that is not an empty folder.
func stopAtFile(e Entry) error {
	if e.Type == Folder && e.Problem == "" {
		return nil
	}
	return errEnough
}

func (d *directory) Probe(ctx context.Context, path string) (bool, error) {
	err := d.List(ctx, path, stopAtFile)
	if errors.Is(err, errEnough) {
		return true, nil
	}
	return false, ignoreMissing(err)
}

func (d *directory) listFile(path string, visit func(Entry) error) error {
	var st unix.Stat_t
	above, _ := split(path)
	parent, err := d.openFolder(above)
	if err == nil {
		defer parent.Close()
		_, err = d.stat(parent, path, &st)
	}
	if errors.Is(err, errDangling) {
		return visit(entryOf(path, &st, err))
	} else if err != nil {
		return readError("list", path, err)
	}
	return visit(entryOf(path, &st, checkRegular(&st)))
}

func entryOf(path string, st *unix.Stat_t, problem error) Entry {
	if problem != nil {
		return Entry{Path: path, Problem: problem.Error()}
	}
	return Entry{Path: path, Info: infoOf(st)}
}
