// Package static holds the files that pages load, embedded in the binary.
package static

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"sync"
)

//go:embed *.css *.js *.svg lib
var files embed.FS

// HasMap reports whether the build has the interactive map's libraries.
var HasMap = func() bool {
	_, err := fs.Stat(files, "lib/leaflet.js")
	return err == nil
}()

type file struct {
	content []byte
	etag    string
}

var loaded sync.Map // of file, by name

// File returns what is served at /static/name, which must not be changed.
func File(name string) (content []byte, etag string, found bool) {
	if known, found := loaded.Load(name); found {
		return known.(file).content, known.(file).etag, true
	}
	content, err := files.ReadFile(name)
	if err != nil {
		return nil, "", false
	}
	etag = fmt.Sprintf(`"%.8x"`, sha256.Sum256(content))
	loaded.Store(name, file{content, etag})
	return content, etag, true
}
