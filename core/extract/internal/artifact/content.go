package artifact

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"sort"

	"freshet/core/osm/pbf"
)

// content is bytes that lie in several open files. It stays whole if they are removed.
type content struct {
	pieces []piece
	size   int64

	manifest *manifest  // nil if the bytes are all of one file
	packs    []*os.File // by place in the manifest; nil if unused
}

// piece is a run of bytes that lie together.
type piece struct {
	start        int64 // in the content
	from         io.ReaderAt
	offset, size int64
}

func (c *content) add(from io.ReaderAt, offset, size int64) {
	if n := len(c.pieces); n > 0 && c.pieces[n-1].from == from && c.pieces[n-1].offset+c.pieces[n-1].size == offset {
		c.pieces[n-1].size += size
	} else {
		c.pieces = append(c.pieces, piece{c.size, from, offset, size})
	}
	c.size += size
}

// wholeFile is the content of the first so many bytes of a file.
func wholeFile(file *os.File, size int64) *content {
	c := &content{packs: []*os.File{file}}
	c.add(file, 0, size)
	return c
}

func assemble(m *manifest, packs []*os.File) *content {
	c := &content{manifest: m, packs: packs}
	c.add(bytes.NewReader(m.Header), 0, int64(len(m.Header)))
	for _, b := range m.Blocks {
		c.add(packs[b.Pack], b.Offset, int64(b.ID.Size))
	}
	return c
}

// open opens all the files of a current version, or the one of an old encoding.
func (f *folders) open(id int64, v Version) (*content, error) {
	if v.Encoding != CurrentEncoding {
		file, err := os.Open(f.path(id, v.Name+wholeSuffix))
		return wholeFile(file, v.Size), err
	}
	m, err := f.manifest(id, v)
	if err != nil {
		return nil, err
	}
	var opened content
	for _, p := range m.Packs {
		file, err := os.Open(f.path(id, p.Name))
		if err != nil {
			return nil, errors.Join(err, opened.Close())
		}
		opened.packs = append(opened.packs, file)
	}
	return assemble(m, opened.packs), nil
}

// Close closes the files.
func (c *content) Close() (err error) {
	for _, file := range c.packs {
		if file != nil {
			err = errors.Join(err, file.Close())
		}
	}
	return err
}

// closeUnused closes the packs that hold no block, which frees those that have no name.
func (c *content) closeUnused() {
	used := make([]bool, len(c.packs))
	for _, b := range c.manifest.Blocks {
		used[b.Pack] = true
	}
	for n, file := range c.packs {
		if !used[n] && file != nil {
			_, c.packs[n] = file.Close(), nil // nothing in it is needed
		}
	}
}

// at returns what is left of the piece that holds an offset, up to so many bytes.
func (c *content) at(offset, most int64) piece {
	p := c.pieces[sort.Search(len(c.pieces), func(i int) bool { return c.pieces[i].start > offset })-1]
	skipped := offset - p.start
	return piece{offset, p.from, p.offset + skipped, min(p.size-skipped, most)}
}

// ReadAt gives io.ErrUnexpectedEOF if a file has lost its end.
func (c *content) ReadAt(into []byte, offset int64) (done int, err error) {
	for done < len(into) {
		if offset+int64(done) >= c.size {
			return done, io.EOF
		}
		p := c.at(offset+int64(done), int64(len(into)-done))
		n, err := p.from.ReadAt(into[done:][:p.size], p.offset)
		if done += n; errors.Is(err, io.EOF) && int64(n) < p.size {
			return done, io.ErrUnexpectedEOF
		} else if int64(n) < p.size {
			return done, err
		}
	}
	return done, nil
}

// decodable returns the content as a PBF file with its layout known. Closing that closes the content.
func (c *content) decodable(ctx context.Context, name string) (*pbf.File, error) {
	file, err := pbf.NewFile(name, c, c.size)
	if err != nil {
		return nil, err
	} else if c.manifest == nil {
		return file, file.Survey(ctx)
	}
	file.SetLayout(c.manifest.layout())
	return file, nil
}

// readBlock checks the bytes that it returns.
func (c *content) readBlock(b block, buffer []byte) ([]byte, error) {
	buffer = slices.Grow(buffer[:0], int(b.ID.Size))[:b.ID.Size]
	_, err := c.packs[b.Pack].ReadAt(buffer, b.Offset)
	if errors.Is(err, io.EOF) || err == nil && checksum(buffer) != b.ID.CRC {
		err = damaged(c.packs[b.Pack].Name())
	}
	return buffer, err
}

// verify checks blocks from one at random on, until it has read so many bytes or all.
func (c *content) verify(bytes int64) (err error) {
	if c.manifest == nil || len(c.manifest.Blocks) == 0 {
		return nil
	}
	blocks, buffer := c.manifest.Blocks, []byte(nil)
	for n, first := 0, rand.IntN(len(blocks)); n < len(blocks) && bytes > 0 && err == nil; n++ {
		buffer, err = c.readBlock(blocks[(first+n)%len(blocks)], buffer)
		bytes -= int64(len(buffer))
	}
	return err
}
