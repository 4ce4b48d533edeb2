package artifact

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"os"

	"freshet/core/disk"
	"freshet/core/osm"
	"freshet/core/osm/pbf"
)

const manifestFormat = 1

// blockID tells a block of PBF by its content.
type blockID struct {
	Kind        osm.Kind
	First, Last int64
	Size        int32
	CRC         uint32
}

func compareBlocks(a, b blockID) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.First, b.First))
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

// block says where one lies.
type block struct {
	ID     blockID
	Pack   int // its place in the manifest's list
	Offset int64
}

type pack struct {
	Name string
	Size int64
}

// manifest says which bytes make up a version's file. It ends the pack that has the
// version's name, and never changes once it is written.
type manifest struct {
	Format  int
	Version string
	Header  []byte // the file's first block
	Blocks  []block
	Packs   []pack // the version's own is the last
}

func (m *manifest) layout() (layout pbf.Layout) {
	offset := int64(len(m.Header))
	for _, b := range m.Blocks {
		extent := pbf.Extent{Frame: pbf.Frame{Offset: offset, Size: b.ID.Size}, First: b.ID.First, Last: b.ID.Last}
		layout[b.ID.Kind], offset = append(layout[b.ID.Kind], extent), offset+int64(b.ID.Size)
	}
	return layout
}

// appendTrailer ends a file of so many bytes with a value, and returns its new size.
func appendTrailer(file io.Writer, size int64, value any) (int64, error) {
	var trailer bytes.Buffer
	if err := disk.Encode(&trailer, value); err != nil {
		return 0, err
	}
	n, err := file.Write(binary.LittleEndian.AppendUint64(trailer.Bytes(), uint64(size)))
	return size + int64(n), err
}

// readTrailer also returns the file's size.
func readTrailer(file *os.File, value any) (int64, error) {
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	var start int64
	end := max(0, info.Size()-8)
	if err = binary.Read(io.NewSectionReader(file, end, 8), binary.LittleEndian, &start); err == nil {
		start = min(max(0, start), end)
		err = disk.Decode(io.NewSectionReader(file, start, end-start), value)
	}
	if _, isSystem := errors.AsType[*os.PathError](err); err != nil && !isSystem {
		err = damaged(file.Name())
	}
	return info.Size(), err
}

// manifest returns that of a current version.
func (f *folders) manifest(id int64, v Version) (*manifest, error) {
	if known, ok := f.manifests.Load(id); ok && known.(*manifest).Version == v.Name {
		return known.(*manifest), nil
	}
	file, err := os.Open(f.path(id, v.Name+packSuffix))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	m := new(manifest)
	size, err := readTrailer(file, m)
	if err != nil {
		return nil, err
	} else if m.Format != manifestFormat || m.Version != v.Name {
		return nil, damaged(file.Name())
	}
	m.Packs[len(m.Packs)-1].Size = size
	f.manifests.Store(id, m)
	return m, nil
}

// checkSizes fails unless a current version's files are there and as long as they were.
func (f *folders) checkSizes(id int64, v Version) error {
	packs := []pack{{v.Name + wholeSuffix, v.Size}}
	if v.Encoding == CurrentEncoding {
		m, err := f.manifest(id, v)
		if err != nil {
			return err
		}
		packs = m.Packs
	}
	for _, p := range packs {
		if info, err := os.Stat(f.path(id, p.Name)); err != nil || info.Size() != p.Size {
			return cmp.Or(err, damaged(p.Name))
		}
	}
	return nil
}
