package gis

import (
	"errors"
	"os"
	"slices"
	"testing"
	"time"

	"freshet/core/disk"
	"freshet/core/fault"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fill makes a cache with 100 bytes and a report for each of the versions 1 to 4, last used in that order, long ago.
func fill(t *testing.T, budget int64) *cache {
	dir := t.TempDir()
	c := &cache{root: dir, space: disk.Space{Dir: dir}, budget: budget}
	check(t, disk.MakeDir(c.folder(1)))
	for n := 1; n <= 4; n++ {
		path := c.path(specOf(1, n))
		check(t, errors.Join(os.WriteFile(path, make([]byte, 100), 0o600), writeReport(path, storedReport{Size: 100})))
		for _, suffix := range []string{"", reportSuffix} {
			check(t, os.Chtimes(path+suffix, time.Time{}, time.Now().Add(time.Duration(n-10)*keepIdle)))
		}
	}
	return c
}

func mustKeep(t *testing.T, c *cache, numbers ...int) {
	t.Helper()
	var got, want []string
	for _, e := range c.entries(1) {
		got = append(got, e.path)
	}
	for _, n := range numbers {
		want = append(want, c.path(specOf(1, n)), c.path(specOf(1, n))+reportSuffix)
	}
	if !slices.Equal(got, want) {
		t.Errorf("the cache has %q, want %q", got, want)
	}
}

func mustOpen(t *testing.T, c *cache, number int) *File {
	t.Helper()
	file, err := c.open(specOf(1, number))
	check(t, err)
	return file
}

func TestEvictionGoesByLastUseAndSparesWhatIsBeingRead(t *testing.T) {
	c := fill(t, 300)
	reading := mustOpen(t, c, 1)
	check(t, mustOpen(t, c, 2).Close())
	if !c.trim() {
		t.Error("the budget is said not to hold")
	}
	mustKeep(t, c, 1, 2, 4)
	if c.budget = 50; c.trim() {
		t.Error("the budget is said to hold")
	}
	mustKeep(t, c, 1)
	check(t, reading.Close())
	c.trim()
	mustKeep(t, c)
}

func TestFilesGiveWayOnAFullDisk(t *testing.T) {
	c := fill(t, 1000)
	check(t, c.ensureSpace())
	mustKeep(t, c, 1, 2, 3, 4)
	c.space.MinFree = 1 << 60
	if err := c.ensureSpace(); fault.CodeOf(err) != fault.NoSpace {
		t.Errorf("got %v", err)
	}
	mustKeep(t, c)
}

func TestFilesMakeRoomForOtherWorkOnlyIfThatIsEnough(t *testing.T) {
	c := fill(t, 1000)
	c.reclaim(401)
	mustKeep(t, c, 1, 2, 3, 4)
	c.reclaim(101)
	mustKeep(t, c, 3, 4)
}

func TestADamagedFileCountsAsNotMade(t *testing.T) {
	c := fill(t, 1000)
	check(t, errors.Join(os.Truncate(c.path(specOf(1, 1)), 99), os.Truncate(c.path(specOf(1, 2))+reportSuffix, 9)))
	for n := 1; n <= 2; n++ {
		if _, err := c.open(specOf(1, n)); !errors.Is(err, os.ErrNotExist) {
			t.Errorf("file %d: got %v", n, err)
		}
	}
}

func TestIdleFilesOfPastVersionsAndLeftoversExpire(t *testing.T) {
	c := fill(t, 1000)
	check(t, mustOpen(t, c, 2).Close())
	check(t, os.Rename(c.path(specOf(1, 3)), c.path(specOf(1, 4))+claimSuffix))
	c.expire(1, specOf(1, 4).Version.Name)
	mustKeep(t, c, 2, 4)
}

func TestAClaimHoldsOnlyAgainstOtherNodesWhileItIsRenewed(t *testing.T) {
	path := t.TempDir() + "/file"
	_, err := newClaim(path, 1)
	check(t, err)
	first, err := newClaim(path, 1) // as after a restart
	check(t, err)
	first.renew(0.25)
	if _, err := newClaim(path, 2); !errors.Is(err, os.ErrExist) {
		t.Errorf("a second node got %v", err)
	}
	if node, progress, live := readClaim(path); node != 1 || progress != 0.25 || !live {
		t.Errorf("the claim is of node %d at %v, live %t", node, progress, live)
	}
	check(t, os.Chtimes(path+claimSuffix, time.Time{}, time.Now().Add(-claimLife)))
	second, err := newClaim(path, 2)
	check(t, err)
	if first.release(); !claimedByOther(path, 1) {
		t.Error("a node that woke up removed its successor's claim")
	}
	if second.release(); claimedByOther(path, 1) {
		t.Error("a released claim holds")
	}
}
