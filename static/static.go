// Package static holds the files that pages load, embedded in the binary.
package static

import "embed"

// Files is served below /static.
//
//go:embed style.css
var Files embed.FS
