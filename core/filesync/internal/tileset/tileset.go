// Package tileset reads the references of a 3D Tiles tileset as a stream, since
// one file can name every tile of a model.
package tileset

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/klauspost/compress/gzip"

	"freshet/core/textio"
)

const (
	maxSize      = 1 << 30 // unpacked
	maxToken     = 4 << 20
	maxReference = 4096
	// maxPreamble is how far other JSON is read in search of a member that every tileset has.
	maxPreamble = 1 << 20
)

// ErrMalformed is wrapped by the errors that are due to a file's content, as
// opposed to those of reading it.
var ErrMalformed = errors.New("it is not a well-formed tileset")

var (
	errTooLarge = fmt.Errorf("it is over %d MiB, or has a value over %d MiB", maxSize>>20, maxToken>>20)
	errOther    = errors.New("it does not begin as one")
)

// References visits each file that a tileset names, relative to the tileset. It
// leaves out absolute URLs.
func References(file io.Reader, visit func(Reference) error) error {
	source := &recordingReader{Reader: file}
	var visitErr error
	err := walk(source, func(r Reference) error {
		visitErr = visit(r)
		return visitErr
	})
	if err == nil || errors.Is(err, errTooLarge) {
		return err
	}
	return cmp.Or(visitErr, source.err, fmt.Errorf("%w: %s", ErrMalformed, err.Error()))
}

// recordingReader keeps a failed read apart from what a decoder makes of it.
type recordingReader struct {
	io.Reader
	err error
}

func (r *recordingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		r.err = err
	}
	return n, err
}

func walk(file io.Reader, visit func(Reference) error) error {
	text, err := unpack(file)
	if err != nil {
		return err
	}
	// The limit moves on with each token, which bounds the decoder's buffer.
	limited := &io.LimitedReader{R: text, N: maxPreamble}
	decoder := jsontext.NewDecoder(limited, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if decoder.PeekKind() != '{' {
		return errOther
	}
	w := &walker{decoder: decoder, limit: limited, visit: visit, end: maxPreamble}
	switch err = w.value(tilesetPart); {
	case err == nil || limited.N > 0:
		return err
	case w.end == maxPreamble:
		return errOther
	}
	return errTooLarge
}

// unpack allows for tilesets stored gzipped under their usual names.
func unpack(file io.Reader) (io.Reader, error) {
	buffered := bufio.NewReader(file)
	file = buffered
	if magic, _ := buffered.Peek(2); string(magic) == "\x1f\x8b" {
		var err error
		if file, err = gzip.NewReader(buffered); err != nil {
			return nil, err
		}
	}
	return textio.NewReader(file), nil
}

// part is what a JSON value is in a tileset. An array is a list of that part.
type part int

const (
	otherPart part = iota
	tilesetPart
	tilePart
	implicitPart
	contentPart
	uriPart
)

var members = map[part]map[string]part{
	tilesetPart:  {"root": tilePart, "schemaUri": uriPart},
	tilePart:     {"children": tilePart, "content": contentPart, "contents": contentPart, "implicitTiling": implicitPart},
	implicitPart: {"subtrees": contentPart},
	contentPart:  {"uri": uriPart, "url": uriPart}, // url is from before version 1.0
}

var required = []string{"asset", "geometricError", "root"}

type walker struct {
	decoder *jsontext.Decoder
	limit   *io.LimitedReader
	visit   func(Reference) error
	end     int64 // of what may be read
}

func (w *walker) token() (jsontext.Token, error) {
	w.limit.N = min(maxToken, w.end-w.decoder.InputOffset())
	token, err := w.decoder.ReadToken()
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return token, err
}

// value reads one value. The decoder refuses more than 10,000 levels.
func (w *walker) value(p part) error {
	token, err := w.token()
	switch kind := token.Kind(); {
	case err != nil:
		return err
	case kind == '"' && p == uriPart:
		return w.reference(token.String())
	case kind == '[' || kind == '{':
		return w.items(p, kind == '{')
	}
	return nil
}

func (w *walker) items(p part, named bool) error {
	for kind := w.decoder.PeekKind(); kind != ']' && kind != '}'; kind = w.decoder.PeekKind() {
		item := p
		if named {
			name, err := w.token()
			if err != nil {
				return err
			}
			item = members[p][name.String()]
			if p == tilesetPart && slices.Contains(required, name.String()) {
				w.end = maxSize
			}
		}
		if err := w.value(item); err != nil {
			return err
		}
	}
	_, err := w.token()
	return err
}

func (w *walker) reference(uri string) error {
	uri, _, _ = strings.Cut(uri, "?")
	uri, _, _ = strings.Cut(uri, "#")
	first, _, _ := strings.Cut(uri, "/")
	if first == "" || strings.Contains(first, ":") || len(uri) > maxReference {
		return nil
	}
	// A browser leaves a stray percent sign as it is, and takes \ for /.
	unescaped, _ := url.PathUnescape(uri)
	return w.visit(Reference{strings.ReplaceAll(cmp.Or(unescaped, uri), `\`, "/")})
}

// Reference is a file that a tileset names, or with implicit tiling a template for many.
type Reference struct{ Path string }

var variable = regexp.MustCompile(`\{(level|x|y|z)\}`)

// IsTemplate reports whether the path has variables, such as {level}.
func (r Reference) IsTemplate() bool {
	return strings.Contains(r.Path, "{") && variable.MatchString(r.Path)
}

// Pattern matches the paths that a template stands for.
func (r Reference) Pattern() *regexp.Regexp {
	parts := variable.Split(strings.ToValidUTF8(r.Path, "\ufffd"), -1)
	for i, part := range parts {
		parts[i] = regexp.QuoteMeta(part)
	}
	return regexp.MustCompile("^" + strings.Join(parts, `\d+`) + "$")
}

var tileExtensions = []string{".b3dm", ".i3dm", ".pnts", ".cmpt", ".glb", ".gltf", ".vctr", ".geom", ".subtree", ".terrain"}

// IsTile goes by a file's name. Any other file that a tileset names may be a tileset
// itself, since every name is allowed for one.
func IsTile(name string) bool {
	return slices.Contains(tileExtensions, strings.ToLower(path.Ext(name)))
}

// IsJSON goes by a file's name.
func IsJSON(name string) bool { return strings.EqualFold(path.Ext(name), ".json") }

// SuggestsModel reports whether a file is named like a tile or a tileset.
func SuggestsModel(name string) bool {
	return IsTile(name) || strings.Contains(strings.ToLower(path.Base(name)), "tileset")
}
