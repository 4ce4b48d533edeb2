package store

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"freshet/core/store/storetest"
	"freshet/core/testenv"
)

const gzipped = gzipMagic + "\x08 and so on"

func TestCopyBetweenDirectories(t *testing.T) { testCopy(t, newDirectory, newDirectory) }

func TestCopyWithBuckets(t *testing.T) {
	newBucket := bucketsOf(storetest.MinIO(t))
	// The same server under another name cannot be asked to copy.
	farBucket := func(t *testing.T) Store {
		s := newBucket(t).(*bucket)
		s.spec.Endpoint = strings.Replace(s.spec.Endpoint, "127.0.0.1", "localhost", 1)
		return s
	}
	t.Run("directory to bucket", func(t *testing.T) { testCopy(t, newDirectory, newBucket) })
	t.Run("bucket to directory", func(t *testing.T) { testCopy(t, newBucket, newDirectory) })
	t.Run("within a server", func(t *testing.T) { testCopy(t, newBucket, newBucket) })
	t.Run("between servers", func(t *testing.T) { testCopy(t, farBucket, newBucket) })
	t.Run("gzipped tiles get their encoding from any source", func(t *testing.T) {
		testHeaders(t, newDirectory(t), newBucket(t))
		testHeaders(t, newBucket(t), newBucket(t))
		testHeaders(t, farBucket(t), newBucket(t))
	})
	t.Run("headers are carried over", func(t *testing.T) {
		for _, test := range []func(t *testing.T, from, to Store){testCarriedHeaders, testHeadersOfOldCopies, testFullMetadata} {
			test(t, newBucket(t), newBucket(t))
			test(t, farBucket(t), newBucket(t))
		}
	})
	t.Run("a cancelled upload is aborted", func(t *testing.T) { testCancelMidFile(t, newBucket(t)) })
	t.Run("discard aborts the uploads of its paths", func(t *testing.T) { testDiscardUploads(t, newBucket(t).(*bucket)) })
}

func testCopy(t *testing.T, newFrom, newTo maker) {
	for name, test := range map[string]func(t *testing.T, from, to Store){
		"only what changed is copied again":      testResync,
		"a large file goes whole and only once":  testLargeFile,
		"equal files from elsewhere are adopted": testAdoption,
		"one bad file blocks no other":           testBadFiles,
		"a dry run writes nothing":               testDryRun,
	} {
		t.Run(name, func(t *testing.T) { test(t, newFrom(t), newTo(t)) })
	}
}

func testResync(t *testing.T, from, to Store) {
	want := files{"empty.json": "", "one.json": "1", "same size": "aaaa", "grows": "a"}
	for _, name := range awkwardNames {
		want["m/"+name] = name
	}
	write(t, from, want)
	equal(t, len(resync(t, from, to)), len(want))
	expect(t, to, want)
	equal(t, resync(t, from, to), nil)

	want["same size"], want["grows"] = "bbbb", "ab"
	write(t, from, want)
	equal(t, resync(t, from, to), []string{"grows", "same size"})
	expect(t, to, want)
}

func testLargeFile(t *testing.T, from, to Store) {
	if b, ok := to.(*bucket); ok {
		b.copyPartSize = partSize
	}
	want := files{"large.glb": gzipped + noise(partSize+100)}
	write(t, from, want)
	equal(t, resync(t, from, to), []string{"large.glb"})
	expect(t, to, want)
	if info := stat(t, to, "large.glb"); info.ETag != "" && (!strings.HasSuffix(info.ETag, "-2") || info.ContentEncoding != "gzip") {
		t.Errorf("want two parts and gzip, got %+v", info)
	}
	write(t, from, want)
	equal(t, resync(t, from, to), nil)
}

func testAdoption(t *testing.T, from, to Store) {
	write(t, from, files{"equal": "aaaa", "differs": "aaaa"})
	write(t, to, files{"equal": "aaaa", "differs": "aaab"})
	equal(t, resync(t, from, to), []string{"differs"})
	expect(t, to, files{"equal": "aaaa", "differs": "aaaa"})
}

func testBadFiles(t *testing.T, from, to Store) {
	write(t, from, files{"a": "1", "b": "22"})
	all := append(named("missing", "../a", "a", "a"), File{Path: "b", Target: "a"}, File{Path: "b", Target: "x//b"}, File{Path: "b", Target: "x/b"})
	outcomes := Copy{From: from, To: to, Tag: "t", Fresh: true}.Run(t.Context(), all)
	equal(t, errors.Is(outcomes[0].Err, fs.ErrNotExist), true)
	says(t, outcomes[1].Err, `".."`)
	equal(t, outcomes[2:4], []Outcome{{Size: 1}, {Size: 1}})
	says(t, outcomes[4].Err, "already the destination of a")
	says(t, outcomes[5].Err, "slash")
	equal(t, outcomes[6], Outcome{Size: 2})
	expect(t, to, files{"a": "1", "x/b": "22"})
}

func testDryRun(t *testing.T, from, to Store) {
	write(t, from, files{"new": "12", "old": "1"})
	write(t, to, files{"old": "1"})
	before := stat(t, to, "old")
	outcomes := Copy{From: from, To: to, Tag: "t", DryRun: true}.Run(t.Context(), named("new", "old"))
	equal(t, outcomes, []Outcome{{Size: 2}, {Size: 1, Skipped: true}})
	expect(t, to, files{"old": "1"})
	equal(t, stat(t, to, "old"), before)
}

func testHeaders(t *testing.T, from, to Store) {
	contents := files{"tileset.json": gzipped, "plain.json": "{}", "A.B3DM": gzipped, "a.glb": "glTF", "a.json.gz": gzipped, "a.unknown": gzipped}
	for path, content := range contents {
		putBare(t, from, path, content)
	}
	putBare(t, to, "tileset.json", gzipped)
	resync(t, from, to)
	expect(t, to, contents)
	for path, want := range map[string][2]string{
		"tileset.json": {"application/json", "gzip"}, "plain.json": {"application/json", ""}, "A.B3DM": {binaryType, "gzip"},
		"a.glb": {"model/gltf-binary", ""}, "a.json.gz": {"application/gzip", ""}, "a.unknown": {binaryType, ""},
	} {
		info := stat(t, to, path)
		equal(t, [2]string{info.ContentType, info.ContentEncoding}, want)
	}
}

// putBare writes a file as a tool that sets no headers does.
func putBare(t *testing.T, s Store, path, content string) {
	t.Helper()
	b, ok := s.(*bucket)
	if !ok {
		write(t, s, files{path: content})
		return
	}
	at, err := b.object(path)
	must(t, err)
	_, err = at.client.PutObject(t.Context(), &s3.PutObjectInput{Bucket: &b.name, Key: at.key, Body: strings.NewReader(content)})
	must(t, err)
}

func testDiscardUploads(t *testing.T, b *bucket) {
	for _, path := range []string{"m/a +1", "m/b", "m/other"} {
		at, err := b.object(path)
		must(t, err)
		_, err = at.client.CreateMultipartUpload(t.Context(), &s3.CreateMultipartUploadInput{Bucket: aws.String(b.name), Key: at.key})
		must(t, err)
	}
	must(t, b.Discard(t.Context(), "t", []string{"m/a +1", "m/b", "m/never"}))
	equal(t, leftovers(t, b), []string{b.key("m/other")})
}

func TestCancelLeavesNoTemporaryFile(t *testing.T) { testCancelMidFile(t, newDirectory(t)) }

func testCancelMidFile(t *testing.T, to Store) {
	source, _ := tree(t, files{"large": noise(2 * partSize)})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	from := meddle(source, func(body io.Reader) io.Reader {
		return io.MultiReader(io.LimitReader(body, partSize+1), onRead(func() error { cancel(); return io.EOF }), body)
	})
	outcomes := Copy{From: from, To: to, Tag: "t"}.Run(ctx, named("large"))
	equal(t, outcomes, []Outcome{{Err: context.Canceled}})
	expect(t, to, files{})
}

func TestEqualSizeAndMtimeDoNotHideAChange(t *testing.T) {
	archived := time.Unix(1e9, 0)
	version := func(content string) (Store, string) {
		s, root := tree(t, files{"a": content})
		must(t, os.Chtimes(root+"/a", archived, archived))
		return s, root
	}
	from, root := version("aaaa")
	older, _ := version("cccc")
	to := newDirectory(t)
	resync(t, from, to)
	equal(t, stat(t, to, "a").Modified.Unix(), archived.Unix())

	for before := stat(t, from, "a"); stat(t, from, "a").Changed.Equal(before.Changed); { // until the ctime ticks
		must(t, os.WriteFile(root+"/a", []byte("bbbb"), 0o666))
		must(t, os.Chtimes(root+"/a", archived, archived))
	}
	resync(t, from, to)
	expect(t, to, files{"a": "bbbb"})
	resync(t, older, to)
	expect(t, to, files{"a": "cccc"})
}

func TestAFileIsComparedOnceAndThenNotRead(t *testing.T) {
	source, root := tree(t, files{"a": "1"})
	must(t, os.Chtimes(root+"/a", time.Time{}, time.Unix(1e9, 0)))
	to := newDirectory(t)
	testenv.Eventually(t, func() string {
		return testenv.Unless(time.Since(stat(t, source, "a").Changed) > 20*time.Millisecond, "equal ctimes would look like a hard link")
	})
	write(t, to, files{"a": "1"})
	var opens atomic.Int64
	from := meddle(source, func(body io.Reader) io.Reader { opens.Add(1); return body })
	for range 3 {
		equal(t, resync(t, from, to), nil)
	}
	equal(t, opens.Load(), 1)
}

func TestAStaleOrChangingSourceIsReopenedOnce(t *testing.T) {
	source, _ := tree(t, files{"a": "1"})
	for _, fault := range []error{syscall.ESTALE, errChanged} {
		for faults, want := range map[int]files{1: {"a": "1"}, 2: {}} {
			to, opens := newDirectory(t), 0
			from := meddle(source, func(body io.Reader) io.Reader {
				opens++
				if opens <= faults {
					return onRead(func() error { return fault })
				}
				return body
			})
			err := Copy{From: from, To: to, Tag: "t"}.Run(t.Context(), named("a"))[0].Err
			equal(t, Transient(err), faults == 2)
			expect(t, to, want)
		}
	}
}

func TestPartsGrowRatherThanExceedTheLimit(t *testing.T) {
	for _, size := range []int64{partSize + 1, maxParts * partSize, maxParts*partSize + 1, 5 << 40} {
		all := spans(size, partSize)
		if last := all[len(all)-1]; len(all) > maxParts || last.offset+last.size != size || all[0].size < partSize {
			t.Errorf("%d bytes: %d parts, ending with %+v", size, len(all), last)
		}
	}
}

type onRead func() error

func (f onRead) Read([]byte) (int, error) { return 0, f() }

// meddler passes the files that a store opens through a function.
type meddler struct {
	Store
	FileSet
	wrap func(io.Reader) io.Reader
}

func meddle(s Store, wrap func(io.Reader) io.Reader) Store { return meddler{Store: s, wrap: wrap} }

func (m meddler) Begin(ctx context.Context, tag string) (_ FileSet, err error) {
	m.FileSet, err = m.Store.Begin(ctx, tag)
	return m, err
}

func (m meddler) Open(ctx context.Context, path string) (io.ReadCloser, Info, error) {
	body, info, err := m.FileSet.Open(ctx, path)
	if err != nil {
		return nil, info, err
	}
	return struct {
		io.Reader
		io.Closer
	}{m.wrap(body), body}, info, nil
}
