package db

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// maxArguments is well within what both databases take in one statement.
const maxArguments = 1000

// Page is a part of a long list.
type Page struct{ Limit, Offset int }

// Text spells as \xff each byte that Postgres refuses in a text column.
func Text(s string) string {
	if utf8.ValidString(s) && !strings.ContainsRune(s, 0) {
		return s
	}
	var text strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if r == 0 || r == utf8.RuneError && size == 1 {
			fmt.Fprintf(&text, `\x%02x`, s[0])
		} else {
			text.WriteRune(r)
		}
		s = s[size:]
	}
	return text.String()
}

// List returns "$2, $3" for two values that follow one other argument.
func List(after, values int) string {
	list := make([]byte, 0, 7*values)
	for i := range values {
		list = strconv.AppendInt(append(list, ", $"...), int64(after+i+1), 10)
	}
	return strings.TrimPrefix(string(list), ", ")
}

// Insert adds rows to "table (columns)" in few statements, each ending in the
// suffix, such as an ON CONFLICT clause.
func (t *Tx) Insert(ctx context.Context, into string, rows [][]any, suffix string) error {
	if len(rows) == 0 {
		return nil
	}
	width := len(rows[0])
	for some := range slices.Chunk(rows, maxArguments/width) {
		tuples := make([]string, len(some))
		for i := range some {
			tuples[i] = "(" + List(i*width, width) + ")"
		}
		if _, err := t.Exec(ctx, "INSERT INTO "+into+" VALUES "+strings.Join(tuples, ", ")+" "+suffix, slices.Concat(some...)...); err != nil {
			return err
		}
	}
	return nil
}
