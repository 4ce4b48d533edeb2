package catalyst_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/go-json-experiment/json/jsontext"

	"freshet/core/catalyst"
	"freshet/core/demo/standin"
)

const emptySnapshot = "bafkreig6sfhegnp4okzecgx3v6gj6pohh5qzw6zjtrdqtggx64743rkmz4"

func listed(hash string, start, end any) string {
	return fmt.Sprintf(`{"hash":%q,"timeRange":{"initTimestamp":%v,"endTimestamp":%v}}`, hash, start, end)
}

func TestExampleOfSnapshotsHasOneHash(t *testing.T) {
	t.Parallel()
	list, invalid, err := newClient().Snapshots(t.Context(), specReply(t, "spec-snapshots.json"))
	if check(t, errors.Join(append(invalid, err)...)); !slices.Equal(list, []catalyst.Snapshot{{Hash: emptySnapshot, End: 1635897600000}}) {
		t.Errorf("got %v", list)
	}
}

func TestBadEntriesOfSnapshotsAreLeftOut(t *testing.T) {
	t.Parallel()
	entries := []string{
		listed(helloBaf, 8, 9), listed(helloQm, 0, 5), listed(helloBaf, 1, 2),
		listed("../x", 1, 2), listed(emptySnapshot, 3, 2), listed(emptySnapshot, 1, 2.5), listed(emptySnapshot, -1, 2),
		listed(emptySnapshot, 1, 1e18), listed(emptySnapshot, 1, `"2"`), listed(emptySnapshot, 1, "null"), "null", "7",
	}
	list, invalid, err := newClient().Snapshots(t.Context(), host(t, answering("["+strings.Join(entries, ",")+"]")))
	if check(t, err); !slices.Equal(list, []catalyst.Snapshot{{Hash: helloQm, End: 5}, {Hash: helloBaf, End: 9}}) || len(invalid) != 9 {
		t.Errorf("got %v and %q", list, invalid)
	}
	for _, reply := range []string{"null", "{}", "[", ""} {
		_, _, err := newClient().Snapshots(t.Context(), host(t, answering(reply)))
		mustFail(t, err, "/content/snapshots: it ")
	}
}

func TestSnapshotsComeLateAndGoWhenReplaced(t *testing.T) {
	t.Parallel()
	server, address := newServer(t)
	client, entities := newClient(), standin.NewEntities(0, 7, 1, 10)
	_, _, err := client.Snapshots(t.Context(), address)
	mustFail(t, err, "503")
	old := server.Snapshot(entities[1:]...)
	server.ReplaceSnapshot(old, entities...)
	var file bytes.Buffer
	if _, err := client.Download(t.Context(), address, old, catalyst.MaxFile, &file); !catalyst.Lacks(err) {
		t.Errorf("the replaced snapshot: %v", err)
	}
	list, _, err := client.Snapshots(t.Context(), address)
	if check(t, err); len(list) != 1 || list[0].End != entities[6].Time {
		t.Fatalf("got %v", list)
	}
	_, err = client.Download(t.Context(), address, list[0].Hash, catalyst.MaxFile, &file)
	if check(t, err); !slices.Equal(read(t, file.String()).ids, idsOf(entities)) {
		t.Errorf("got %s", &file)
	}
}

type rows struct {
	ids, raw []string
	invalid  map[int]error
}

func read(t *testing.T, file string) rows {
	t.Helper()
	var kept []catalyst.Deployment
	r := rows{invalid: map[int]error{}}
	check(t, catalyst.ReadSnapshot(strings.NewReader(file),
		func(d catalyst.Deployment) error { kept = append(kept, d); return nil },
		func(line int, err error) { r.invalid[line] = err }))
	for _, d := range kept {
		mustBeSound(t, d)
		r.ids, r.raw = append(r.ids, d.ID), append(r.raw, string(d.Raw))
	}
	return r
}

func mustBeSound(t *testing.T, d catalyst.Deployment) {
	t.Helper()
	object := jsontext.Value(d.Raw).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) && d.Raw[0] == '{'
	if !object || !catalyst.ValidHash(d.ID) || d.Type == "" || len(d.Pointers) == 0 || d.Time < 0 || d.LocalTime < 0 {
		t.Errorf("%+v was accepted", d)
	}
}

func TestRealSnapshots(t *testing.T) {
	t.Parallel()
	for hash, want := range map[string][2]int{
		emptySnapshot: {0, 0},
		"bafkreibivsdakhiouzuth2nr7c4d3iiolbobj32xhat3nzm5uwyi4raxwu": {9, 0},
		"bafkreico6luxnkk5vxuxvmpsg7hva4upamyz3br2b6ucc7rf3hdlcaehha": {0, 9},
	} {
		if got := read(t, string(sharedFile(t, "snapshots/"+hash))); [2]int{len(got.ids), len(got.invalid)} != want {
			t.Errorf("%s: got %+v, want %d valid and invalid lines", hash, got, want)
		}
	}
}

func TestSnapshotReadsTheSameHoweverItWasSaved(t *testing.T) {
	t.Parallel()
	var lines []string
	for _, entity := range standin.NewEntities(0, 200, 0, 0) { // more than one buffer
		lines = append(lines, strings.TrimSpace(entity.SnapshotLine()))
	}
	for _, file := range []string{
		strings.Join(lines, "\n"), "\ufeff" + strings.Join(lines, "\r\n") + "\r\n", "\ufeff### header\n\n " + strings.Join(lines, "\t\n###\n  "),
	} {
		if got := read(t, file); !slices.Equal(got.raw, lines) || len(got.invalid) != 0 {
			t.Errorf("%.30q: %d rows, and %v", file, len(got.raw), got.invalid)
		}
	}
}

func TestBadLineIsReportedAndStopsNothing(t *testing.T) {
	t.Parallel()
	entity := standin.NewEntity(0, "scene", 0, 0)
	good := entity.SnapshotLine()
	with := func(field string) string { return strings.TrimSuffix(good, "}\n") + "," + field + "}\n" }
	for _, c := range [][2]string{
		{"{\n", "not valid JSON"},
		{"[]\n", "it has the wrong type"},
		{strings.Replace(good, "entityId", "entityID", 1), `entityId "" is not`},
		{with(`"entityId":"../../etc"`), "not a content hash"},
		{with(`"entityType":""`), entity.ID + ": entityType is missing"},
		{with(`"pointers":[]`), "pointers is missing or empty"},
		{with(`"pointers":[1]`), "pointers/0 has the wrong type"},
		{with(`"pointers":[` + strings.Repeat(`"a",`, 10_000) + `"a"]`), "pointers has more than 10000 items"},
		{with(`"authChain":[]`), "authChain is missing or empty"},
		{with(`"authChain":null`), "authChain has the wrong type"},
		{with(`"entityTimestamp":1.5`), "not a whole number"},
		{with(`"entityTimestamp":1e15`), "in the future"},
		{with(`"padding":"` + strings.Repeat("x", 11<<20) + `"`), "longer than"},
	} {
		got := read(t, good+"\n"+c[0]+good)
		if mustFail(t, got.invalid[3], c[1]); len(got.ids) != 2 || len(got.invalid) != 1 {
			t.Errorf("%s: %d rows, and %v", c[1], len(got.ids), got.invalid)
		}
	}
}

func TestFaultOfTheReaderOrVisitorEndsTheReading(t *testing.T) {
	t.Parallel()
	line, failed, visits := standin.NewEntity(0, "scene", 0, 0).SnapshotLine(), errors.New("failed"), 0
	noInvalid := func(line int, err error) { t.Errorf("line %d: %v", line, err) }
	broken := io.MultiReader(strings.NewReader(line+line[:50]), iotest.ErrReader(failed))
	byReader := catalyst.ReadSnapshot(broken, func(catalyst.Deployment) error { visits++; return nil }, noInvalid)
	byVisitor := catalyst.ReadSnapshot(strings.NewReader(line+line), func(catalyst.Deployment) error { visits++; return failed }, noInvalid)
	if !errors.Is(byReader, failed) || !errors.Is(byVisitor, failed) || visits != 2 {
		t.Errorf("got %v and %v after %d visits", byReader, byVisitor, visits)
	}
}

func FuzzReadSnapshot(f *testing.F) {
	f.Add("### header\r\n" + standin.NewEntity(0, "scene", 0, 0).SnapshotLine() + "{}")
	f.Fuzz(func(t *testing.T, file string) {
		got := read(t, file)
		if again := read(t, strings.Join(got.raw, "\n")); !slices.Equal(again.ids, got.ids) {
			t.Errorf("the rows %q read again as %q", got.ids, again.ids)
		}
	})
}

func FuzzSnapshots(f *testing.F) {
	f.Add([]byte("[" + listed(helloBaf, 8, 9) + "," + listed(helloQm, 0, 5) + "," + listed(helloBaf, 1, 2) + ",null]"))
	server, set := canned(f)
	client := newClient()
	f.Fuzz(func(t *testing.T, reply []byte) {
		set(reply)
		list, _, _ := client.Snapshots(t.Context(), server)
		seen, end := map[string]bool{}, int64(0)
		for _, snapshot := range list {
			if !catalyst.ValidHash(snapshot.Hash) || seen[snapshot.Hash] || snapshot.End < end {
				t.Fatalf("got %v", list)
			}
			seen[snapshot.Hash], end = true, snapshot.End
		}
	})
}
