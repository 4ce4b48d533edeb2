package catalog

import (
	"context"
	"slices"

	"freshet/core/db"
)

// Viewer is someone who may see only some extracts. To them, the others do not exist.
type Viewer struct {
	UserID int64 // sees the public extracts and their own; 0 for a visitor

	// The holder of a share link sees that extract alone, and its URLs have the link's prefix.
	Shared int64
	Prefix string
}

type viewerKey struct{}

// WithViewer returns a context in which a Catalog reads only what the viewer may see.
func WithViewer(ctx context.Context, v Viewer) context.Context {
	return context.WithValue(ctx, viewerKey{}, v)
}

// ViewerOf returns a context's viewer. Admins and background work have none.
func ViewerOf(ctx context.Context) (v Viewer, limited bool) {
	v, limited = ctx.Value(viewerKey{}).(Viewer)
	return v, limited
}

// visible narrows a condition on the table tasks t to the context's viewer. Every query of a Catalog uses it.
func visible(ctx context.Context, condition string, args ...any) (string, []any) {
	switch v, limited := ViewerOf(ctx); {
	case !limited:
		return condition, args
	case v.Shared != 0:
		return `(` + condition + `) AND t.id = ` + db.List(len(args), 1), append(slices.Clip(args), v.Shared)
	default:
		return `(` + condition + `) AND (NOT t.private OR t.owner_id <> 0 AND t.owner_id = ` + db.List(len(args), 1) + `)`, append(slices.Clip(args), v.UserID)
	}
}
