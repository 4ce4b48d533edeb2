package db

import (
	"iter"
	"time"
)

// Groups yields what arrives on a channel until it is closed, as many values at a time
// as are waiting, so that they can share one commit. After the first of a group it
// lingers, for those that are just behind.
func Groups[T any](values <-chan T, linger time.Duration) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		for first := range values {
			time.Sleep(linger)
			group := []T{first}
			for len(values) > 0 {
				group = append(group, <-values)
			}
			if !yield(group) {
				return
			}
		}
	}
}
