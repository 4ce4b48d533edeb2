package fetch

import (
	"context"
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"freshet/core/fault"
	"freshet/core/textio"
)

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
