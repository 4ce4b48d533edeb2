package fetch

import (
	"context"
	"crypto/md5"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/http"
	"os"
	"strings"

	"freshet/core/disk"
)

const (
	bytesSuffix = ".part"
	noteSuffix  = ".part.json"
	noteVersion = 1
)

// note says of which file a partial file is the start. Neither is synced while
// it grows: whatever a power cut does to them, the checksum finds it.
type note struct {
	Version   int    `json:"version"`
	MD5       string `json:"md5"`
	Validator string `json:"validator"` // for If-Range
}

// partial is the start of a download, on disk.
type partial struct {
	path string // of the finished file
	note note
	have int64
	file *os.File
	hash hash.Hash // of the bytes we have
}

// findPartial looks for the start of the file with the given checksum and size.
// It changes nothing on disk.
func findPartial(path, sum string, size int64) *partial {
	p := &partial{path: path, note: note{Version: noteVersion, MD5: sum}, hash: md5.New()}
	var old note
	text, err := os.ReadFile(path + noteSuffix)
	if err != nil || json.Unmarshal(text, &old) != nil || old.Version != noteVersion || old.MD5 != sum {
		return p
	}
	if info, err := os.Stat(path + bytesSuffix); err == nil && (size < 0 || info.Size() <= size) {
		p.note, p.have = old, info.Size()
	}
	return p
}

// open drops the bytes that are of no use and reads through the others.
func (p *partial) open(ctx context.Context) (err error) {
	if p.file, err = os.OpenFile(p.path+bytesSuffix, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o644); err != nil {
		return err
	}
	err = p.file.Truncate(p.have)
	for left := p.have; left > 0 && err == nil; left -= 16 << 20 {
		if err = context.Cause(ctx); err == nil {
			_, err = io.CopyN(p.hash, p.file, min(left, 16<<20))
		}
	}
	if err != nil {
		p.close()
	}
	return err
}

func (p *partial) rangeHeader() http.Header {
	if p.have == 0 {
		return nil
	}
	header := http.Header{"Range": {fmt.Sprintf("bytes=%d-", p.have)}}
	if p.note.Validator != "" {
		header.Set("If-Range", p.note.Validator)
	}
	return header
}

// restart empties the file for a reply with the given header.
func (p *partial) restart(header http.Header) error {
	p.have = 0
	p.hash.Reset()
	// If-Range takes no weak ETag.
	if p.note.Validator = header.Get("ETag"); !strings.HasPrefix(p.note.Validator, `"`) {
		p.note.Validator = header.Get("Last-Modified")
	}
	text, err := json.Marshal(p.note)
	if err = errors.Join(err, p.file.Truncate(0)); err != nil {
		return err
	}
	return os.WriteFile(p.path+noteSuffix, text, 0o644)
}

func (p *partial) write(data []byte) (int, error) {
	n, err := p.file.Write(data)
	p.hash.Write(data[:n])
	p.have += int64(n)
	return n, err
}

func (p *partial) sum() string { return hex.EncodeToString(p.hash.Sum(nil)) }

func (p *partial) keep() error {
	if err := (&disk.Draft{File: p.file}).Keep(p.path); err != nil {
		return err
	}
	_ = os.Remove(p.path + noteSuffix) // a note without bytes is ignored
	return nil
}

func (p *partial) remove() error {
	_ = os.Remove(p.path + noteSuffix)
	return os.Remove(p.path + bytesSuffix)
}

func (p *partial) close() { _ = p.file.Close() }
