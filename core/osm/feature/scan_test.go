package feature

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"freshet/core/osm/pbf"
	"freshet/core/testenv"
)

// wkbSink appends each geometry to a list that all sinks share.
type wkbSink struct {
	all     *[]byte
	pending []byte
}

func (s *wkbSink) Add(f *Feature) { s.pending = f.AppendWKB(s.pending) }

func (s *wkbSink) Flush() error {
	*s.all, s.pending = append(*s.all, s.pending...), nil
	return nil
}

func scanAndorra(ctx context.Context, t *testing.T, options Options) (all []byte, err error) {
	t.Helper()
	file, err := pbf.Open(testenv.Shared(t, "data/osm/extracts/andorra-2013.osm.pbf"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	_, err = Scan(ctx, FromFile(file), options, func() Sink { return &wkbSink{all: &all} })
	return all, err
}

func TestSpillingAndWorkersChangeNothing(t *testing.T) {
	var progress []float64
	want, err := scanAndorra(t.Context(), t, Options{Workers: 1, Progress: func(done float64) { progress = append(progress, done) }})
	if err != nil || len(want) < 1e6 || !slices.IsSorted(progress) || progress[len(progress)-1] != 1 {
		t.Fatalf("got %d bytes, progress %v and %v", len(want), progress, err)
	}
	for _, memory := range []int{1, 300_000} {
		dir := t.TempDir()
		got, err := scanAndorra(t.Context(), t, Options{Workers: 5, TempDir: dir, memory: memory})
		if left, _ := os.ReadDir(dir); err != nil || !slices.Equal(got, want) || len(left) > 0 {
			t.Errorf("in %d bytes of memory: got %d bytes, want %d; left %v; %v", memory, len(got), len(want), left, err)
		}
	}
}

func TestAFailedSpillEndsTheScan(t *testing.T) {
	if _, err := scanAndorra(t.Context(), t, Options{TempDir: filepath.Join(t.TempDir(), "none"), memory: 1}); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func TestCancellingEndsTheScan(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	blocks := 0
	_, err := scanAndorra(ctx, t, Options{Progress: func(float64) { blocks++; cancel() }})
	if !errors.Is(err, context.Canceled) || blocks != 1 {
		t.Errorf("got %v after %d blocks", err, blocks)
	}
}
