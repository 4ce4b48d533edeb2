package e2e

import (
	"bytes"
	"context"
	"crypto/sha1"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"freshet/core/catalyst"
	"freshet/core/demo/standin"
	"freshet/core/testenv"
)

const journalFolder = "freshet-unpublished"

// contentStore looks into the ledger's store, in the layout of deployments-to-sqs.
type contentStore interface {
	place(key string) string
	read(key string) ([]byte, error)
	write(key string, content []byte)
	places() []string // of everything in it
	hasJournal() bool
}

type contentFolder struct {
	tb  testing.TB
	dir string
}

func (contentFolder) place(key string) string {
	sum := sha1.Sum([]byte(key))
	return fmt.Sprintf("%x/%s", sum[:2], key)
}

func (f contentFolder) read(key string) ([]byte, error) {
	return os.ReadFile(filepath.Join(f.dir, f.place(key)))
}

func (f contentFolder) write(key string, content []byte) {
	tree{f.place(key): string(content)}.write(f.tb, f.dir)
}

func (f contentFolder) places() []string { return readTree(f.tb, f.dir).paths() }

func (f contentFolder) hasJournal() bool {
	entries, _ := os.ReadDir(filepath.Join(f.dir, journalFolder)) // a missing one has none
	return len(entries) > 0
}

type contentBucket struct{ minioBucket }

func (contentBucket) place(key string) string { return key }

func (b contentBucket) read(key string) ([]byte, error) {
	got, err := b.Client.GetObject(context.WithoutCancel(b.tb.Context()), &s3.GetObjectInput{Bucket: &b.name, Key: &key})
	if err != nil {
		return nil, err
	}
	defer got.Body.Close()
	return io.ReadAll(got.Body)
}

func (b contentBucket) write(key string, content []byte) {
	_, err := b.Client.PutObject(b.tb.Context(), &s3.PutObjectInput{Bucket: &b.name, Key: &key, Body: bytes.NewReader(content)})
	check(b.tb, err)
}

func (b contentBucket) places() []string { return b.etags().paths() }

func (b contentBucket) hasJournal() bool {
	return slices.ContainsFunc(b.places(), func(key string) bool { return strings.HasPrefix(key, journalFolder) })
}

// useBucket makes a bucket the store, reached at the given URL.
func (l *ledger) useBucket(b minioBucket, address string) {
	l.store = contentBucket{b}
	l.settings = slices.Concat(l.settings, b.keys(), []string{"FRESHET_STORES=content=" + address, "FRESHET_LEDGER_STORE=content"})
}

// hasAllFiles reads an entity from a store as a consumer of its message would.
func hasAllFiles(store contentStore, id string) error {
	file, err := verified(store, id)
	var fields struct{ Content []struct{ Hash string } }
	if err == nil {
		err = json.Unmarshal(file, &fields)
	}
	for i := 0; err == nil && i < len(fields.Content); i++ {
		_, err = verified(store, fields.Content[i].Hash)
	}
	return err
}

func verified(store contentStore, hash string) ([]byte, error) {
	content, err := store.read(hash)
	if err == nil {
		err = catalyst.Verify(hash, bytes.NewReader(content))
	}
	return content, err
}

// mustHoldOnly fails unless the store has the entities' files and nothing else.
func mustHoldOnly(tb testing.TB, store contentStore, entities []*entity) {
	tb.Helper()
	testenv.Eventually(tb, func() string { return testenv.Unless(!store.hasJournal(), "the journal still lists deployments") })
	var want []string
	for _, e := range entities {
		for _, hash := range e.Hashes() {
			want = append(want, store.place(hash))
		}
	}
	slices.Sort(want)
	mustList(tb, "the stored files", store.places(), slices.Compact(want))
}

func TestLedgerStoresEveryFileUnderUpstreamsKeys(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"folder", "bucket"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			l := newLedger(t, 1)
			if kind == "bucket" {
				b := newBucket(t)
				l.useBucket(b, b.url())
			}
			all := append(standin.NewEntities(0, 30, 2, 100), standin.NewEntity(30, "scene", 1, 9<<20), standin.NewEntity(31, "emote", 1, 0))
			all = append(all, scene(32).WithContent(all[0].Content[0], all[0].Content[0]))
			l.catalyst.SetGzip(true)
			l.catalyst.Snapshot(all[:15]...)
			l.catalyst.Deploy(all[10:]...)
			l.run()
			l.mustPublish(all...)
			mustHoldOnly(t, l.store, all)
		})
	}
}

func TestLedgerTakesARefusedLookupForNeitherYesNorNo(t *testing.T) {
	t.Parallel()
	l, b, old, fresh := newLedger(t, 1), newBucket(t), scene(0), scene(1)
	var allowed atomic.Bool
	l.useBucket(b, b.urlThrough(refusing(b.proxy(), func(r *http.Request) bool {
		return r.Method == http.MethodHead && strings.Contains(r.URL.Path, "/baf") && !allowed.Load()
	}, http.StatusForbidden, "AccessDenied")))
	l.store.write(old.ID, old.File())
	l.catalyst.Deploy(old, fresh)
	l.run()
	l.awaitCatalystError(l.catalyst, "ledger's store")
	l.mustPublish()
	allowed.Store(true)
	l.mustPublish(fresh)
	l.awaitCatalystError(l.catalyst, "")
}

func TestLedgerDoesNotTakeAMissingBucketForAnEmptyOne(t *testing.T) {
	t.Parallel()
	l, b := newLedger(t, 1), newBucket(t)
	l.useBucket(b, bucketURL(b.Endpoint, "misspelt"))
	l.catalyst.Deploy(scene(0))
	l.run()
	l.awaitCatalystError(l.catalyst, "misspelt")
	l.mustPublish()
}

func TestLedgersFallbackCanBeEnded(t *testing.T) {
	t.Parallel()
	l, stored := newLedger(t, 1), scene(0)
	l.store.write(stored.ID, stored.File()) // but not its content
	l.catalyst.Snapshot(stored)
	l.run("FRESHET_LEDGER_FALLBACK=false")
	l.mustPublish(stored)
}

func TestLedgerPublishesAnEntityFirstStoredAsAnothersContent(t *testing.T) {
	t.Parallel()
	l, inner := newLedger(t, 1), scene(0)
	outer := scene(1).WithContent(inner.ID)
	l.catalyst.Hold(inner)
	l.catalyst.Deploy(outer)
	l.run()
	l.mustPublish(outer)
	l.restart()
	l.catalyst.Deploy(inner)
	l.mustPublish(outer, inner)
}
