package store

import (
	"context"
	"net/http"

	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// Google Cloud Storage rewrites Accept-Encoding before it checks the signature, and
// does not know the SDK's x-id parameter, which no server needs.
var portableSigning = []func(*middleware.Stack) error{
	beforeSigning("DropUnportable", func(r *http.Request) {
		r.Header.Del("Accept-Encoding")
		if query := r.URL.Query(); query.Has("x-id") {
			query.Del("x-id")
			r.URL.RawQuery = query.Encode()
		}
	}),
	editRequest("AcceptIdentity", middleware.After, func(r *http.Request) { r.Header.Set("Accept-Encoding", "identity") }),
}

func beforeSigning(name string, edit func(*http.Request)) func(*middleware.Stack) error {
	return editRequest(name, middleware.Before, edit)
}

// editRequest changes each attempt at a request, just before or after it is signed.
func editRequest(name string, position middleware.RelativePosition, edit func(*http.Request)) func(*middleware.Stack) error {
	step := middleware.FinalizeMiddlewareFunc(name, func(
		ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler,
	) (middleware.FinalizeOutput, middleware.Metadata, error) {
		edit(in.Request.(*smithyhttp.Request).Request)
		return next.HandleFinalize(ctx, in)
	})
	return func(stack *middleware.Stack) error { return stack.Finalize.Insert(step, "Signing", position) }
}
