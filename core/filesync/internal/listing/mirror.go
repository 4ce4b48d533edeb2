package listing

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"strings"

	"freshet/core/store"
)

// Mirror holds a source against its destination.
type Mirror struct {
	Source, Destination Sorter
	Filter              Filter
}

// Close drops both listings.
func (m *Mirror) Close() {
	m.Source.Close()
	m.Destination.Close()
}

// ListDestination fails if anything that the filter may want could not be listed.
func (m *Mirror) ListDestination(ctx context.Context, to store.Store) error {
	m.Destination.Close()
	err := to.Inventory(ctx, m.Destination.Folder, func(e store.Entry) error {
		f := fileOf(e)
		if f.Problem == "" {
			return m.Destination.Add(f)
		} else if m.Filter.wantsIn(m.Destination.Folder, f) {
			return fmt.Errorf("%q: %s", f.Path, f.Problem)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return m.Destination.Finish()
}

// Extra is what the destination has, the source lacks, and the filter does not protect.
type Extra struct {
	File
	InTheWay bool // of a file that is Blocked
}

// Compare gives each entry of the source to visit, with what the destination has in its
// place. It gives each Extra to remove, a folder before what is in it. It returns the
// number of the destination's files that the filter wants.
func (m *Mirror) Compare(visit func(File) error, remove func(Extra) error) (filesThere int64, err error) {
	c := comparison{Mirror: m, source: m.Source.cursor(), there: m.Destination.cursor(), visit: visit, remove: remove}
	for err == nil && (c.source.file != nil || c.there.file != nil) {
		if c.there.file == nil || c.source.file != nil && c.source.key <= c.there.key {
			err = c.inSource(*c.source.file, c.source.key)
			c.source.next()
		} else {
			err = c.onlyThere(*c.there.file, c.there.key)
			c.there.next()
		}
		// A listing that breaks off must never pass for one that has ended.
		err = cmp.Or(err, c.source.err, c.there.err)
	}
	return c.filesThere, cmp.Or(err, c.source.err, c.there.err)
}

// comparison walks both listings in step.
type comparison struct {
	*Mirror
	source, there *cursor
	visit         func(File) error
	remove        func(Extra) error
	filesThere    int64

	// Each is the start of some keys, or empty.
	unknown string // below what the source could not list
	swapped string // below a name that is a file on one side and a folder on the other
	barred  string // below such a name, where the filter protects the destination's file or link

	// Extra folders that the filter does not name. They go only if something in them does.
	undecided []Extra
}

func below(key, prefix string) bool { return prefix != "" && strings.HasPrefix(key, prefix) }

func (c *comparison) inSource(f File, key string) error {
	f.Absent = true
	wanted := c.Filter.wantsIn(c.Source.Folder, f)
	if there := c.there.file; there != nil && c.there.key == key {
		if there.Type == store.RegularFile || there.Type == store.Folder {
			f.Absent, f.There = false, Version{there.Size, there.Modified, there.ETag}
		}
		c.filesThere += bit(wanted && there.Type != store.Folder)
		c.there.next()
	}
	switch {
	case f.Problem != "":
		c.unknown = key + separator
	case wanted && below(key, c.barred):
		f.Problem = "the destination has a file or a link in the place of a folder above it, and the patterns protect that"
	case !wanted || f.EmptyFolder():
	case f.Absent && c.there.startsWith(key+separator):
		f.Blocked, c.swapped = true, key+separator
	default:
		f.Blocked = below(key, c.swapped)
	}
	return c.visit(f)
}

func (c *comparison) onlyThere(f File, key string) error {
	e := Extra{f, below(key, c.swapped)}
	for len(c.undecided) > 0 && !strings.HasPrefix(f.Path, c.undecided[len(c.undecided)-1].Path+"/") {
		c.undecided = c.undecided[:len(c.undecided)-1]
	}
	name := strings.TrimPrefix(f.Path, Join(c.Destination.Folder, ""))
	wanted := c.Filter.Wants(name) || f.Type == store.Folder && e.InTheWay && !matchesAny(c.Filter.Exclude, name)
	switch {
	case below(key, c.unknown), f.Type == store.Folder && c.source.startsWith(key):
		return nil
	case f.Type == store.TempFile:
		if folder := path.Dir(name); folder != "." && !c.Filter.MayHold(folder) {
			return nil
		}
	case f.Type == store.Folder && !wanted:
		c.undecided = append(c.undecided, e)
		return nil
	case !wanted:
		if c.source.startsWith(key + separator) {
			c.barred = key + separator
		}
		return nil
	case f.Type != store.Folder:
		c.filesThere++
		if c.source.startsWith(key + separator) {
			e.InTheWay, c.swapped = true, key+separator
		}
	}
	for _, folder := range c.undecided {
		if err := c.remove(folder); err != nil {
			return err
		}
	}
	c.undecided = c.undecided[:0]
	return c.remove(e)
}
