package catalyst_test

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"freshet/core/catalyst"
	"freshet/core/testenv"
)

const (
	helloQm  = "QmaozNR7DZHQK1ZcU9p7QdrshMvXqWK6gpu5rmrkPdT3L4"
	helloBaf = "bafkreifzjut3te2nhyekklss27nh3k72ysco7y32koao5eei66wof36n5e"
)

func TestHashVectors(t *testing.T) {
	t.Parallel()
	type vector struct {
		Length       int
		Text, V0, V1 string
	}
	var vectors struct{ Patterned, Texts []vector }
	check(t, json.Unmarshal(sharedFile(t, "hash-vectors.json"), &vectors))
	if len(vectors.Patterned) == 0 || len(vectors.Texts) == 0 {
		t.Fatal("there are no vectors")
	}
	period := make([]byte, 251)
	for i := range period {
		period[i] = byte(i)
	}
	for _, v := range append(vectors.Patterned, vectors.Texts...) {
		content := slices.Concat(bytes.Repeat(period, v.Length/251+1)[:v.Length], []byte(v.Text))
		if got := catalyst.Hash(content); got != v.V1 {
			t.Errorf("%d bytes: got %s, want %s", len(content), got, v.V1)
		}
		check(t, catalyst.Verify(v.V0, bytes.NewReader(content)))
		check(t, catalyst.Verify(v.V1, iotest.HalfReader(io.MultiReader(bytes.NewReader(content[:len(content)/3]), bytes.NewReader(content[len(content)/3:])))))
	}
}

func TestRealFilesVerifyAndChangedOnesDoNot(t *testing.T) {
	t.Parallel()
	for _, path := range append(testenv.SharedFiles(t, "data/catalyst/contents", "*"), testenv.SharedFiles(t, "data/catalyst/snapshots", "*")...) {
		content, err := os.ReadFile(path)
		check(t, err)
		if err := catalyst.Verify(filepath.Base(path), bytes.NewReader(content)); err != nil {
			t.Errorf("%s: %v", filepath.Base(path), err)
		}
		content[len(content)-1]++
		mustFail(t, catalyst.Verify(filepath.Base(path), bytes.NewReader(content)), "wrong hash")
	}
}

func TestOnlyWholeHashesAreValid(t *testing.T) {
	t.Parallel()
	for _, hash := range []string{helloQm, helloBaf} {
		check(t, catalyst.Verify(hash, strings.NewReader("hello world")))
		for _, bad := range []string{"", hash[:2], hash + "a", hash[1:], "x" + hash[1:], hash[:len(hash)-3] + "/..", hash[:len(hash)-2] + "é", hash[:len(hash)-1] + "\n"} {
			mustFail(t, catalyst.Verify(bad, strings.NewReader("hello world")), "not a content hash")
		}
	}
}

func TestUnreadableContentIsNotTakenForWrong(t *testing.T) {
	t.Parallel()
	if err := catalyst.Verify(helloBaf, iotest.ErrReader(os.ErrPermission)); err == nil || catalyst.Lacks(err) {
		t.Errorf("got %v", err)
	}
}
