package feature

import (
	"os"
	"slices"
)

// page is some encoded objects of one kind, in the order of their ids.
type page struct {
	first int64 // id
	data  []byte
}

// pageStore keeps pages in memory while they fit, and the rest in a temporary file.
// It can be read by many goroutines once all pages are added.
type pageStore struct {
	dir  string
	room int // the bytes of memory that it may still fill

	firsts   []int64  // of every page
	resident [][]byte // the first pages
	file     *os.File
	offsets  []int64 // of the other pages in the file, and of its end
}

// add appends pages that lie one after another in data. It keeps neither argument.
func (s *pageStore) add(pages []page, data []byte) error {
	for _, p := range pages {
		s.firsts = append(s.firsts, p.first)
	}
	if s.room -= len(data); s.room < 0 {
		return s.spill(pages, data)
	}
	data = slices.Clone(data)
	for _, p := range pages {
		s.resident, data = append(s.resident, data[:len(p.data)]), data[len(p.data):]
	}
	return nil
}

func (s *pageStore) spill(pages []page, data []byte) (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp(s.dir, "members-"); err != nil {
			return err
		}
		// With no name, the file goes even if the process is killed.
		if err := os.Remove(s.file.Name()); err != nil {
			return err
		}
		s.offsets = []int64{0}
	}
	for _, p := range pages {
		s.offsets = append(s.offsets, s.offsets[len(s.offsets)-1]+int64(len(p.data)))
	}
	_, err = s.file.Write(data)
	return err
}

func (s *pageStore) close() {
	if s.file != nil {
		s.file.Close()
	}
}

// pageReader reads a store for one goroutine, and keeps some pages of its file.
type pageReader struct {
	store *pageStore
	cache [1024]page
	last  int   // the page of the last call, which the next most often wants too
	err   error // of reading the file; the page then counts as empty
}

// find returns the only page that can hold an id.
func (r *pageReader) find(id int64) page {
	firsts, n := r.store.firsts, r.last
	if n+1 >= len(firsts) || id < firsts[n] || id >= firsts[n+1] {
		var found bool
		if n, found = slices.BinarySearch(firsts, id); !found {
			n--
		}
		if n < 0 {
			return page{}
		}
		r.last = n
	}
	if n < len(r.store.resident) {
		return page{firsts[n], r.store.resident[n]}
	}
	return r.read(firsts[n], n-len(r.store.resident))
}

// read returns page n of the file.
func (r *pageReader) read(first int64, n int) page {
	cached := &r.cache[n%len(r.cache)]
	if cached.data != nil && cached.first == first {
		return *cached
	}
	size := int(r.store.offsets[n+1] - r.store.offsets[n])
	*cached = page{first, slices.Grow(cached.data[:0], size)[:size]}
	if _, err := r.store.file.ReadAt(cached.data, r.store.offsets[n]); err != nil {
		*cached, r.err = page{}, err
	}
	return *cached
}
