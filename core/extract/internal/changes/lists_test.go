package changes

import (
	"testing"
	"time"

	"freshet/core/osm/change"
)

func TestOnlyListsThatSomeoneUsesKeepANewOneOut(t *testing.T) {
	l, cancelled := &Lists{kept: map[listKey]*keptList{}}, 0
	for n := range int64(maxWaiting) {
		l.kept[listKey{task: n + 1}] = &keptList{users: 1, cancel: func() { cancelled++ }}
	}
	if l.makeRoom() {
		t.Error("a full queue has room")
	}
	l.leave(l.kept[listKey{task: 7}])
	if !l.makeRoom() || cancelled != 1 || l.kept[listKey{task: 7}] != nil {
		t.Errorf("an abandoned list keeps its place; %d were cancelled", cancelled)
	}

	large := &keptList{users: 1, list: &change.List{Footprint: maxKeptBytes + 1}, asked: time.Now(), cancel: func() {}}
	l.kept[listKey{task: 7}] = large
	if l.trim(&keptList{}); l.makeRoom() {
		t.Error("a list that is being read does not count")
	}
	l.leave(large)
	if l.trim(&keptList{}); !l.makeRoom() || l.kept[listKey{task: 7}] != nil {
		t.Error("a list past the budget is kept after its last reader")
	}
}
