package web

import (
	"net/http"
	"strings"

	"freshet/core/fault"
)

var errProxied = fault.New(fault.Forbidden,
	"this request came through a proxy or over HTTP/1.0, and the server has no token; set public-url to the address that users open, or set admin-token")

// isProxied reports whether a request bears the marks of a proxy, and so may be from
// any machine. With a plain proxy_pass, nginx adds no header but speaks HTTP/1.0.
func isProxied(r *http.Request) bool {
	for name := range r.Header {
		if name == "Forwarded" || name == "Via" || name == "X-Real-Ip" || strings.HasPrefix(name, "X-Forwarded-") {
			return true
		}
	}
	return !r.ProtoAtLeast(1, 1)
}
