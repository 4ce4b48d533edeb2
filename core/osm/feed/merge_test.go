package feed_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"freshet/core/osm/feed"
)

// saveDiffs returns the paths of diffs 1 and later.
func (h *history) saveDiffs() (paths []string) {
	dir := h.TempDir()
	for n, diff := range h.diffs[1:] {
		paths = append(paths, filepath.Join(dir, fmt.Sprint(n)))
		h.check(os.WriteFile(paths[n], diff, 0o600))
	}
	return paths
}

func TestMergeKeepsTheLastEntryOfEachObject(t *testing.T) {
	h, dir := randomHistory(t, 1, 35), t.TempDir()
	paths := h.saveDiffs()
	for _, n := range []int{0, 1, 2, 16, 17, 35} { // more than 16 take two stages
		merged, err := feed.Merge(t.Context(), dir, paths[:n])
		h.check(err)
		entries := h.read(merged)
		h.check(merged.Close())
		if d := world(entries...).Difference(world(slices.Concat(h.entries[:n+1]...)...)); d != "" {
			t.Errorf("%d diffs: %s", n, d)
		}
		if d := difference(mergeByVersion(h.files[0], entries, false), h.files[n]); d != "" {
			t.Errorf("the first file with %d diffs: %s", n, d)
		}
	}
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("merging left %v (%v)", left, err)
	}
}

func TestMergeRefusesADiffThatIsCutShort(t *testing.T) {
	h := randomHistory(t, 1, 3)
	paths := h.saveDiffs()
	h.check(os.Truncate(paths[1], int64(len(h.diffs[2])-1)))
	if _, err := feed.Merge(t.Context(), t.TempDir(), paths); err == nil {
		t.Error("it was merged")
	}
}
