package tileset

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

const sample = `{"asset": {"uri": "no"}, "schemaUri": "schema.json", "root": {
	"content": {"uri": "a%20b.b3dm?v=2#top"}, "extras": {"content": {"uri": "no"}},
	"children": [
		{"content": {"url": "old\\100%.b3dm"}},
		{"contents": [{"uri": "https://example.org/no"}, {"uri": "/no"}, {"uri": "data:,no"}, {"uri": "{level}/{x}.glb"}, {"uri": "../c.json"}]}
	]}}`

func references(file string) (paths []string, err error) {
	err = References(strings.NewReader(file), func(r Reference) error {
		paths = append(paths, r.Path)
		return nil
	})
	return paths, err
}

func TestReferencesAreTheSameHoweverSaved(t *testing.T) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	if _, err := w.Write([]byte(sample)); err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	for _, file := range []string{sample, "\ufeff" + strings.ReplaceAll(sample, "\n", "\r\n"), packed.String()} {
		if got, err := references(file); err != nil || !slices.Equal(got, []string{"schema.json", "a b.b3dm", "old/100%.b3dm", "{level}/{x}.glb", "../c.json"}) {
			t.Errorf("%.20q gave %q, %v", file, got, err)
		}
	}
}

func TestDamagedAndOversizedTilesetsAreRefused(t *testing.T) {
	for _, file := range []string{"", sample[:90], "\x1f\x8bxx", `{"a":` + strings.Repeat("[", 20_000), `{"a":"` + strings.Repeat("x", 2*maxPreamble) + `"}`} {
		if _, err := references(file); !errors.Is(err, ErrMalformed) {
			t.Errorf("%.20q gave %v", file, err)
		}
	}
	if _, err := references(`{"asset":"` + strings.Repeat("x", 2*maxToken) + `"}`); !errors.Is(err, errTooLarge) {
		t.Errorf("a huge value gave %v", err)
	}
}

func TestAFailedReadIsNotBlamedOnTheContent(t *testing.T) {
	broken := errors.New("broken")
	for _, size := range []int{0, 90} {
		err := References(io.MultiReader(strings.NewReader(sample[:size]), iotest.ErrReader(broken)), func(Reference) error { return nil })
		if !errors.Is(err, broken) || errors.Is(err, ErrMalformed) {
			t.Errorf("after %d bytes: %v", size, err)
		}
	}
}

func FuzzReferences(f *testing.F) {
	f.Add(sample)
	f.Fuzz(func(t *testing.T, file string) {
		paths, _ := references(file)
		for _, path := range paths {
			Reference{path}.Pattern() // must not panic
		}
		if slices.ContainsFunc(paths, func(path string) bool { return path == "" || len(path) > maxReference }) {
			t.Fatalf("got %q", paths)
		}
	})
}
