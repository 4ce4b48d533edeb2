package catalyst_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"freshet/core/catalyst"
	"freshet/core/demo/standin"
	"freshet/core/testenv"
)

func newClient() *catalyst.Client { return catalyst.NewClient("test") }

// host returns the handler's URL as a catalyst.
func host(tb testing.TB, handler http.Handler) string {
	server := httptest.NewServer(handler)
	tb.Cleanup(server.Close)
	return server.URL + standin.CatalystPath
}

func newServer(tb testing.TB) (*standin.Catalyst, string) {
	server := standin.NewCatalyst()
	return server, host(tb, server)
}

func answering(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) }
}

// canned answers every request of a client with the same bytes.
func canned(tb testing.TB) (server string, set func([]byte)) {
	replies := make(chan []byte, 1)
	server = host(tb, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(<-replies) }))
	return server, func(reply []byte) { replies <- reply }
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func mustFail(tb testing.TB, err error, text string) {
	tb.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		tb.Errorf("want an error with %q, got %v", text, err)
	}
}

func sharedFile(tb testing.TB, name string) []byte {
	tb.Helper()
	data, err := os.ReadFile(testenv.Shared(tb, "data/catalyst/"+name))
	check(tb, err)
	return data
}

// specReply hosts an example from the API's description.
func specReply(tb testing.TB, name string) string {
	var example struct {
		Value jsontext.Value `json:"value"`
	}
	check(tb, json.Unmarshal(sharedFile(tb, "replies/"+name), &example))
	return host(tb, answering(string(example.Value)))
}
