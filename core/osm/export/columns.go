package export

import (
	"bytes"
	"iter"
	"math/bits"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"freshet/core/osm/feature"
)

// tagColumns are the keys that have a column of their own, and then the column for all other
// tags. The list is fixed, so that a map's styles still work when the data changes, and so
// that no key can clash with a column: SQLite and GDAL take "Name" and "name" for the same.
var tagColumns = [...]string{
	"name", "name:en", "ref", "amenity", "healthcare", "shop", "tourism", "leisure", "man_made",
	"building", "addr:street", "addr:housenumber", "highway", "surface", "oneway", "railway",
	"waterway", "natural", "landuse", "place", "boundary", "admin_level",
	"other_tags",
}

const otherTags = len(tagColumns) - 1

var columnOfKey = func() map[string]int {
	columns := map[string]int{}
	for column, key := range tagColumns[:otherTags] {
		columns[key] = column
	}
	return columns
}()

// columnSet has a bit for each of tagColumns.
type columnSet uint32

func (s columnSet) has(column int) bool { return s&(1<<column) != 0 }

func (s columnSet) all() iter.Seq[int] {
	return func(yield func(int) bool) {
		for s != 0 && yield(bits.TrailingZeros32(uint32(s))) {
			s &= s - 1
		}
	}
}

// tagRow is a feature's tags by column, as valid UTF-8. The other tags are a JSON object.
type tagRow struct {
	filled columnSet
	values [len(tagColumns)][]byte
}

// read fills the row, which is then valid for as long as the feature.
func (r *tagRow) read(f *feature.Feature) {
	r.filled = 0
	others := r.values[otherTags][:0]
	for _, tag := range f.Block.TagsOf(f.Index) {
		key, value := f.Block.Strings.At(tag.Key), f.Block.Strings.At(tag.Value)
		if column, ok := columnOfKey[string(key)]; ok && !r.filled.has(column) {
			r.set(column, validUTF8(value))
		} else {
			others = appendQuoted(append(appendQuoted(append(others, ','), key), ':'), value)
		}
	}
	if len(others) > 0 {
		others[0] = '{'
		r.set(otherTags, append(others, '}'))
	}
}

func (r *tagRow) set(column int, value []byte) {
	r.filled |= 1 << column
	r.values[column] = value
}

func validUTF8(text []byte) []byte {
	if utf8.Valid(text) {
		return text
	}
	return bytes.ToValidUTF8(text, []byte(string(utf8.RuneError)))
}

func appendQuoted(dst, text []byte) []byte {
	dst, _ = jsontext.AppendQuote(dst, text) // its only error is for bad UTF-8, which it has replaced
	return dst
}
