package e2e

import (
	"bytes"
	"compress/gzip"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// Each test here is a kind of bug that was reported against another copying tool.

func mustSay(tb testing.TB, job syncJob, text string) {
	tb.Helper()
	if !strings.Contains(job.Reason, text) {
		tb.Errorf("the reason %q does not say %q", job.Reason, text)
	}
}

func TestUnlistableSourceFailsTheJobAndDeletesNothing(t *testing.T) {
	t.Parallel()
	b := newBucket(t)
	s := openSite(t, nil, map[string]string{
		"broken": b.urlThrough(refusing(b.proxy(), isListing, http.StatusInternalServerError, "InternalError")),
		"absent": bucketURL(b.Endpoint, "no-such-bucket"),
		"empty":  b.url(),
	}, b.keys()...)
	before := named("model/a", "model/b", "model/d/c").write(t, s.synced)
	for source, text := range map[string]string{"broken": "InternalError", "absent": "bucket no-such-bucket does not exist", "empty": "model"} {
		mustSay(t, s.runSync("Failed", object{"source": source, "path": "model"}), text)
		s.mustHold(before)
	}
}

func TestDestinationThatRefusesListingIsNotTakenAsEmpty(t *testing.T) {
	t.Parallel()
	b := newBucket(t)
	s := openSite(t, nil, map[string]string{"synced": b.urlThrough(refusing(b.proxy(), isListing, http.StatusForbidden, "AccessDenied"))}, b.keys()...)
	named("m/a", "m/b").write(t, s.inbox)
	mustSay(t, s.runSync("Failed", object{"path": "m"}), "AccessDenied")
	b.mustHold(nil)
}

func TestKeysThatNoFolderCanHoldAreReportedAndWriteNothingOutside(t *testing.T) {
	t.Parallel()
	bad := []string{"m/../../x", "m/../y", "m/a//b", "m/./c", "m/" + strings.Repeat("n", 256)}
	s := openSite(t, nil, asInbox(t, append(keyList{"m/good"}, bad...)))
	s.mustReport(s.runSync("Failed", object{"path": "m"}), bad...)
	readTree(t, filepath.Dir(s.synced)).mustEqual(t, tree{"synced/m/good": "m/good"})
}

func TestLoopsLinksOutAndFIFOsAreReportedByPath(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	want := named("m/a", "m/d/b").write(t, s.inbox)
	named("beside").write(t, filepath.Dir(s.inbox))
	for link, target := range map[string]string{"m/d/loop": "..", "m/out": "../../beside", "m/alias": "a"} {
		check(t, os.Symlink(target, filepath.Join(s.inbox, link)))
	}
	check(t, syscall.Mkfifo(filepath.Join(s.inbox, "m/pipe"), 0o644))
	job := s.runSync("Failed", object{"path": "m"})
	s.mustReport(job, "m/d/loop", "m/out", "m/pipe")
	want["m/alias"] = want["m/a"]
	if s.mustHold(want); job.FilesCopied != 3 || job.FilesFailed != 3 || job.Reason == "" {
		t.Errorf("the job is %+v", job)
	}
}

// The change follows the copy at once, so it may well fall in the same second.
func TestResyncCopiesAChangeOfEqualSizeAndNothingElse(t *testing.T) {
	t.Parallel()
	b := newBucket(t)
	second := b.sibling(t)
	s := openSite(t, nil, map[string]string{"bucket": b.url(), "second": second.url(), "back": folderURL(t.TempDir())}, b.keys()...)
	for round, content := range []string{"aaaa", "bbbb"} {
		want := tree{"m/same": "same"}
		if round == 0 {
			want.write(t, s.inbox)
		}
		maps.Copy(want, tree{"m/changed": content}.write(t, s.inbox))
		for _, hop := range [][2]string{{"inbox", "back"}, {"back", "bucket"}, {"bucket", "second"}, {"second", "synced"}} {
			job := s.runSync("Completed", object{"path": "m", "source": hop[0], "destination": hop[1]})
			if job.FilesCopied != 2-round || job.FilesSkipped != round {
				t.Errorf("round %d, %s: the job is %+v", round, hop, job)
			}
		}
		b.mustHold(want)
		second.mustHold(want)
		s.mustHold(want)
	}
}

func TestGzippedTilesKeepTheirBytesAndGetTheirEncoding(t *testing.T) {
	t.Parallel()
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	_, err := w.Write([]byte(`{"asset":{"version":"1.0"},"root":{"content":{"uri":"plain.b3dm"}}}`))
	check(t, err)
	check(t, w.Close())

	b := newBucket(t)
	second := b.sibling(t)
	s := openSite(t, nil, map[string]string{"bucket": b.url(), "second": second.url()}, b.keys()...)
	want := tree{"m/tileset.json": zipped.String(), "m/t.b3dm": zipped.String(), "m/plain.b3dm": "b3dm", "m/notes.gz": zipped.String()}.write(t, s.inbox)
	for _, hop := range [][2]string{{"inbox", "bucket"}, {"bucket", "second"}, {"second", "synced"}} {
		s.runSync("Completed", object{"path": "m", "source": hop[0], "destination": hop[1]})
	}
	s.mustHold(want)
	for _, b := range []minioBucket{b, second} {
		b.mustHold(want)
		for key, encoding := range map[string]string{"m/tileset.json": "gzip", "m/t.b3dm": "gzip", "m/plain.b3dm": "", "m/notes.gz": ""} {
			head, err := b.Client.HeadObject(t.Context(), &s3.HeadObjectInput{Bucket: &b.name, Key: &key})
			check(t, err)
			gotEncoding, gotType := aws.ToString(head.ContentEncoding), aws.ToString(head.ContentType)
			if gotEncoding != encoding || strings.HasSuffix(key, ".json") != strings.HasPrefix(gotType, "application/json") {
				t.Errorf("%s has the encoding %q and the type %q", key, gotEncoding, gotType)
			}
		}
	}
}
