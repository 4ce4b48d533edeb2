package feed_test

import (
	"bytes"
	"io"
	"os"
	"slices"
	"testing"

	"freshet/core/osm/feed"
)

// openers returns diffs 1 and later.
func (h *history) openers() (openers []feed.Opener) {
	for _, diff := range h.diffs[1:] {
		openers = append(openers, func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(diff)), nil })
	}
	return openers
}

func TestMergeKeepsTheLastEntryOfEachObject(t *testing.T) {
	h, dir := randomHistory(t, 1, 35), t.TempDir()
	for _, n := range []int{0, 1, 2, 16, 17, 35} { // more than 16 take two stages
		merged, err := feed.Merge(t.Context(), dir, h.openers()[:n])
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
	h.diffs[2] = h.diffs[2][:len(h.diffs[2])-1]
	if _, err := feed.Merge(t.Context(), t.TempDir(), h.openers()); err == nil {
		t.Error("it was merged")
	}
}
