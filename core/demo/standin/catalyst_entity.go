package standin

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"freshet/core/catalyst"
)

// EntityTypes are the types that a catalyst knows.
var EntityTypes = []string{"scene", "wearable", "emote", "profile", "store", "outfits"}

// entityEpoch is the time of entity 0. Each next one is a millisecond later.
const entityEpoch = 1_700_000_000_000

// Entity is a deployment that any number of catalysts can serve. It is
// immutable, and its files are made when they are asked for.
type Entity struct {
	ID, Type string
	Time     int64
	Content  []string // the hashes of its content files

	n, size  int
	made     int    // how many of Content come from the seed
	metadata string // JSON, or "" for none
	custom   bool   // whether metadata holds, rather than that of the type
	file     []byte // if it is not to be made from the fields
}

// NewEntity returns the nth entity, with content files of the given size. The
// same arguments give the same entity, and different n share no file.
func NewEntity(n int, kind string, files, size int) *Entity {
	e := Entity{Type: kind, Time: entityEpoch + int64(n), Content: make([]string, files), n: n, size: size, made: files}
	for i := range files {
		e.Content[i] = catalyst.Hash(e.content(i))
	}
	return e.sealed()
}

// NewEntities returns count entities from the nth on, of each type in turn.
func NewEntities(n, count, files, size int) []*Entity {
	entities := make([]*Entity, count)
	for i := range entities {
		entities[i] = NewEntity(n+i, EntityTypes[(n+i)%len(EntityTypes)], files, size)
	}
	return entities
}

// WithMetadata returns another entity, with this JSON as its metadata, or none for "".
func (e Entity) WithMetadata(metadata string) *Entity {
	e.metadata, e.custom = metadata, true
	return e.sealed()
}

// WithContent returns another entity, which also names files that it does not bring.
func (e Entity) WithContent(hashes ...string) *Entity {
	e.Content = slices.Concat(e.Content, hashes)
	return e.sealed()
}

// WithFile returns another entity, whose entity file is exactly this.
func (e Entity) WithFile(file []byte) *Entity {
	e.file = file
	return e.sealed()
}

// At returns another entity, made at the given time.
func (e Entity) At(made time.Time) *Entity {
	e.Time = made.UnixMilli()
	return e.sealed()
}

func (e Entity) sealed() *Entity {
	e.ID = catalyst.Hash(e.File())
	return &e
}

// Hashes returns the hashes of the entity file and of its content.
func (e Entity) Hashes() []string { return append([]string{e.ID}, e.Content...) }

// File returns the entity file.
func (e Entity) File() []byte {
	if e.file != nil {
		return e.file
	}
	items := make([]string, len(e.Content))
	for i, hash := range e.Content {
		items[i] = fmt.Sprintf(`{"file":"part-%d.bin","hash":%q}`, i, hash)
	}
	return fmt.Appendf(nil, `{"version":"v3","type":%s,"pointers":[%q],"timestamp":%d,"content":[%s]%s}`,
		e.quotedType(), e.Pointer(), e.Time, strings.Join(items, ","), e.metadataField())
}

func (e Entity) content(i int) []byte {
	var seed [32]byte
	binary.LittleEndian.PutUint64(seed[:], uint64(e.n))
	binary.LittleEndian.PutUint64(seed[8:], uint64(i))
	content := make([]byte, e.size)
	_, _ = rand.NewChaCha8(seed).Read(content)
	return content
}

// Pointer returns the parcel, item or account that the entity is deployed to.
func (e Entity) Pointer() string {
	switch e.Type {
	case "scene":
		return fmt.Sprintf("%d,%d", e.n%301-150, e.n/301-150)
	case "wearable", "emote":
		return fmt.Sprintf("urn:decentraland:matic:collections-v2:%s:0", e.address())
	case "store":
		return "urn:decentraland:off-chain:marketplace-stores:" + e.address()
	case "outfits":
		return e.address() + ":outfits"
	}
	return e.address()
}

// Metadata returns the entity's metadata as JSON, or "" if it has none.
func (e Entity) Metadata() string {
	switch {
	case e.custom:
		return e.metadata
	case e.Type == "scene":
		return fmt.Sprintf(`{"display":{"title":"Scene %d"},"scene":{"parcels":[%[2]q],"base":%[2]q},"main":"part-0.bin"}`, e.n, e.Pointer())
	case e.Type == "profile":
		return fmt.Sprintf(`{"avatars":[{"name":"Avatar %d","userId":%q,"avatar":{"wearables":[]}}]}`, e.n, e.address())
	}
	return fmt.Sprintf(`{"id":%q,"name":"Item %d"}`, e.Pointer(), e.n)
}

// AuthChain returns a chain of the usual shape and size, as JSON. Its signatures are not real.
func (e Entity) AuthChain() string {
	return fmt.Sprintf(`[{"type":"SIGNER","payload":%[1]q,"signature":""},{"type":"ECDSA_EPHEMERAL",`+
		`"payload":"Decentraland Login\nEphemeral address: %[1]s\nExpiration: 2030-01-01T00:00:00.000Z","signature":"0x%0130[2]x"},`+
		`{"type":"ECDSA_SIGNED_ENTITY","payload":%[3]q,"signature":"0x%0130[2]x"}]`, e.address(), e.n, e.ID)
}

func (e Entity) appendLine(to []byte) []byte {
	return fmt.Appendf(to, `{"entityId":%q,"entityType":%s,"pointers":[%q],"authChain":%s,"entityTimestamp":%d}`+"\n",
		e.ID, e.quotedType(), e.Pointer(), e.AuthChain(), e.Time)
}

func (e Entity) appendDelta(to []byte, number int, localTime int64) []byte {
	return fmt.Appendf(to, `{"deploymentId":%d,"entityType":%s,"entityId":%q,"pointers":[%q],"entityTimestamp":%d%s,`+
		`"deployerAddress":%q,"version":"v3","authChain":%s,"localTimestamp":%d}`,
		number, e.quotedType(), e.ID, e.Pointer(), e.Time, e.metadataField(), e.address(), e.AuthChain(), localTime)
}

func (e Entity) address() string { return fmt.Sprintf("0x%040x", e.n) }

func (e Entity) quotedType() []byte {
	quoted, _ := jsontext.AppendQuote(nil, e.Type) // bad UTF-8 is replaced
	return quoted
}

func (e Entity) metadataField() string {
	if metadata := e.Metadata(); metadata != "" {
		return `,"metadata":` + metadata
	}
	return ""
}
