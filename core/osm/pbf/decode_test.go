package pbf

import (
	"bytes"
	"encoding/binary"
	"errors"
	"flag"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"pgregory.net/rapid"

	"freshet/core/osm"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // unless the command line says otherwise
	m.Run()
}

func field(n protowire.Number, parts ...[]byte) []byte {
	return appendEntry(nil, n, slices.Concat(parts...))
}
func number(n protowire.Number, value uint64) []byte    { return appendNumber(nil, n, value) }
func deltas(n protowire.Number, values ...int64) []byte { return field(n, appendDeltas(nil, values)) }

func blobFrame(kind string, blob ...[]byte) []byte {
	body := slices.Concat(blob...)
	header := slices.Concat(field(1, []byte(kind)), number(3, uint64(len(body))))
	return slices.Concat(binary.BigEndian.AppendUint32(nil, uint32(len(header))), header, body)
}

func rawFrame(kind string, block []byte) []byte { return blobFrame(kind, field(1, block)) }

// block returns a frame with the strings "", "a" and "b" and the given fields.
func block(fields ...[]byte) []byte {
	table := field(1, field(1), field(1, []byte("a")), field(1, []byte("b")))
	return rawFrame(typeData, slices.Concat(table, slices.Concat(fields...)))
}

func file(frames ...[]byte) []byte {
	return slices.Concat(rawFrame(typeHeader, Header{}.encode()), slices.Concat(frames...))
}

func dense(fields ...[]byte) []byte    { return field(2, field(2, fields...)) }
func way(fields ...[]byte) []byte      { return field(2, field(3, fields...)) }
func relation(fields ...[]byte) []byte { return field(2, field(4, fields...)) }

func readAll(tb testing.TB, data []byte) (osm.Batch, error) {
	batch := osm.NewBatch()
	f, err := NewFile("test.pbf", bytes.NewReader(data), int64(len(data)))
	for kind := osm.Node; kind <= osm.Relation && err == nil; kind++ {
		err = f.Scan(tb.Context(), kind, Whole, nil, func(b *osm.Block) func() error {
			kept := osm.Spans{b.All()}.Gather(kind)
			return func() error { batch[kind].Gather(osm.Spans{kept.All()}); return nil }
		})
	}
	return batch, err
}

// unusual uses what the format allows and common writers do not.
var unusual = file(
	rawFrame("Index", []byte("skipped")),
	block(),
	block(
		dense(deltas(1, 1, 2), deltas(8, 5, 6), deltas(9, -7, 8), field(5, deltas(2, 3, 4))),
		field(2, field(1, number(1, 6), number(8, 2), number(9, 4), field(4, number(1, 1<<64-1)))),
		field(2, field(5, number(1, 1))),
		way(number(1, 9), number(2, 1), number(3, 2), number(8, 2), deltas(8, 1), number(8, 2), number(99, 1)),
		number(17, 1000), number(18, 60_000), number(19, 100), number(20, 200),
	),
	block(relation(number(1, 1), field(8, []byte{1}), deltas(9, 9), field(10, []byte{1}))),
)

func TestUnusualButValidFile(t *testing.T) {
	batch, err := readAll(t, unusual)
	if err != nil || batch.Len() != 5 {
		t.Fatalf("%d objects, %v", batch.Len(), err)
	}
	for i, want := range []osm.Head{
		{ID: 1, Time: 180, Point: osm.Point{Lon: -68, Lat: 51}},
		{ID: 2, Time: 240, Point: osm.Point{Lon: 82, Lat: 61}},
		{ID: 3, Point: osm.Point{Lon: 22, Lat: 11}},
	} {
		if got := batch[osm.Node].Head(i); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
	if ways := batch[osm.Way]; !slices.Equal(ways.RefsOf(0), []int64{1, 2, 3}) || !ways.HasTag(0, "a", "b") {
		t.Errorf("got %+v", ways)
	}
}

func TestInvalidFilesAreRefusedByName(t *testing.T) {
	id, raw := number(1, 1), way(number(1, 1))
	zipped := bytes.Clone(new(deflater).deflate(raw))
	flipped := bytes.Clone(zipped)
	flipped[len(flipped)-1] ^= 1
	packed := func(size int, n protowire.Number, data []byte) []byte {
		return file(blobFrame(typeData, number(2, uint64(size)), field(n, data)))
	}
	huge := slices.Concat(field(1, []byte(typeData)), number(3, maxBlob+1))
	for i, c := range []struct {
		want string
		file []byte
	}{
		{"cut off", nil},
		{"not a PBF file", []byte("<html>Not Found</html>")},
		{"does not start with a PBF header", block()},
		{`unknown feature "Teleport"`, rawFrame(typeHeader, field(4, []byte("Teleport")))},
		{"over the limit of 32 MiB", file([]byte{0, 0, 0, byte(len(huge))}, huge)},
		{"expands past the limit", packed(maxBlob+1, 3, zipped)},
		{"damaged zlib", packed(len(raw), 3, flipped)},
		{"damaged zlib", packed(len(raw)-1, 3, zipped)},
		{"damaged zlib", packed(len(raw)+1, 3, zipped)},
		{"damaged zlib", packed(0, 3, nil)},
		{"damaged LZ4", packed(len(raw), 6, zipped)},
		{"compression is not supported", packed(len(raw), 7, zipped)},
		{"malformed", file(block([]byte{0x12, 0x7f}))},
		{"malformed", file(block(way()))},
		{"malformed", file(block(way(id, field(8, []byte{0x80}))))},
		{"unequal length", file(block(dense(deltas(1, 1, 2), deltas(8, 1), deltas(9, 1, 2))))},
		{"unequal length", file(block(dense(deltas(1, 1), deltas(8, 1), deltas(9, 1), field(5, deltas(2, 1, 2)))))},
		{"unequal length", file(block(way(id, number(2, 1))))},
		{"unequal length", file(block(relation(id, deltas(9, 1))))},
		{"string index", file(block(dense(deltas(1, 1), deltas(8, 1), deltas(9, 1), field(10, []byte{1}))))},
		{"string index", file(block(way(id, number(2, 1), number(3, 3))))},
		{"string index", file(block(relation(id, number(8, 3), deltas(9, 1), number(10, 0))))},
		{"unknown type", file(block(relation(id, number(8, 0), deltas(9, 1), number(10, 3))))},
		{"no position", file(block(field(2, field(1, id))))},
		{"not sorted as nodes", file(block(relation(id), way(id)))},
		{"way 1 follows 2", file(block(way(number(1, 2))), block(way(id)))},
		{"way 1 more than once", file(block(way(id)), block(way(id)))},
	} {
		if _, err := readAll(t, c.file); err == nil || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), "test.pbf") {
			t.Errorf("case %d: got %v, want the file's name and %q", i, err, c.want)
		}
	}
}

// The format has no trailer, so only a cut between two frames can pass.
func TestCutOffFilesAreRefused(t *testing.T) {
	whole := file(block(way(number(1, 1))))
	for n := range whole {
		if _, err := readAll(t, whole[:n]); errors.Is(err, errCutOff) == (n == len(file())) {
			t.Errorf("cut at %d: %v", n, err)
		}
	}
}

func TestUnpackAgainstPlainVarints(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want, packed := []int64{-1}, []byte(nil)
		widest := rapid.IntRange(1, 64).Draw(t, "bits")
		for _, value := range rapid.SliceOfN(rapid.Uint64(), rapid.IntRange(0, 200).Draw(t, "least"), 300).Draw(t, "values") {
			value = value * 0x9E3779B97F4A7C15 >> (63 - value%uint64(widest))
			want, packed = append(want, int64(value)), binary.AppendUvarint(packed, value)
		}
		if got, ok := unpack([]int64{-1}, packed); !ok || !slices.Equal(got, want) {
			t.Fatalf("got %v, %t; want %v", got, ok, want)
		}
		if _, ok := unpack(nil, append(packed, 0x80)); ok {
			t.Fatal("half a varint passes")
		}
	})
}

// FuzzRead holds that whatever is read can be written and read again.
func FuzzRead(f *testing.F) {
	f.Add(unusual)
	f.Add(file(block(way(number(1, 1), deltas(8, slices.Repeat([]int64{1, 1 << 20, 1 << 60}, 12)...)))))
	f.Add(file(blobFrame(typeData, number(2, 2), field(6, []byte{0x20, 0x12, 0}))))
	f.Add(encodeHeader(Header{Tombstones: true, Sequence: 1, Bounds: osm.NoBox}))
	f.Fuzz(func(t *testing.T, data []byte) {
		batch, err := readAll(t, data)
		if err != nil {
			return
		}
		var out bytes.Buffer
		_, err = Write(&out, Header{Tombstones: true}, func(w *Writer) error {
			return errors.Join(w.Add(batch[osm.Node]), w.Add(batch[osm.Way]), w.Add(batch[osm.Relation]))
		})
		again, readErr := readAll(t, out.Bytes())
		if err = errors.Join(err, readErr); err != nil || again.Len() != batch.Len() {
			t.Fatalf("%d objects read back as %d, %v", batch.Len(), again.Len(), err)
		}
		for kind, b := range batch {
			for i, id := range b.IDs {
				if !b.Same(i, again[kind], i) {
					t.Fatalf("%s %d reads back otherwise", b.Kind, id)
				}
			}
		}
	})
}
