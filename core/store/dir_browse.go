package store

import (
	"context"
	"slices"

	"golang.org/x/sys/unix"
)

func (d *directory) Browse(ctx context.Context, path string, limit int) ([]Child, bool, error) {
	if err := d.checkFolder(path); err != nil {
		return nil, false, failed("list", path, err)
	}
	dir, err := d.openFolder(path)
	if err != nil {
		return nil, false, readError("list", path, err)
	}
	defer dir.Close()
	names, more, err := dir.firstNames(ctx, max(limit, 0))
	if err != nil {
		return nil, false, failed("list", path, err)
	}
	children := make([]Child, len(names))
	for i, name := range names {
		children[i] = d.child(dir, join(path, name))
	}
	return children, more, nil
}

// firstNames keeps no more than a chunk beyond the limit in memory.
func (f folder) firstNames(ctx context.Context, limit int) (first []string, more bool, err error) {
	err = f.eachChunk(ctx, func(names []string) error {
		first = append(first, slices.DeleteFunc(names, hidden)...)
		if len(first) > limit {
			slices.Sort(first)
			first, more = first[:limit], true
		}
		return nil
	})
	slices.Sort(first)
	return first, more, err
}

// child shows what cannot be described, such as a dangling link, as an empty file.
func (d *directory) child(dir folder, path string) Child {
	_, name := split(path)
	var st unix.Stat_t
	if _, err := d.stat(dir, path, &st); err != nil {
		return Child{Name: name}
	}
	if isFolder(&st) {
		return Child{Name: name, Folder: true}
	}
	return Child{Name: name, Size: st.Size}
}
