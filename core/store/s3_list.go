package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

const (
	pageSize      = 1000
	probePageSize = 20
)

// listing asks for what is below a folder.
type listing struct {
	folder   string
	shallow  bool // folders then come as paths that end in a slash
	all      bool // the markers of folders that are not empty are visited too
	pageSize int32
}

// eachPage visits raw entries, markers among them. Pages may be empty, and keys
// may come in any order.
func (b *bucket) eachPage(ctx context.Context, l listing, visit func([]Entry) error) error {
	client, input, err := l.request(b)
	if err != nil {
		return failed("list", l.folder, err)
	}
	var tokens tokenTrail
	for {
		page, err := b.page(ctx, client, input)
		if err != nil {
			return failed("list", l.folder, err)
		}
		entries, err := b.entries(page, *input.Prefix)
		if err == nil && aws.ToBool(page.IsTruncated) {
			err = tokens.follow(aws.ToString(page.NextContinuationToken))
		}
		if err != nil {
			return failed("list", l.folder, err)
		}
		if err := visit(entries); err != nil || !aws.ToBool(page.IsTruncated) {
			return err
		}
		input.ContinuationToken = page.NextContinuationToken
	}
}

// page gives up on a server that does not answer, which the SDK would ask again and again.
// A large folder can take a live server a while, so a slow one is first asked something easy.
func (b *bucket) page(ctx context.Context, client *s3.Client, input *s3.ListObjectsV2Input) (*s3.ListObjectsV2Output, error) {
	limit, patience := b.connector.stallAfter, b.connector.stallAfter/6
	asking, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	defer time.AfterFunc(limit, func() { giveUp(silence(limit)) }).Stop()
	defer time.AfterFunc(patience, func() {
		brief, cancel := context.WithTimeout(asking, patience)
		defer cancel()
		_, _ = client.HeadBucket(brief, &s3.HeadBucketInput{Bucket: &b.name}, func(o *s3.Options) { o.RetryMaxAttempts = 1 }) // a refusal is an answer too
		if errors.Is(brief.Err(), context.DeadlineExceeded) {
			giveUp(silence(2 * patience))
		}
	}).Stop()
	page, err := client.ListObjectsV2(asking, input)
	if err != nil && ctx.Err() == nil && asking.Err() != nil {
		return nil, context.Cause(asking)
	}
	return page, b.explainListing(ctx, err)
}

func silence(d time.Duration) error {
	return &failure{text: fmt.Sprintf("the S3 server has not answered for %.0f seconds", d.Seconds()), transient: true, silent: true}
}

// explainListing does not take a 404 for an empty folder, which is a 200.
func (b *bucket) explainListing(ctx context.Context, err error) error {
	if err = b.explain(ctx, err); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("the server answered 404 for the bucket %s: check its name and the endpoint", b.name)
	}
	return err
}

func (l listing) request(b *bucket) (*s3.Client, *s3.ListObjectsV2Input, error) {
	client, err := b.client()
	if l.folder != "" {
		err = cmp.Or(b.check(l.folder), err)
	}
	input := &s3.ListObjectsV2Input{
		Bucket:       &b.name,
		Prefix:       aws.String(withSlash(b.key(l.folder))),
		MaxKeys:      &l.pageSize,
		EncodingType: types.EncodingTypeUrl, // XML cannot carry every character
	}
	if l.shallow {
		input.Delimiter = aws.String("/")
	}
	return client, input, err
}

func withSlash(folder string) string {
	if folder == "" {
		return ""
	}
	return folder + "/"
}

func (b *bucket) entries(page *s3.ListObjectsV2Output, prefix string) ([]Entry, error) {
	if page.IsTruncated == nil && page.Name == nil && page.Contents == nil {
		return nil, errors.New("the reply is not a listing: check that the endpoint is the S3 server's")
	}
	for _, folder := range page.CommonPrefixes {
		page.Contents = append(page.Contents, types.Object{Key: folder.Prefix})
	}
	entries := make([]Entry, len(page.Contents))
	for i, object := range page.Contents {
		key, err := decodeKey(object.Key, page.EncodingType)
		if err != nil || !strings.HasPrefix(key, prefix) {
			return nil, fmt.Errorf("the server listed the key %q, which was not asked for", aws.ToString(object.Key))
		}
		info := Info{Size: aws.ToInt64(object.Size), Modified: aws.ToTime(object.LastModified), ETag: bareETag(object.ETag)}
		entries[i] = Entry{Path: key[len(withSlash(b.prefix)):], Info: info}
	}
	return entries, nil
}

// decodeKey decodes only if the server says that it encoded: some ignore the request to.
func decodeKey(key *string, encoding types.EncodingType) (string, error) {
	if encoding != types.EncodingTypeUrl {
		return aws.ToString(key), nil
	}
	return url.QueryUnescape(aws.ToString(key))
}

func bareETag(etag *string) string { return strings.Trim(aws.ToString(etag), `"`) }

// tokenTrail finds a cycle of any length in constant memory, by Brent's method.
type tokenTrail struct {
	last, mark string
	pages      int
}

func (t *tokenTrail) follow(token string) error {
	if token == "" || token == t.last || token == t.mark {
		return errors.New("the server has more to list, but its token for the next page is missing or repeats")
	}
	t.pages++
	if t.pages&(t.pages-1) == 0 {
		t.mark = token
	}
	t.last = token
	return nil
}

func (b *bucket) List(ctx context.Context, folder string, visit func(Entry) error) error {
	found, err := b.listBelow(ctx, listing{folder: folder, pageSize: pageSize}, visit)
	if err != nil || found || folder == "" {
		return err
	}
	info, err := b.head(ctx, folder)
	if err != nil {
		return failed("list", folder, err)
	}
	return visit(Entry{Path: folder, Info: Info{Size: info.Size, Modified: info.Modified, ETag: info.ETag}})
}

func (b *bucket) Inventory(ctx context.Context, folder string, visit func(Entry) error) error {
	_, err := b.listBelow(ctx, listing{folder: folder, pageSize: pageSize, all: true}, visit)
	return err
}

// listBelow also reports whether there was any key, if only a marker.
func (b *bucket) listBelow(ctx context.Context, l listing, visit func(Entry) error) (found bool, err error) {
	var marked string // the folder of the last key, if that was a marker; it is empty unless the next key is in it
	visitMarked := func(next string) error {
		path := marked
		if marked = ""; path == "" || !l.all && strings.HasPrefix(next, path+"/") {
			return nil
		}
		return visit(Entry{Path: path, Type: Folder})
	}
	err = b.eachPage(ctx, l, func(entries []Entry) error {
		for _, entry := range entries {
			found = true
			if err := visitMarked(entry.Path); err != nil {
				return err
			}
			if folder, isMarker := strings.CutSuffix(cmp.Or(entry.Path, "/"), "/"); !isMarker || entry.Size > 0 {
				if err := visit(withKeyProblem(entry)); err != nil {
					return err
				}
			} else if folder != l.folder && CheckPath(folder) == nil {
				marked = folder
			}
		}
		return nil
	})
	if err != nil {
		return found, err
	}
	return found, visitMarked("")
}

func withKeyProblem(e Entry) Entry {
	if e.Path == "" || strings.HasSuffix(e.Path, "/") {
		e.Path, e.Problem = cmp.Or(e.Path, "/"), "the key ends in a slash like a folder, but has content"
	} else if err := CheckPath(e.Path); err != nil {
		e.Problem = err.Error()
	}
	return e
}

func (*bucket) IgnoresCase(context.Context, string) (bool, error) { return false, nil }

func (b *bucket) Probe(ctx context.Context, folder string) (bool, error) {
	_, err := b.listBelow(ctx, listing{folder: folder, pageSize: probePageSize}, stopAtFile)
	if errors.Is(err, errEnough) {
		return true, nil
	} else if err != nil || folder == "" {
		return false, err
	}
	// The path may name a file. Keys that may list and write but not read
	// cannot tell, and have seen that nothing is below it.
	if _, err = b.head(ctx, folder); refused(err) {
		return false, nil
	}
	return err == nil, failed("look up", folder, ignoreMissing(err))
}

func (b *bucket) Browse(ctx context.Context, folder string, limit int) (children []Child, more bool, err error) {
	limit = max(limit, 0)
	found := folder == ""
	err = b.eachPage(ctx, listing{folder: folder, shallow: true, pageSize: pageSize}, func(entries []Entry) error {
		for _, entry := range entries {
			found = true
			name, isFolder := strings.CutSuffix(entry.Path[len(withSlash(folder)):], "/")
			if name != "" {
				children = append(children, Child{Name: name, Folder: isFolder, Size: entry.Size})
			}
		}
		if more = len(children) > limit; more {
			return errEnough
		}
		return nil
	})
	if err != nil && !more {
		return nil, false, err
	} else if !found {
		return nil, false, failed("list", folder, errMissing)
	}
	slices.SortFunc(children, func(a, b Child) int { return strings.Compare(a.Name, b.Name) })
	return children[:min(limit, len(children))], more, nil
}
