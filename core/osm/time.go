package osm

import "time"

// clockSkew is how far another server's clock may run ahead of ours.
const clockSkew = 2 * time.Minute

// InFuture reports whether a time of data cannot be true yet. Such a time must not
// be believed: everything that follows would look older, and be held back.
func InFuture(t time.Time) bool { return time.Until(t) > clockSkew }
