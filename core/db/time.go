package db

import (
	"fmt"
	"slices"
	"time"
)

// sqliteTime is the driver's spelling of a time. In UTC, it sorts as text.
const sqliteTime = "2006-01-02 15:04:05.999999999-07:00"

// storable returns args with each time in the form that both databases keep.
func storable(args []any) []any {
	args = slices.Clone(args)
	for i, arg := range args {
		switch t := arg.(type) {
		case time.Time:
			args[i] = storableTime(t)
		case *time.Time:
			if t != nil {
				args[i] = storableTime(*t)
			}
		}
	}
	return args
}

func storableTime(t time.Time) any {
	if t.IsZero() {
		return nil
	}
	return t.UTC().Truncate(time.Microsecond)
}

// timeColumn is a Scan destination that gives a time in UTC, or the zero time for NULL.
type timeColumn time.Time

func (c *timeColumn) Scan(value any) (err error) {
	var t time.Time
	switch value := value.(type) {
	case nil:
	case time.Time:
		t = value
	case string: // SQLite knows no type for an expression such as MAX(column)
		t, err = time.Parse(sqliteTime, value)
	default:
		err = fmt.Errorf("a %T is not a time", value)
	}
	*c = timeColumn(t.UTC())
	return err
}
