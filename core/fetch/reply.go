package fetch

import (
	"errors"
	"io"
	"net/http"

	"freshet/core/deadline"
)

// reply is a successful response. Reading it fails if the server stalls.
type reply struct {
	*http.Response
	asked *http.Request // before any redirect
}

// send makes one attempt at a request.
func (c *Client) send(request *http.Request) (*reply, error) {
	response, err := deadline.DoUnlessStalled(c.http, request, c.stallLimit, c.stallLimit)
	if err != nil {
		return nil, err
	}
	ranged := response.StatusCode == http.StatusPartialContent && request.Header.Get("Range") != ""
	if response.StatusCode != http.StatusOK && !ranged {
		defer response.Body.Close()
		return nil, refusalOf(response)
	}
	return &reply{response, request}, nil
}

func (r *reply) Read(p []byte) (int, error) {
	n, err := r.Body.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = Explain(r.asked.Context(), r.asked.URL.String(), err)
	}
	return n, err
}

func (r *reply) Close() error { return r.Body.Close() }
