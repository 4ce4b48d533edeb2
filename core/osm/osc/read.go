// Package osc reads and writes gzipped osmChange documents, the format of
// replication diffs.
//
// Both directions stream, allocate nothing per element, and leave out users
// and changesets.
package osc

import (
	"bytes"
	"hash/maphash"
	"io"

	"github.com/klauspost/compress/gzip"

	"freshet/core/fault"
	"freshet/core/osm"
)

// Limits, in bytes after decompression. A planet day has about 1.5 GB, and the
// largest relation about 2 MB.
const (
	maxDocument = 16 << 30
	maxObject   = 16 << 20
	maxToken    = 256 << 10 // a tag with its attributes, or a comment
	maxString   = 1024      // as in osmium; OSM allows 255 characters

	// batchBytes ends a batch of very large objects early, long before a
	// block's 32-bit offsets would overflow.
	batchBytes = 256 << 20
)

// Read gives each the objects of a gzipped osmChange document in file order, in
// batches of at most size objects that it may keep. They are not sorted, and
// an object may occur in several versions. A delete becomes a tombstone.
//
// Only a nil error says that the document was whole and its checksum right, so
// the batches must not be used for good until Read has returned.
func Read(gz io.Reader, size int, each func(osm.Batch) error) error {
	text, err := gzip.NewReader(gz)
	if err != nil {
		return unreadable(err)
	}
	return read(newScanner(text, maxDocument), size, each)
}

func read(s *scanner, size int, each func(osm.Batch) error) error {
	r := reader{scanner: s, size: size, each: each, batch: osm.NewBatch(), seed: maphash.MakeSeed()}
	if err := r.document(); err != nil {
		return err
	}
	return r.flush()
}

type reader struct {
	*scanner
	size int
	each func(osm.Batch) error

	batch      osm.Batch
	batchStart int64 // offsets in the document
	objectEnd  int64 // past which the current object is too large

	text   []byte // scratch for unescaping
	seed   maphash.Seed
	recent [3][1024]uint32 // by kind and hash: where a string may be in its block already
}

func (r *reader) document() error {
	if err := r.next(); err != nil {
		return err
	}
	if r.closing || string(r.name) != "osmChange" {
		return r.invalid("the document starts with <%.40s>, not <osmChange>", r.name)
	}
	if err := r.children("osmChange", r.action); err != nil {
		return err
	}
	return r.finish()
}

func (r *reader) action() error {
	switch string(r.name) {
	case "create":
		return r.children("create", func() error { return r.object(false) })
	case "modify":
		return r.children("modify", func() error { return r.object(false) })
	case "delete":
		return r.children("delete", func() error { return r.object(true) })
	case "node", "way", "relation":
		return r.invalid("<%s> is outside <create>, <modify> and <delete>", r.name)
	}
	return r.skip()
}

func (r *reader) object(deleted bool) error {
	kind, ok := parseKind(r.name)
	if !ok {
		return r.skip()
	}
	head, err := r.head(kind, deleted)
	if err != nil {
		return err
	}
	block := r.batch[kind]
	r.objectEnd = r.offset() + maxObject
	if err := r.children(kind.String(), func() error { return r.content(block, &head) }); err != nil {
		return err
	}
	block.Add(head)
	if r.batch.Len() < r.size && r.offset()-r.batchStart < batchBytes {
		return nil
	}
	return r.flush()
}

// content reads one child of an object.
func (r *reader) content(block *osm.Block, head *osm.Head) (err error) {
	switch {
	case r.offset() > r.objectEnd:
		return fault.New(fault.TooLarge, "osmChange: %s %d takes more than %d MiB", block.Kind, head.ID, maxObject>>20)
	case head.Deleted:
	case string(r.name) == "nd" && block.Kind == osm.Way:
		err = r.ref(block)
	case string(r.name) == "tag":
		err = r.tag(block)
	case string(r.name) == "member" && block.Kind == osm.Relation:
		err = r.member(block)
	}
	if err != nil {
		return err
	}
	return r.skip()
}

func (r *reader) ref(block *osm.Block) error {
	id, ok := parseInt(r.value("ref"))
	if !ok {
		return r.badAttribute("ref")
	}
	block.Refs = append(block.Refs, id)
	return nil
}

func (r *reader) tag(block *osm.Block) error {
	key, err := r.intern(block, "k")
	if err != nil {
		return err
	}
	value, err := r.intern(block, "v")
	block.Tags = append(block.Tags, osm.Tag{Key: key, Value: value})
	return err
}

func (r *reader) member(block *osm.Block) error {
	kind, ok := parseKind(r.value("type"))
	if !ok {
		return r.badAttribute("type")
	}
	role, err := r.intern(block, "role")
	if err != nil {
		return err
	}
	block.RefKinds, block.Roles = append(block.RefKinds, kind), append(block.Roles, role)
	return r.ref(block)
}

// intern returns the index of an attribute's text in the block's strings. It
// finds most repeats, which is enough to keep the table small.
func (r *reader) intern(block *osm.Block, attribute string) (uint32, error) {
	var ok bool
	if r.text, ok = appendUnescaped(r.text[:0], r.value(attribute)); !ok {
		return 0, r.badAttribute(attribute)
	}
	if len(r.text) > maxString {
		return 0, fault.New(fault.TooLarge, "osmChange: a string near byte %d is longer than %d bytes", r.offset(), maxString)
	}
	recent := &r.recent[block.Kind]
	index := &recent[maphash.Bytes(r.seed, r.text)%uint64(len(recent))]
	if int(*index) >= block.Strings.Len() || !bytes.Equal(block.Strings.At(*index), r.text) {
		*index = block.Strings.Add(r.text)
	}
	return *index, nil
}

func (r *reader) flush() error {
	full := r.batch
	if full.Len() == 0 {
		return nil
	}
	r.batch, r.batchStart = osm.NewBatch(), r.offset()
	return r.each(full)
}
