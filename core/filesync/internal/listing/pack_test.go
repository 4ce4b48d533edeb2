package listing

import (
	"slices"
	"testing"

	"freshet/core/store"

	"github.com/klauspost/compress/s2"
)

func TestFormat1StillOpens(t *testing.T) {
	const plain = "\x04" + "\x02a\x06tag\x00\x02\x04\x06\x08\x02" + "\x02b\x00\x08loop\x00\x00\x00\x00\x00"
	want := []File{{Path: "a", ETag: "tag", Size: 1, Modified: 2, Changed: 3, FailedIn: 4, Named: true}, {Path: "b", Problem: "loop"}}
	if got, err := Unpack(append([]byte{1}, s2.Encode(nil, []byte(plain))...)); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func FuzzUnpackFiles(f *testing.F) {
	sample := []File{{"a\n\xff", 1, -2, 3, "tag", "loop", true, 4, 5, store.Folder, 8, true, true, Version{6, 7, "there"}}, {}}
	if got, err := Unpack(Pack(sample)); err != nil || !slices.Equal(got, sample) {
		f.Fatalf("got %+v, %v", got, err)
	}
	f.Add(must(s2.Decode(nil, Pack(sample)[1:])))
	f.Fuzz(func(t *testing.T, plain []byte) {
		files, err := Unpack(append([]byte{formatVersion}, s2.Encode(nil, plain)...))
		if err == nil && !slices.Equal(must(Unpack(Pack(files))), files) {
			t.Fatalf("%+v does not survive packing", files)
		}
	})
}
