package catalyst

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"freshet/core/textio"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	maxContent  = 25_000
	maxOptional = 1000
)

// Entity is what an entity file says about the files and messages it needs.
type Entity struct {
	Content     []string // distinct hashes
	Optional    []string // a profile's avatar snapshots that are not in Content
	Metadata    []byte   // raw JSON; nil if absent
	Multiplayer bool     // metadata.multiplayerId is truthy in JavaScript
}

type contentItem struct {
	Hash string `json:"hash"`
}

// ParseEntity reads an entity file. A content item with no valid hash is an
// error, since that file could never be stored. Metadata may have any shape.
func ParseEntity(file []byte) (Entity, error) {
	file = bytes.TrimSpace(textio.Decode(file))
	if len(file) > MaxEntity {
		return Entity{}, fmt.Errorf("%w of %d bytes", errTooLarge, MaxEntity)
	}
	if !bytes.HasPrefix(file, []byte("{")) {
		return Entity{}, errors.New("it is not a JSON object")
	}
	var fields struct {
		Type     jsontext.Value      `json:"type"`
		Content  capped[contentItem] `json:"content"`
		Metadata jsontext.Value      `json:"metadata"`
	}
	fields.Content.limit = maxContent
	if err := decode(file, &fields); err != nil {
		return Entity{}, err
	}
	entity, seen := Entity{Metadata: fields.Metadata}, map[string]bool{}
	for i, item := range fields.Content.items {
		if !ValidHash(item.Hash) {
			return Entity{}, fmt.Errorf("content/%d/hash: %.80q is not a content hash", i, item.Hash)
		}
		entity.Content = appendNew(entity.Content, item.Hash, seen)
	}
	entity.readMetadata(textOf(fields.Type) == "profile", seen)
	return entity, nil
}

func (e *Entity) readMetadata(profile bool, seen map[string]bool) {
	var metadata struct {
		MultiplayerID jsontext.Value `json:"multiplayerId"`
		Avatars       jsontext.Value `json:"avatars"`
	}
	if e.Metadata == nil || decode(e.Metadata, &metadata) != nil {
		return
	}
	e.Multiplayer = truthy(metadata.MultiplayerID)
	if !profile {
		return
	}
	avatars := capped[jsontext.Value]{limit: maxOptional}
	_ = decode(metadata.Avatars, &avatars) // what was read before a fault still counts
	for _, avatar := range avatars.items {
		for _, hash := range avatarSnapshots(avatar) {
			if ValidHash(hash) && len(e.Optional) < maxOptional {
				e.Optional = appendNew(e.Optional, hash, seen)
			}
		}
	}
}

// avatarSnapshots returns what may be hashes: each is given bare or in a URL.
func avatarSnapshots(avatar []byte) (hashes []string) {
	const maxAvatar, route = 1 << 20, "/content/contents/"
	var fields struct {
		Avatar struct {
			Snapshots map[string]jsontext.Value `json:"snapshots"`
		} `json:"avatar"`
	}
	if len(avatar) > maxAvatar || decode(avatar, &fields) != nil {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(fields.Avatar.Snapshots)) {
		hash := textOf(fields.Avatar.Snapshots[name])
		if at := strings.LastIndex(hash, route); at >= 0 {
			hash = hash[at+len(route):]
		}
		hashes = append(hashes, hash)
	}
	return hashes
}

func appendNew(list []string, hash string, seen map[string]bool) []string {
	if seen[hash] {
		return list
	}
	seen[hash] = true
	return append(list, hash)
}

// textOf returns a JSON string's text, and "" for any other value.
func textOf(value jsontext.Value) string {
	if value.Kind() != '"' {
		return ""
	}
	text, _ := jsontext.AppendUnquote(nil, value) // bad UTF-8 is replaced
	return string(text)
}

func truthy(value jsontext.Value) bool {
	switch string(value) {
	case "", "null", "false", `""`:
		return false
	}
	if value.Kind() != '0' {
		return true
	}
	number, _ := strconv.ParseFloat(string(value), 64) // too large is infinite, as in JavaScript
	return number != 0
}
