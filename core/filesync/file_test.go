package filesync

import (
	"slices"
	"testing"

	"github.com/klauspost/compress/s2"
)

func FuzzUnpackFiles(f *testing.F) {
	sample := []file{{"a\n\xff", 1, -2, 3, "tag", "loop", true, 4}, {}}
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
