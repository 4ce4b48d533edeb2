package feature

import (
	"bytes"
	"iter"
	"math/bits"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// Columns are the keys that have a column of their own, and then the column for all other
// tags. The list is fixed, so that a map's styles still work when the data changes, and so
// that no key can clash with a column: SQLite and GDAL take "Name" and "name" for the same.
var Columns = [...]string{
	"name", "name:en", "ref", "amenity", "healthcare", "shop", "tourism", "leisure", "man_made",
	"building", "addr:street", "addr:housenumber", "highway", "surface", "oneway", "railway",
	"waterway", "natural", "landuse", "place", "boundary", "admin_level",
	"other_tags",
}

// OtherTags is the last of Columns.
const OtherTags = len(Columns) - 1

var columnOfKey = func() map[string]int {
	columns := map[string]int{}
	for column, key := range Columns[:OtherTags] {
		columns[key] = column
	}
	return columns
}()

// ColumnSet has a bit for each of Columns.
type ColumnSet uint32

// Has reports whether a column is in the set.
func (s ColumnSet) Has(column int) bool { return s&(1<<column) != 0 }

// All yields the columns in order.
func (s ColumnSet) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for s != 0 && yield(bits.TrailingZeros32(uint32(s))) {
			s &= s - 1
		}
	}
}

// Row is a feature's tags by column, as valid UTF-8. The other tags are a JSON object.
type Row struct {
	Filled ColumnSet
	Values [len(Columns)][]byte
}

// Read fills the row, which is then valid for as long as the feature.
func (r *Row) Read(f *Feature) {
	r.Filled = 0
	others := r.Values[OtherTags][:0]
	for _, tag := range f.Block.TagsOf(f.Index) {
		key, value := f.Block.Strings.At(tag.Key), f.Block.Strings.At(tag.Value)
		if column, ok := columnOfKey[string(key)]; ok && !r.Filled.Has(column) {
			r.set(column, validUTF8(value))
		} else {
			others = AppendQuoted(append(AppendQuoted(append(others, ','), key), ':'), value)
		}
	}
	if len(others) > 0 {
		others[0] = '{'
		r.set(OtherTags, append(others, '}'))
	}
}

// Text returns the value of a key that has a column, or "".
func (r *Row) Text(key string) string {
	if column, ok := columnOfKey[key]; ok && r.Filled.Has(column) {
		return string(r.Values[column])
	}
	return ""
}

func (r *Row) set(column int, value []byte) {
	r.Filled |= 1 << column
	r.Values[column] = value
}

func validUTF8(text []byte) []byte {
	if utf8.Valid(text) {
		return text
	}
	return bytes.ToValidUTF8(text, []byte(string(utf8.RuneError)))
}

// AppendQuoted appends text as a JSON string.
func AppendQuoted(dst, text []byte) []byte {
	dst, _ = jsontext.AppendQuote(dst, text) // its only error is for bad UTF-8, which it has replaced
	return dst
}
