package listing

import (
	"cmp"
	"errors"
	"io"
	"math"
	"os"
	"slices"
	"strings"

	"freshet/core/store"
)

const (
	runFiles = 16_000 // sorted in memory at once
	fanIn    = 8      // runs that are merged into one

	// separator stands for the slash in keys. It sorts first, so that all that is in a
	// folder directly follows a file of the folder's name.
	separator = "\x00"
)

// Sorter puts the listing of a folder in order, in memory that does not grow with it.
// Its runs are files with no name, so no crash leaves one behind.
type Sorter struct {
	Folder  string
	Dir     string // for the runs
	MinFree store.MinFree

	runFiles int // 0 for the usual number
	unsorted []File
	tiers    [][]*os.File // a run of one tier holds fanIn of the tier below
}

// key is the same for a file and its copy. An empty folder's is the start of those
// that would be in it.
func (s *Sorter) key(f *File) string {
	key := append(make([]byte, 0, 256), f.Path[min(len(f.Path), len(s.Folder)+min(len(s.Folder), 1)):]...)
	for i, c := range key {
		if c == '/' {
			key[i] = separator[0]
		}
	}
	if f.EmptyFolder() {
		key = append(key, separator...)
	}
	return string(key)
}

// Add takes the files in any order.
func (s *Sorter) Add(f File) error {
	if len(s.unsorted) == chunkFiles { // growing step by step would allocate a run's size five times
		s.unsorted = slices.Grow(s.unsorted, runFiles-chunkFiles)
	}
	if s.unsorted = append(s.unsorted, f); len(s.unsorted) < cmp.Or(s.runFiles, runFiles) {
		return nil
	}
	return s.flush()
}

func (s *Sorter) flush() error {
	type keyed struct {
		key  string
		file *File
	}
	order := make([]keyed, len(s.unsorted))
	for i := range s.unsorted {
		order[i] = keyed{s.key(&s.unsorted[i]), &s.unsorted[i]}
	}
	slices.SortFunc(order, func(a, b keyed) int { return strings.Compare(a.key, b.key) })
	s.unsorted = s.unsorted[:0]
	return s.addRun(0, func(add func(File) error) (err error) {
		for i := 0; i < len(order) && err == nil; i++ {
			err = add(*order[i].file)
		}
		return err
	})
}

func (s *Sorter) addRun(tier int, list Lister) error {
	run, err := os.CreateTemp(s.Dir, "run-")
	if err != nil {
		return err
	}
	if tier == len(s.tiers) {
		s.tiers = append(s.tiers, nil)
	}
	s.tiers[tier] = append(s.tiers[tier], run)
	if err := cmp.Or(removeIfThere(run.Name()), writeChunks(run, s.MinFree, list)); err != nil || len(s.tiers[tier]) < fanIn {
		return err
	}
	full := s.tiers[tier]
	s.tiers[tier] = nil
	defer closeAll(full)
	return s.addRun(tier+1, func(add func(File) error) (err error) {
		c := s.merge(full)
		for ; c.file != nil && err == nil; c.next() {
			err = add(*c.file)
		}
		return cmp.Or(err, c.err)
	})
}

func removeIfThere(path string) error {
	if err := os.Remove(path); !errors.Is(err, os.ErrNotExist) { // a sweep may have come first
		return err
	}
	return nil
}

// Finish follows the last Add.
func (s *Sorter) Finish() error {
	err := s.flush()
	s.unsorted = nil
	return err
}

// Empty follows Finish.
func (s *Sorter) Empty() bool { return s.cursor().file == nil }

// Close drops all that was added.
func (s *Sorter) Close() {
	closeAll(slices.Concat(s.tiers...))
	s.unsorted, s.tiers = nil, nil
}

func closeAll(files []*os.File) {
	for _, file := range files {
		file.Close()
	}
}

// cursor reads runs as one, in order. A folder that changes while it is read can list a
// file twice, so it gives each key once.
type cursor struct {
	file *File // nil at the end, and after an error
	key  string
	err  error

	current File
	sorter  *Sorter
	heads   []runHead
}

type runHead struct {
	*chunkReader
	key string
}

func (s *Sorter) cursor() *cursor { return s.merge(slices.Concat(s.tiers...)) }

func (s *Sorter) merge(runs []*os.File) *cursor {
	c := &cursor{sorter: s}
	for _, run := range runs {
		c.heads = append(c.heads, runHead{chunkReader: newChunkReader(io.NewSectionReader(run, 0, math.MaxInt64))})
		c.advance(len(c.heads) - 1)
	}
	c.next()
	return c
}

func (c *cursor) advance(i int) {
	if head := &c.heads[i]; head.next() {
		head.key = c.sorter.key(head.file())
	} else {
		c.err, c.heads = cmp.Or(c.err, head.err), slices.Delete(c.heads, i, i+1)
	}
}

func (c *cursor) next() {
	for len(c.heads) > 0 && c.err == nil {
		least := 0
		for i := 1; i < len(c.heads); i++ {
			if c.heads[i].key < c.heads[least].key {
				least = i
			}
		}
		key := c.heads[least].key
		c.current = *c.heads[least].file()
		if c.advance(least); c.file == nil || key != c.key {
			c.file, c.key = &c.current, key
			return
		}
	}
	c.file = nil
}

// startsWith reports whether there is a current file, with such a key.
func (c *cursor) startsWith(prefix string) bool {
	return c.file != nil && strings.HasPrefix(c.key, prefix)
}
