package layer

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"

	"freshet/core/disk"
	"freshet/core/osm"
	"freshet/core/osm/pbf"
)

// An index file is sorted runs of entries, its contents as disk.Encode writes them,
// and the offset of those. The contents hold a checksum of each page of entries.
//
// An entry says that a block holds some id of a bucket in some role.
// Neighbouring ids were mostly uploaded together, so buckets shrink the index
// tenfold and seldom name a block in vain.
const (
	indexVersion = 2

	bucketShift = 6
	bucketBits  = 36 // higher ids share buckets, which costs only time
	blockBits   = 25

	entrySize   = 8
	pageEntries = 512
	runEntries  = 4 << 20 // sorted in memory

	// A smaller file is indexed in less time than its index takes to sync.
	smallFile = 256 << 10
)

// role is a way in which a block of some kind can hold an id.
type role uint64

const (
	nodeInWay  role = 3
	nodeInCell role = 7 // the id is that of the cell
)

func itself(kind osm.Kind) role { return role(kind) }

func member(of, kind osm.Kind) role {
	if of == osm.Way {
		return nodeInWay
	}
	return nodeInWay + 1 + role(kind)
}

// key is the entry for block 0.
func (r role) key(id int64) uint64 {
	return (uint64(r)<<bucketBits | uint64(id>>bucketShift)&(1<<bucketBits-1)) << blockBits
}

// fileIdentity ties an index to its format and to the file that it describes.
type fileIdentity struct{ Version, Size, Modified int64 }

type run struct {
	Offset, Entries int64
	Fences          []uint64 // the last entry of each page
	Checksums       []uint32 // of each page
}

type contents struct {
	Stamp   fileIdentity
	Summary Summary
	Layout  pbf.Layout
	Runs    []run
}

type index struct {
	contents
	data io.ReaderAt
}

var errDamagedPage = errors.New("a page does not match its checksum")

func openIndex(ctx context.Context, file *pbf.File, want fileIdentity, path string) (*index, error) {
	if x, err := loadIndex(path, want); err == nil {
		return x, nil
	}
	return buildIndex(ctx, file, want, path)
}

func buildIndex(ctx context.Context, file *pbf.File, want fileIdentity, path string) (*index, error) {
	if file.Size() < smallFile {
		var data bytes.Buffer
		if err := writeIndex(ctx, &data, file, want); err != nil {
			return nil, err
		}
		return readIndex(bytes.NewReader(data.Bytes()), int64(data.Len()), want)
	}
	if err := disk.MakeDir(filepath.Dir(path)); err != nil {
		return nil, err
	}
	if err := disk.Write(path, func(out *os.File) error { return writeIndex(ctx, out, file, want) }); err != nil {
		return nil, err
	}
	return loadIndex(path, want)
}

func loadIndex(path string, want fileIdentity) (*index, error) {
	data, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	size, err := data.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, errors.Join(err, data.Close())
	}
	x, err := readIndex(data, size, want)
	if err != nil {
		return nil, errors.Join(err, data.Close())
	}
	return x, nil
}

func readIndex(data io.ReaderAt, size int64, want fileIdentity) (*index, error) {
	var start int64
	if err := binary.Read(io.NewSectionReader(data, size-8, 8), binary.LittleEndian, &start); err != nil {
		return nil, err
	}
	x := &index{data: data}
	if err := disk.Decode(io.NewSectionReader(data, start, size-8-start), &x.contents); err != nil {
		return nil, err
	}
	if x.Stamp != want {
		return nil, errors.New("the index describes another file")
	}
	return x, nil
}

func (x *index) close() error {
	if closer, ok := x.data.(io.Closer); ok {
		return closer.Close()
	}
	return nil
}

// blocks returns, in order, the numbers of the blocks that may hold any of the
// ids in the role.
func (x *index) blocks(r role, ids []int64) ([]int, error) {
	keys := make([]uint64, len(ids))
	for i, id := range ids {
		keys[i] = r.key(id)
	}
	keys = distinct(keys)
	var blocks []int
	for _, run := range x.Runs {
		if err := run.find(x.data, keys, func(block int) { blocks = append(blocks, block) }); err != nil {
			return nil, fmt.Errorf("read an index: %w", err)
		}
	}
	return distinct(blocks), nil
}

// find reports the entries under the sorted keys, reading each page at most once.
func (r run) find(data io.ReaderAt, keys []uint64, found func(block int)) error {
	const blockMask = 1<<blockBits - 1
	buffer := make([]byte, pageEntries*entrySize)
	for next := 0; len(keys) > 0; next++ {
		skipped, _ := slices.BinarySearch(r.Fences[next:], keys[0])
		if next += skipped; next == len(r.Fences) {
			break
		}
		first := int64(next) * pageEntries
		page := buffer[:min(pageEntries, r.Entries-first)*entrySize]
		if _, err := data.ReadAt(page, r.Offset+first*entrySize); err != nil {
			return err
		}
		if crc32.ChecksumIEEE(page) != r.Checksums[next] {
			return errDamagedPage
		}
		for ; len(page) > 0 && len(keys) > 0; page = page[entrySize:] {
			entry := binary.LittleEndian.Uint64(page)
			for len(keys) > 0 && keys[0] < entry&^blockMask {
				keys = keys[1:]
			}
			if len(keys) > 0 && keys[0] == entry&^blockMask {
				found(int(entry & blockMask))
			}
		}
	}
	return nil
}

// distinct is osm.Distinct in place, for lists that are long.
func distinct[T int | int64 | uint64](values []T) []T {
	slices.Sort(values)
	return slices.Compact(values)
}
