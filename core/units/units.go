// Package units reads and spells sizes and counts, as people write them.
package units

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// Counted gives "1 file" or "1,024 files".
func Counted[N int | int64](n N, noun string) string {
	return humanize.Comma(int64(n)) + " " + english.PluralWord(int(n), noun, "")
}

// Size gives "1.5 MB", and "0 B" for less than nothing.
func Size(bytes int64) string { return humanize.Bytes(uint64(max(0, bytes))) }

// ParseSize takes a bare number as bytes. It refuses commas, since 1,5GB would be read as 15GB.
func ParseSize(text string) (int64, error) {
	size, err := humanize.ParseBytes(text)
	if err != nil || size > 1<<53 || strings.Contains(text, ",") {
		return 0, fmt.Errorf("%.40q is not a size, such as 256MB or 1.5GiB", text)
	}
	return int64(size), nil
}

var (
	perSecond = regexp.MustCompile(`(?i) */ *s(ec)?$`)
	maybeBits = regexp.MustCompile(`[KMG]i?b$`)
)

// ParseRate reads a size, with or without /s. Empty, none and off are 0.
func ParseRate(text string) (int64, error) {
	size := perSecond.ReplaceAllString(strings.TrimSpace(text), "")
	if size == "" || strings.EqualFold(size, "none") || strings.EqualFold(size, "off") {
		return 0, nil
	}
	rate, err := ParseSize(size)
	if err != nil || maybeBits.MatchString(size) {
		return 0, fmt.Errorf("must be bytes a second, such as 500kB or 10MB/s, and not bits; %.40q is not", text)
	}
	return rate, nil
}
