// Package pbf reads, writes and patches OpenStreetMap PBF files, a block at a
// time and in parallel.
//
// It reads raw, zlib and LZ4 blobs from any writer, provided that the file is
// sorted by kind and id and holds one version of each object. It writes sorted
// zlib files with versions and timestamps, and never user data.
package pbf

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"freshet/core/osm"
)

const (
	featureSchema    = "OsmSchema-V0.6"
	featureDense     = "DenseNodes"
	featureHistory   = "HistoricalInformation"
	featureSorted    = "Sort.Type_then_ID"
	featureLocations = "LocationsOnWays"
	// Required, so that no other program takes a tombstone for a live object.
	featureTombstones = "Freshet-Tombstones-V1"
	featurePatch      = "Freshet-Patch-V1"

	featureBlockObjects = "Freshet-Block-Objects="

	nanodegrees = 100 // in one unit of an osm.Point
)

// Header is what a file says about itself. Zero values stand for "not said".
type Header struct {
	Bounds     osm.Box
	Time       time.Time // of the data
	Sequence   int64     // in the feed at FeedURL
	FeedURL    string
	Tombstones bool // the file may hold deleted objects
	Patch      bool // it holds the changes to one other file, whatever their versions

	// BlockObjects is the most that a block holds, in a file that is made for looking
	// things up. Any other has the customary 8,000.
	BlockObjects int
}

func decodeHeader(raw []byte) (Header, error) {
	var header Header
	fields := message{rest: raw}
	for fields.next() {
		switch fields.number {
		case 1:
			header.Bounds = decodeBounds(&fields)
		case 4, 5:
			if err := header.accept(string(fields.value), fields.number == 4); err != nil {
				return Header{}, err
			}
		case 32:
			if seconds := fields.int(); seconds > 0 {
				header.Time = time.Unix(seconds, 0).UTC()
			}
		case 33:
			header.Sequence = fields.int()
		case 34:
			header.FeedURL = string(fields.value)
		}
	}
	return header, fields.err
}

func (h *Header) accept(feature string, required bool) error {
	if count, found := strings.CutPrefix(feature, featureBlockObjects); found {
		h.BlockObjects, _ = strconv.Atoi(count) // it is only a hint
	}
	switch feature {
	case featureHistory:
		return errors.New("it is a history file; make a snapshot of it with `osmium time-filter`")
	case featureLocations:
		return errors.New("it keeps locations on ways and may lack their nodes; use the file it was made from")
	case featureTombstones:
		h.Tombstones = true
	case featurePatch:
		h.Patch = true
	case featureSchema, featureDense:
	default:
		if required {
			return fmt.Errorf("it requires the unknown feature %.80q", feature)
		}
	}
	return nil
}

func decodeBounds(parent *message) osm.Box {
	var edges [5]int32 // by field number: left, right, top, bottom
	fields := message{rest: parent.value}
	for fields.next() {
		if fields.number < len(edges) {
			edges[fields.number] = int32(fields.sint() / nanodegrees)
		}
	}
	parent.fail(fields.err)
	return osm.Box{Min: osm.Point{Lon: edges[1], Lat: edges[4]}, Max: osm.Point{Lon: edges[2], Lat: edges[3]}}
}

func (h Header) encode() []byte {
	var raw []byte
	if h.Bounds != (osm.Box{}) {
		var box []byte
		for i, edge := range [...]int32{h.Bounds.Min.Lon, h.Bounds.Max.Lon, h.Bounds.Max.Lat, h.Bounds.Min.Lat} {
			box = appendNumber(box, protowire.Number(i+1), protowire.EncodeZigZag(int64(edge)*nanodegrees))
		}
		raw = appendField(raw, 1, box)
	}
	raw = appendField(raw, 4, []byte(featureSchema))
	raw = appendField(raw, 4, []byte(featureDense))
	if h.Tombstones {
		raw = appendField(raw, 4, []byte(featureTombstones))
	}
	if h.Patch {
		raw = appendField(raw, 4, []byte(featurePatch))
	}
	raw = appendField(raw, 5, []byte(featureSorted))
	if h.BlockObjects > 0 {
		raw = appendField(raw, 5, []byte(featureBlockObjects+strconv.Itoa(h.BlockObjects)))
	}
	raw = appendField(raw, 16, []byte("freshet"))
	raw = appendField(raw, 17, []byte(osm.Credit))
	if !h.Time.IsZero() {
		raw = appendNumber(raw, 32, uint64(h.Time.Unix()))
	}
	if h.Sequence != 0 {
		raw = appendNumber(raw, 33, uint64(h.Sequence))
	}
	return appendField(raw, 34, []byte(h.FeedURL))
}
