package tileset

import (
	"bytes"
	"compress/gzip"
	"errors"
	"slices"
	"strings"
	"testing"
)

const sample = `{"asset": {"uri": "no"}, "schemaUri": "schema.json", "root": {
	"content": {"uri": "a%20b.b3dm?v=2#top"}, "extras": {"content": {"uri": "no"}},
	"children": [
		{"content": {"url": "old\\100%.b3dm"}},
		{"contents": [{"uri": "https://example.org/no"}, {"uri": "/no"}, {"uri": "data:,no"}, {"uri": "{level}/no"}, {"uri": "../c.json"}]}
	]}}`

func references(file string) (paths []string, err error) {
	err = References(strings.NewReader(file), func(path string) error {
		paths = append(paths, path)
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
		if got, err := references(file); err != nil || !slices.Equal(got, []string{"schema.json", "a b.b3dm", "old/100%.b3dm", "../c.json"}) {
			t.Errorf("%.20q gave %q, %v", file, got, err)
		}
	}
}

func TestDamagedAndOversizedTilesetsAreRefused(t *testing.T) {
	for _, file := range []string{"", sample[:90], "\x1f\x8bxx", strings.Repeat("[", 20_000)} {
		if _, err := references(file); err == nil {
			t.Errorf("%.20q was accepted", file)
		}
	}
	if _, err := references(`{"a":"` + strings.Repeat("x", 2*maxToken) + `"}`); !errors.Is(err, errTooLarge) {
		t.Errorf("a huge value gave %v", err)
	}
}

func FuzzReferences(f *testing.F) {
	f.Add(sample)
	f.Fuzz(func(t *testing.T, file string) {
		paths, _ := references(file)
		if slices.ContainsFunc(paths, func(path string) bool { return path == "" || len(path) > maxReference }) {
			t.Fatalf("got %q", paths)
		}
	})
}
