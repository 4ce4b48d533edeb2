package fetch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"freshet/core/fault"
	"freshet/core/retry"
	"freshet/core/textio"
)

// maxResumes bounds how often one call takes up a transfer that broke off.
const maxResumes = 10

// Download describes a large file that has an MD5 checksum beside it.
type Download struct {
	URL string
	// Path is where the file appears once it is whole and checked. Until then
	// it is kept in files whose names are Path followed by ".part".
	Path string
	// Begin, if set, is told the file's size, or -1, and the bytes held already.
	// It is called before anything is written, and again should the server then
	// send another size or start over. An error from it ends the download.
	Begin func(size, have int64) error
	// Progress, if set, is called after each write.
	Progress func(have, size int64)
}

// Download fetches a file, after waiting for the client's other downloads. What
// arrived before a failure is kept for the next call, even by another process,
// unless it failed the checksum.
func (c *Client) Download(ctx context.Context, d Download) error {
	select {
	case c.downloads <- struct{}{}:
		defer func() { <-c.downloads }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	// A name such as "latest" can move on between requests. Its target cannot.
	resolved, size, err := c.resolve(ctx, d.URL)
	if err != nil {
		return err
	}
	sum, borrowed, err := c.checksum(ctx, resolved, d.URL)
	if err != nil {
		return err
	}
	// The checksum of "latest" can be another day's for hours.
	if borrowed && c.mismatches[d.URL] == resolved+sum {
		return fault.New(fault.Unavailable, "download %s: waiting for a checksum of its own, since it did not match the only one published", Redact(resolved))
	}
	t := transfer{Download: d, client: c, resolved: resolved, size: size, part: findPartial(d.Path, sum, size)}
	if err := t.begin(t.part.have); err != nil {
		return err
	}
	if err := t.part.open(ctx); err != nil {
		return err
	}
	defer t.part.close()
	if err := t.run(ctx); err != nil {
		return err
	}
	if got := t.part.sum(); got != sum {
		c.mismatches[d.URL] = resolved + sum
		return t.discard(fmt.Sprintf("its MD5 checksum is %s, but %s is published", got, sum))
	}
	return t.part.keep()
}

type transfer struct {
	Download
	client   *Client
	resolved string
	size     int64
	part     *partial
}

func (t *transfer) begin(have int64) error {
	if t.Begin == nil {
		return nil
	}
	return t.Begin(t.size, have)
}

func (t *transfer) run(ctx context.Context) error {
	for resumes := 0; t.part.have != t.size; resumes++ {
		resumable, err := t.attempt(ctx)
		if err == nil || !resumable || resumes == maxResumes || !retry.Sleep(ctx, t.client.retryPause) {
			return err
		}
	}
	return nil
}

// attempt asks for the rest of the file. A failure is resumable if it came
// after progress, from a server that would not start over.
func (t *transfer) attempt(ctx context.Context) (resumable bool, err error) {
	asked := t.part.have
	reply, err := t.client.request(ctx, http.MethodGet, t.resolved, t.part.rangeHeader())
	if statusOf(err) == http.StatusRequestedRangeNotSatisfiable {
		return false, nil // there is no more; the checksum will tell if that is all
	}
	if err != nil {
		return false, err
	}
	defer reply.Close()
	if err := t.accept(reply); err != nil {
		return false, err
	}
	err = t.copy(ctx, reply)
	ranges := reply.StatusCode == http.StatusPartialContent || asked == 0 && reply.Header.Get("Accept-Ranges") == "bytes"
	return ranges && t.part.have > asked && fault.CodeOf(err) == fault.Unavailable, err
}

// accept readies the partial file for the bytes that the reply holds.
func (t *transfer) accept(reply *reply) error {
	if reply.StatusCode == http.StatusPartialContent {
		if !strings.HasPrefix(reply.Header.Get("Content-Range"), fmt.Sprintf("bytes %d-", t.part.have)) {
			return t.discard("the server sent another part of the file than was asked for")
		}
		return nil
	}
	resized := reply.ContentLength >= 0 && reply.ContentLength != t.size
	if resized {
		t.size = reply.ContentLength
	}
	if resized || t.part.have > 0 {
		if err := t.begin(0); err != nil {
			return err
		}
	}
	return t.part.restart(reply.Header)
}

func (t *transfer) copy(ctx context.Context, body io.Reader) error {
	if t.size >= 0 {
		body = io.LimitReader(body, t.size-t.part.have) // no more than Begin agreed to
	}
	if _, err := io.CopyBuffer(t, body, make([]byte, 256<<10)); err != nil {
		return err
	}
	if t.part.have < t.size {
		return Explain(ctx, t.resolved, errBrokenOff)
	}
	return nil
}

func (t *transfer) Write(p []byte) (int, error) {
	n, err := t.part.write(p)
	if t.Progress != nil {
		t.Progress(t.part.have, t.size)
	}
	return n, err
}

func (t *transfer) discard(reason string) error {
	err := fault.New(fault.Unavailable, "download %s: %s", Redact(t.resolved), reason)
	return errors.Join(err, t.part.remove())
}

const maxChecksumFile = 4 << 10

var md5Pattern = regexp.MustCompile(`^\s*([[:xdigit:]]{32})(\s|$)`)

// checksum returns the MD5 published beside the first of the files that has one, and
// whether that is a later one.
func (c *Client) checksum(ctx context.Context, files ...string) (sum string, borrowed bool, err error) {
	for n, file := range slices.Compact(slices.Clone(files)) {
		sidecar, err := url.Parse(file)
		if err != nil {
			return "", false, err
		}
		sidecar.Path, sidecar.RawPath = sidecar.Path+".md5", sidecar.EscapedPath()+".md5"
		text, err := c.Bytes(ctx, sidecar.String(), maxChecksumFile)
		if errors.Is(err, ErrNotFound) {
			continue
		}
		if err != nil && fault.CodeOf(err) != fault.TooLarge {
			return "", false, err
		}
		match := md5Pattern.FindSubmatch(textio.Decode(text))
		if match == nil {
			return "", false, fault.New(fault.Unavailable, "fetch %s: it holds no MD5 checksum", Redact(sidecar.String()))
		}
		return strings.ToLower(string(match[1])), n > 0, nil
	}
	// Not ErrNotFound: the file is there, and its checksum is usually just late.
	return "", false, fault.New(fault.Unavailable, "download %s: no .md5 checksum is published beside it yet", Redact(files[0]))
}
