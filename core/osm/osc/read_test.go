package osc

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/klauspost/compress/gzip"
	"pgregory.net/rapid"

	"freshet/core/fault"
	"freshet/core/osm"
	"freshet/core/osm/model"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // unless the command line says otherwise
	m.Run()
}

func zip(text string) []byte {
	var out bytes.Buffer
	gz := gzip.NewWriter(&out)
	_, _ = io.WriteString(gz, text)
	_ = gz.Close()
	return out.Bytes()
}

func collect(objects *[]model.Object) func(osm.Batch) error {
	return func(batch osm.Batch) error {
		for _, block := range batch {
			for i := range block.Len() {
				*objects = append(*objects, model.ObjectAt(block, i))
			}
		}
		return nil
	}
}

func discard(osm.Batch) error { return nil }

// readAll returns a document's objects in file order.
func readAll(gz []byte) (objects []model.Object, err error) {
	err = Read(bytes.NewReader(gz), 1, collect(&objects))
	return objects, err
}

func modify(objects string) string { return "<osmChange><modify>" + objects + "</modify></osmChange>" }

const sample = "\uFEFF<?xml version='1.0' encoding='UTF-8'?>\r\n" + `<!-- <node id="99"/> -->
<osmChange version="0.6">
 <bounds minlat="1"/><note>text <![CDATA[<node>]]><b><node id="98"/></b></note>
 <create/>
 <modify>
  <way id = '4' version="3" timestamp="2026-01-01T11:00:05+01:00" user="a > b" uid="7" changeset="8">
   <bbox><nd ref="97"/></bbox><nd ref="12000000000"></nd><nd ref="-2" lat="1" lon="1"/>
  </way >
  <relation id="7"><member ref="4" type="way" role='"o"'/><member type="relation" ref="7"/></relation>
  <changeset id="96"><tag k="a" v="b"/></changeset>
 </modify>
 <create><node lon="-1.2" lat="6" id="9" version="1">
  <tag k="&lt;&gt;&amp;&quot;&apos;" v="a&#10;b&#x1F600;é"/><tag k="spaces" v="a` + "\r\nb\tc\rd" + `"/>
 </node></create>
 <delete><node id="9" version="2" timestamp="2026-01-01T10:00:09Z" lat="" lon="1"><tag k="a" v="b"/></node></delete>
 <modify><way id="4" version="4" visible="false"><nd ref="1"/></way></modify>
</osmChange>
<!-- end -->
`

func member(kind osm.Kind, id int64, role string) model.Member {
	return model.Member{Key: model.Key{Kind: kind, ID: id}, Role: role}
}

var sampleObjects = []model.Object{
	{
		Kind: osm.Way, Head: osm.Head{ID: 4, Version: 3, Time: 1767261605},
		Members: []model.Member{member(osm.Node, 12_000_000_000, ""), member(osm.Node, -2, "")},
	},
	{Kind: osm.Relation, Head: osm.Head{ID: 7}, Members: []model.Member{member(osm.Way, 4, `"o"`), member(osm.Relation, 7, "")}},
	{
		Kind: osm.Node, Head: osm.Head{ID: 9, Version: 1, Point: osm.Point{Lon: -12_000_000, Lat: 60_000_000}},
		Tags: [][2]string{{`<>&"'`, "a\nb😀é"}, {"spaces", "a b c d"}},
	},
	{Kind: osm.Node, Head: osm.Head{ID: 9, Version: 2, Time: 1767261609, Deleted: true}},
	{Kind: osm.Way, Head: osm.Head{ID: 4, Version: 4, Deleted: true}},
}

func TestReadWhereverTheBufferEnds(t *testing.T) {
	for size := 110; size <= len(sample)+1; size++ {
		var got []model.Object
		s := &scanner{in: iotest.OneByteReader(strings.NewReader(sample)), buffer: make([]byte, size), limit: maxDocument}
		if err := read(s, 1, collect(&got)); err != nil || !reflect.DeepEqual(got, sampleObjects) {
			t.Fatalf("buffer of %d: %v\n got %+v\nwant %+v", size, err, got, sampleObjects)
		}
	}
}

func TestBatchesAreBoundedAndFresh(t *testing.T) {
	var batches []osm.Batch
	err := Read(bytes.NewReader(zip(sample)), 2, func(b osm.Batch) error { batches = append(batches, b); return nil })
	if err != nil || len(batches) != 3 || batches[0].Len() != 2 || batches[2].Len() != 1 {
		t.Fatalf("%d batches, %v", len(batches), err)
	}
	var got []model.Object
	for _, batch := range batches {
		_ = collect(&got)(batch)
	}
	if !reflect.DeepEqual(got, sampleObjects) {
		t.Errorf("got %+v", got)
	}
}

func TestErrorsOfOthersPassThrough(t *testing.T) {
	stop := errors.New("stop")
	if err := Read(bytes.NewReader(zip(sample)), 1, func(osm.Batch) error { return stop }); !errors.Is(err, stop) {
		t.Errorf("callback's error: got %v", err)
	}
	broken := io.MultiReader(bytes.NewReader(zip(sample)[:50]), iotest.ErrReader(fault.New(fault.Unavailable, "%w", stop)))
	if err := Read(broken, 1, discard); !errors.Is(err, stop) || fault.CodeOf(err) != fault.Unavailable {
		t.Errorf("source's error: got %v", err)
	}
}

func TestCutOffOrDamagedFilesAreRefused(t *testing.T) {
	whole := zip(sample)
	for n := range whole {
		if _, err := readAll(whole[:n]); !errors.Is(err, errCutOff) {
			t.Errorf("gzip cut at %d: %v", n, err)
		}
	}
	for n := range strings.Index(sample, "</osmChange>") + len("</osmChange>") {
		if err := read(newScanner(strings.NewReader(sample[:n]), maxDocument), 1, discard); !errors.Is(err, errCutOff) {
			t.Errorf("XML cut at %d: %v", n, err)
		}
	}
	// The checksum lies several buffers beyond the closing tag.
	padded := zip(sample + strings.Repeat(" ", 3*maxToken))
	padded[len(padded)-6] ^= 1
	for name, file := range map[string][]byte{"checksum": padded, "not gzip": []byte(sample)} {
		if _, err := readAll(file); fault.CodeOf(err) != fault.Invalid {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestInvalidDocumentsAreRefusedByName(t *testing.T) {
	tagged := func(value string) string { return modify(`<way id="1"><tag k="a" v="` + value + `"/></way>`) }
	for text, want := range map[string]string{
		`<html><body/></html>`:                                              "starts with <html>",
		`<!DOCTYPE osmChange><osmChange/>`:                                  "DOCTYPE",
		`<osmChange/><osmChange/>`:                                          "follows the end",
		`<osmChange><way id="1"/></osmChange>`:                              "<way> is outside",
		`<osmChange><create></modify></osmChange>`:                          "<create> is closed by </modify>",
		modify(`<way id=1/>`):                                               "not a tag",
		modify(`<way/>`):                                                    "<way> has no id",
		modify(`<way id="9223372036854775808"/>`):                           "invalid id",
		modify(`<way id="1" version="2147483648"/>`):                        "invalid version",
		modify(`<way id="1" timestamp="today"/>`):                           "invalid timestamp",
		modify(`<node id="1" lon="1"/>`):                                    "has no lat",
		modify(`<node id="1" lon="215.0" lat="1"/>`):                        "invalid lon",
		modify(`<node id="1" lon="NaN" lat="1"/>`):                          "invalid lon",
		modify(`<way id="1"><nd/></way>`):                                   "<nd> has no ref",
		modify(`<relation id="1"><member type="area" ref="1"/></relation>`): "invalid type",
		tagged("a & b"):                                                     "invalid v", tagged("&nbsp;"): "invalid v", tagged("&#0;"): "invalid v",
		tagged("&#xD800;"): "invalid v", tagged("\x01"): "invalid v", tagged("caf\xe9"): "invalid v",
	} {
		if _, err := readAll(zip(text)); fault.CodeOf(err) != fault.Invalid || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestLimits(t *testing.T) {
	const ref = `<nd ref="1234567890"/>`
	for want, text := range map[string]string{
		"longer than 256 KiB":          "<!--" + strings.Repeat("x", maxToken) + "--><osmChange/>",
		"longer than 1024 bytes":       modify(`<way id="1"><tag k="a" v="` + strings.Repeat("x", maxString+1) + `"/></way>`),
		"way 1 takes more than 16 MiB": modify(`<way id="1">` + strings.Repeat(ref, maxObject/len(ref)+2) + `</way>`),
		"more than 20 MiB":             modify(strings.Repeat(" ", 20<<20)),
	} {
		err := read(newScanner(strings.NewReader(text), 20<<20), 1, discard)
		if fault.CodeOf(err) != fault.TooLarge || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestDegrees(t *testing.T) {
	for text, want := range map[string]int32{
		"0": 0, "-0.0000001": -1, "180": 1_800_000_000, "7.": 70_000_000, ".5": 5_000_000, "1.0E-4": 1000,
		"1.23456784999": 12_345_678, "1.23456785": 12_345_679, "-1.23456785": -12_345_679,
		"0.100000000000000005551": 1_000_000, "1.000000000000000000000e2": 1_000_000_000, "-214.7483648": math.MinInt32,
	} {
		if got, ok := parseDegrees([]byte(text)); !ok || got != want {
			t.Errorf("%s: got %d, %t", text, got, ok)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.Int32().Draw(t, "coordinate")
		if got, ok := parseDegrees(osm.AppendDegrees(nil, want)); !ok || got != want {
			t.Fatalf("got %d, %t", got, ok)
		}
	})
}

func TestAllocationsDoNotFollowElements(t *testing.T) {
	var objects strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&objects, `<node id="%d" version="1" timestamp="2026-01-01T10:00:00Z" lat="1.5" lon="2"><tag k="a" v="&#10;%[1]d"/></node>`, i)
	}
	file := zip(modify(objects.String()))
	var err error
	if n := testing.AllocsPerRun(2, func() { err = Read(bytes.NewReader(file), 5000, discard) }); err != nil || n > 500 {
		t.Errorf("%v allocations for 10,000 elements, %v", n, err)
	}
}

// FuzzRead holds that whatever is read can be written and read again.
func FuzzRead(f *testing.F) {
	f.Add(sample)
	f.Add(modify(`<node id="1" lon="1e1" lat="-0.123456789"/>`))
	f.Fuzz(func(t *testing.T, text string) {
		var objects []model.Object
		s := &scanner{in: strings.NewReader(text), buffer: make([]byte, 2048), limit: maxDocument}
		if err := read(s, 3, collect(&objects)); err != nil {
			if fault.CodeOf(err) == fault.Internal {
				t.Fatalf("not a fault: %v", err)
			}
			return
		}
		first := writeAll(t, objects...)
		again, err := readAll(first)
		if err != nil || len(again) != len(objects) || !bytes.Equal(writeAll(t, again...), first) {
			t.Fatalf("%v\n got %+v\nwant %+v", err, again, objects)
		}
	})
}
