// Package deadline makes contexts that end by other rules than a fixed timeout.
package deadline

import (
	"context"
	"time"
)

// WithGrace returns a context that ends some time after ctx does. It is for a request
// that is better finished than given up, since it may take effect either way.
func WithGrace(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	later, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })
	return later, func() { stop(); cancel() }
}
