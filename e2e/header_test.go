package e2e

import (
	"bytes"
	"compress/zlib"
	"crypto/md5"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
)

// fileInfo is what osmium says of a file.
type fileInfo struct {
	Header struct {
		Boxes  []box
		Option struct {
			Sorting  string
			FeedURL  string    `json:"osmosis_replication_base_url"`
			Sequence int64     `json:"osmosis_replication_sequence_number,string"`
			Time     time.Time `json:"osmosis_replication_timestamp"`
		}
	}
	Data struct {
		Count    struct{ Nodes, Ways int }
		Metadata struct {
			Some map[string]bool `json:"some_objects"`
		}
	}
}

func inspect(tb testing.TB, path string) fileInfo {
	tb.Helper()
	return decode[fileInfo](tb, []byte(osmium(tb, "fileinfo", "--extended", "--json", path)))
}

func (info fileInfo) hasUserData() bool {
	return info.Data.Metadata.Some["user"] || info.Data.Metadata.Some["uid"] || info.Data.Metadata.Some["changeset"]
}

// checkPublishable checks what every file of ours has, and what none has.
func checkPublishable(t *testing.T, path string, area shape) fileInfo {
	t.Helper()
	info := inspect(t, path)
	if boxes := info.Header.Boxes; len(boxes) != 1 || !boxes[0].about(area.bounds()) {
		t.Errorf("the header's boxes are %v, want %v", boxes, area.bounds())
	}
	if info.Header.Option.Sorting != "Type_then_ID" {
		t.Error("the header does not say that the file is sorted")
	}
	if header := headerBlock(t, path); !strings.Contains(header, "OpenStreetMap contributors") || !strings.Contains(header, "ODbL") {
		t.Errorf("no credit in the header %q", header)
	}
	if info.hasUserData() {
		t.Errorf("the file has user data: %v", info.Data.Metadata.Some)
	}
	return info
}

func (b box) about(other box) bool {
	for i := range b {
		if math.Abs(b[i]-other[i]) > 1e-7 {
			return false
		}
	}
	return true
}

// checkServed holds a task's file against all that the API says of it.
func checkServed(t *testing.T, served task, area shape, dataTime time.Time) {
	t.Helper()
	path := download(t, served.URL)
	header := checkPublishable(t, path, area).Header.Option
	if header.FeedURL != served.ReplicationURL || header.Sequence != served.Version || !header.Time.Equal(dataTime) {
		t.Errorf("the header has %+v, want version %d of %s, at %v", header, served.Version, served.ReplicationURL, dataTime)
	}
	data := readFile(t, path)
	if int64(len(data)) != served.Size || !bytes.Equal(data, get(t, served.VersionURL)) {
		t.Errorf("%s has %d bytes, and should be %s, with %d", served.URL, len(data), served.VersionURL, served.Size)
	}
	for _, address := range []string{served.URL, served.VersionURL} {
		if sum := string(get(t, address+".md5")); !strings.HasPrefix(sum, md5Of(data)+"  ") {
			t.Errorf("%s.md5 is %q, want %s", address, sum, md5Of(data))
		}
	}
}

func md5Of(data []byte) string { return fmt.Sprintf("%x", md5.Sum(data)) }

// headerBlock inflates a PBF file's first blob, since osmium does not show the credit.
func headerBlock(t *testing.T, path string) string {
	t.Helper()
	const zlibData = 3
	data := readFile(t, path)
	for blob := data[4+binary.BigEndian.Uint32(data):]; ; {
		field, _, size := protowire.ConsumeField(blob)
		check(t, protowire.ParseError(size))
		if field == zlibData {
			packed, _ := protowire.ConsumeBytes(blob[1:])
			inflater, err := zlib.NewReader(bytes.NewReader(packed))
			check(t, err)
			block, err := io.ReadAll(inflater)
			check(t, err)
			return string(block)
		}
		blob = blob[size:]
	}
}
