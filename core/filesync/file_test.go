package filesync

import (
	"slices"
	"testing"

	"github.com/klauspost/compress/s2"
)

func TestFormat1StillOpens(t *testing.T) {
	const plain = "\x04" + "\x02a\x06tag\x00\x02\x04\x06\x08\x02" + "\x02b\x00\x08loop\x00\x00\x00\x00\x00"
	want := []file{{Path: "a", ETag: "tag", Size: 1, Modified: 2, Changed: 3, FailedIn: 4, Named: true}, {Path: "b", Problem: "loop"}}
	if got, err := unpackFiles(append([]byte{1}, s2.Encode(nil, []byte(plain))...)); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func FuzzUnpackFiles(f *testing.F) {
	sample := []file{{"a\n\xff", 1, -2, 3, "tag", "loop", true, 4, 5}, {}}
	if got, err := unpackFiles(packFiles(sample)); err != nil || !slices.Equal(got, sample) {
		f.Fatalf("got %+v, %v", got, err)
	}
	f.Add(must(s2.Decode(nil, packFiles(sample)[1:])))
	f.Fuzz(func(t *testing.T, plain []byte) {
		files, err := unpackFiles(append([]byte{formatVersion}, s2.Encode(nil, plain)...))
		if err == nil && !slices.Equal(must(unpackFiles(packFiles(files))), files) {
			t.Fatalf("%+v does not survive packing", files)
		}
	})
}
