package catalyst

import (
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"hash"
	"io"
	"slices"
	"strings"

	"github.com/mr-tron/base58"
	"google.golang.org/protobuf/encoding/protowire"
)

const (
	chunkSize = 256 << 10
	fanOut    = 174 // children of one parent block

	rawCodec    = 0x55
	parentCodec = 0x70
	sha256Code  = 0x12
)

var lowerBase32 = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567").WithPadding(base32.NoPadding)

// ValidHash reports whether hash has the shape of either kind of hash, which
// also makes it safe in a path.
func ValidHash(hash string) bool {
	shaped := len(hash) == 46 && hash[:2] == "Qm" || len(hash) == 59 && hash[:2] == "ba"
	return shaped && !strings.ContainsFunc(hash, func(r rune) bool {
		return (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
	})
}

// Hash returns the hash of content in its baf… form.
func Hash(content []byte) string {
	d := digest{chunked: true, sha: sha256.New()}
	_, _ = d.Write(content)
	return d.finish()
}

// Verify reads content to its end and fails unless it has the given hash.
func Verify(hash string, content io.Reader) error {
	if !ValidHash(hash) {
		return notAHash(hash)
	}
	d := digestFor(hash)
	if _, err := io.Copy(d, content); err != nil {
		return fmt.Errorf("verify %s: %w", hash, err)
	}
	return d.check(hash)
}

func notAHash(text string) error { return noCopyError{fmt.Errorf("%.80q is not a content hash", text)} }

// digest computes a hash from a stream. Qm… is the SHA-256 of the whole file,
// unlike in IPFS; baf… is the CID of a balanced UnixFS tree with raw leaves.
type digest struct {
	chunked bool
	sha     hash.Hash
	filled  int    // bytes of the open chunk
	leaves  []node // closed chunks
}

// node is a block of the tree.
type node struct {
	cid    [4 + sha256.Size]byte
	bytes  uint64 // of the file, under this block
	weight uint64 // of this block and all under it
}

func digestFor(hash string) *digest { return &digest{chunked: hash[0] == 'b', sha: sha256.New()} }

func (d *digest) Write(p []byte) (int, error) {
	if !d.chunked {
		return d.sha.Write(p)
	}
	for rest := p; len(rest) > 0; {
		if d.filled == chunkSize {
			d.closeChunk()
		}
		n := min(len(rest), chunkSize-d.filled)
		d.sha.Write(rest[:n])
		d.filled, rest = d.filled+n, rest[n:]
	}
	return len(p), nil
}

func (d *digest) closeChunk() {
	d.leaves = append(d.leaves, node{bytes: uint64(d.filled), weight: uint64(d.filled)})
	d.sha.Sum(append(d.leaves[len(d.leaves)-1].cid[:0], 1, rawCodec, sha256Code, sha256.Size))
	d.sha.Reset()
	d.filled = 0
}

func (d *digest) finish() string {
	if !d.chunked {
		return base58.Encode(d.sha.Sum([]byte{sha256Code, sha256.Size}))
	}
	d.closeChunk()
	level := d.leaves
	for len(level) > 1 {
		var parents []node
		for children := range slices.Chunk(level, fanOut) {
			parents = append(parents, parentOf(children))
		}
		level = parents
	}
	var text [59]byte
	return string(lowerBase32.AppendEncode(append(text[:0], 'b'), level[0].cid[:]))
}

func (d *digest) check(want string) error {
	if got := d.finish(); got != want {
		return noCopyError{fmt.Errorf("the content has the wrong hash, %s", got)}
	}
	return nil
}

// parentOf encodes a dag-pb block: its links, then its UnixFS data.
func parentOf(children []node) (parent node) {
	const file = 2 // the UnixFS type
	var block, sizes []byte
	for _, child := range children {
		link := appendNumber(appendBytes(appendBytes(nil, 1, child.cid[:]), 2, nil), 3, child.weight)
		block, sizes = appendBytes(block, 2, link), appendNumber(sizes, 4, child.bytes)
		parent.bytes += child.bytes
		parent.weight += child.weight
	}
	block = appendBytes(block, 1, append(appendNumber(appendNumber(nil, 1, file), 3, parent.bytes), sizes...))
	parent.weight += uint64(len(block))
	sum := sha256.Sum256(block)
	copy(parent.cid[:], append([]byte{1, parentCodec, sha256Code, sha256.Size}, sum[:]...))
	return parent
}

func appendBytes(to []byte, field protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(to, field, protowire.BytesType), value)
}

func appendNumber(to []byte, field protowire.Number, value uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(to, field, protowire.VarintType), value)
}
